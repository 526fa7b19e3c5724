"""The tiles of a video call or a split screen, each of which is another camera's view."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_LINES = 96  # Sampled along each seam.
_LEAST_STEP = 4  # Grey levels.
_LEAST_SHARE = 0.6  # Of a seam's length. Neighbouring tiles may be alike in places.


def tile_at(image: Image.Image, points: NDArray[np.complex128]) -> NDArray[np.float64]:
    """A number for each point, which is the same only if no seam runs between them."""
    across, down = (
        image.resize(size, Image.Resampling.NEAREST) for size in ((image.width, _LINES), (_LINES, image.height))
    )
    columns, rows = _seams(np.asarray(across.convert("L"), np.int16)), _seams(np.asarray(down.convert("L"), np.int16).T)
    return np.searchsorted(columns, points.real) + 1000.0 * np.searchsorted(rows, points.imag)


def _seams(grey: NDArray[np.int16]) -> NDArray[np.intp]:
    """The columns at which most rows change more than on either side."""
    steps = np.abs(grey[:, 2:] - grey[:, :-2])
    sharp = steps[:, 3:-3] >= _LEAST_STEP + 1.5 * np.maximum(steps[:, :-6], steps[:, 6:])
    return np.flatnonzero(sharp.mean(axis=0) >= _LEAST_SHARE) + 4
