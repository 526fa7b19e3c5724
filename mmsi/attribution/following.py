"""Following a person back through earlier frames by their pixels, which costs far less than the detector."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from mmsi.attribution.boxes import area, in_pixels, inside
from mmsi.records import Box

Cells = NDArray[np.float32]
"""Lightness and two differences of colour, by rows and columns."""

_GRID = np.array([10, 24])  # The columns and rows in which a box is compared.
_SPEED = np.array([1.2, 0.6])  # Heights of the box a second, across and up: a brisk walk.
_MAX_REACH = 30  # Cells.
# Clothes differ in colour by far fewer levels than they do in lightness, which shade changes too.
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [-1, -1, 2]], np.float32)
_MIDDLE = np.exp(-((((np.arange(_GRID[0]) + 0.5) / _GRID[0] - 0.5) / 0.25) ** 2) / 2).astype(np.float32)
_DETOUR = 0.3  # What a place at the edge of the search adds to a mismatch, as a share of it.
_UNCHANGED = 0.1  # About two levels of 255: the noise of a camera and a codec.


def follow_back(box: Box, images: Sequence[Image.Image], times: Sequence[float]) -> dict[int, Box]:
    """Where the person in `box` of the last picture is in the earlier ones of that shot, by their index.

    `times` must rise. A picture in which they look just as in the last one says nothing new, and is left out.
    """
    size = np.array(images[-1].size)
    corner, far = np.reshape(in_pixels(box, images[-1].size), (2, 2))
    extent, velocity = far - corner, np.zeros(2)
    cell = np.maximum(extent, 1) / _GRID
    wanted = first = _cells(images[-1], corner, cell, _GRID)
    boxes = {}
    for index in range(len(images) - 2, -1, -1):
        gap = times[index + 1] - times[index]
        reach = np.minimum(np.ceil(_SPEED * gap * _GRID[1] * cell[1] / cell), _MAX_REACH).astype(int)
        origin = corner - reach * cell
        around = _cells(images[index], origin, cell, _GRID + 2 * reach)
        windows = sliding_window_view(around, wanted.shape)[0]
        mismatch = np.einsum("yxcij,j->yx", np.abs(windows - wanted), _MIDDLE)
        expected = reach + velocity * gap / cell
        across, down = ((np.arange(2 * own + 1) - at) / own for own, at in zip(reach, expected, strict=True))
        mismatch *= 1 + _DETOUR * (across**2 + down[:, None] ** 2)
        row, column = np.unravel_index(mismatch.argmin(), mismatch.shape)
        found = origin + (column, row) * cell
        corner, velocity, wanted = found, (found - corner) / gap, (first + windows[row, column]) / 2
        shown = inside([*(corner / size), *((corner + extent) / size)])
        if not area(shown):
            break
        # A window's outer cells blend with its surroundings, even where nothing moved.
        if np.abs(windows[row, column] - first)[:, 1:-1, 1:-1].mean() > _UNCHANGED:
            boxes[index] = shown
    return boxes


def _cells(
    image: Image.Image, corner: NDArray[np.float64], cell: NDArray[np.float64], counts: NDArray[np.int_]
) -> Cells:
    """Black beyond the picture."""
    (left, top), (right, bottom) = corner, corner + cell * counts
    x, y = math.floor(left), math.floor(top)
    part = image.crop((x, y, math.ceil(right) + 1, math.ceil(bottom) + 1))
    small = part.resize(tuple(counts), Image.Resampling.BILINEAR, (left - x, top - y, right - x, bottom - y))
    # The root spreads the dark levels, where most clothes lie.
    return np.einsum("kc,yxc->kyx", _OPPONENT, np.sqrt(np.asarray(small, np.float32)))
