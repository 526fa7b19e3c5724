"""Finding the face in a person's box, without a face model."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, uniform_filter
from scipy.special import expit

from mmsi.attribution.boxes import in_pixels
from mmsi.records import Box

_COLUMNS = 64  # The search runs on the box scaled to this width.
_MARGIN = 12  # Columns and rows of background taken beside and above it.
_FACE_WIDTHS = (11, 13, 15, 19, 23, 27, 33, 39, 47)  # From arms spread wide to a close-up.
_FACE_SHAPE = 1.25  # Height over width.
_LEAST_CONTRAST = 0.15
_COLOUR_BINS = 16


def find_face(image: Image.Image, box: Box) -> Box | None:
    """The patch at the top of `box` that is most like skin and least like its surroundings, if there is a clear one."""
    left, top, right, bottom = in_pixels(box, image.size)
    step = (right - left) / _COLUMNS
    rows = max(1, min(round((bottom - top) / step), round(1.5 * _COLUMNS)))
    left, top, size = left - _MARGIN * step, top - _MARGIN * step, (_COLUMNS + 2 * _MARGIN, rows + _MARGIN)
    region = image.crop((round(left), round(top), round(left + size[0] * step) + 1, round(top + size[1] * step) + 1))
    pixels = np.asarray(region.resize(size, Image.Resampling.BILINEAR), np.float32)
    skin = _skin(pixels) * _foreground(pixels)

    best, place = _LEAST_CONTRAST, None
    y, x = np.ogrid[-_MARGIN:rows, -_MARGIN : _COLUMNS + _MARGIN]
    for width in _FACE_WIDTHS:
        height = round(width * _FACE_SHAPE)
        inner = uniform_filter(skin, (height, width), mode="constant")
        outer = uniform_filter(skin, (round(height * 1.4), width * 2), mode="constant")
        # Hair or a hat may lie between the box's top and the face, but not much more.
        allowed = (y >= 0.4 * height) & (y <= 1.1 * height) & (x >= width / 2) & (x <= _COLUMNS - width / 2)
        contrast = np.where(allowed, inner - outer, 0)
        row, column = np.unravel_index(contrast.argmax(), contrast.shape)
        if contrast[row, column] > best:
            best, place = contrast[row, column], (column + 0.5, row + 0.5, width / 2, height / 2)
    if place is None:
        return None
    middle_x, middle_y, half_width, half_height = (float(value) * step for value in place)
    return (
        (left + middle_x - half_width) / image.width,
        (top + middle_y - half_height) / image.height,
        (left + middle_x + half_width) / image.width,
        (top + middle_y + half_height) / image.height,
    )


def _skin(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Skin of every tone is redder than it is green or blue. Lightness plays no part."""
    red, green, blue = np.moveaxis(np.log(pixels + 8), -1, 0)
    redness = red - green
    return expit((redness - 0.1) * 30) * expit((0.7 - redness) * 15) * expit((green - blue + 0.1) * 20) * (red > 3.7)


def _foreground(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much commoner each pixel's colour is inside the box than around it: wood and warm walls pass for skin."""
    bins = tuple(np.moveaxis((pixels * _COLOUR_BINS / 256).astype(int), -1, 0))
    within = np.zeros(pixels.shape[:2], bool)
    within[_MARGIN:, _MARGIN:-_MARGIN] = True
    shares = []
    for part in (within, ~within):
        counts = np.zeros((_COLOUR_BINS,) * 3)
        np.add.at(counts, bins, part / part.sum())
        shares.append(gaussian_filter(counts, 0.5)[bins])
    return shares[0] / (shares[0] + shares[1])
