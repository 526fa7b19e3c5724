"""How much a mouth moves from frame to frame, once the motion of the head is taken out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from mmsi.attribution.boxes import in_pixels
from mmsi.records import Box

Patch = NDArray[np.float32]

_WIDTH, _HEIGHT = 32, 40  # Every face is compared at this size.
_REACH = 14  # How far it may move between frames, at that size.
_SMALLEST_FACE = 12  # Pixels of width, under which a mouth is not resolved.
_SAME_FACE = 0.5  # Correlation under which the face has turned away, been covered or been cut from.
_NOISE = 0.1  # In standard deviations of the face's grey levels.
_EYES, _MOUTH = np.s_[4:20, 4:28], np.s_[22:38, 6:26]


def mouth_motion(
    times: Sequence[float], greys: Sequence[Image.Image], key: int, face: Box
) -> list[tuple[float, float]]:
    """Times and amounts, for as long as the face in picture `key` can be followed forwards and backwards."""
    if (face[2] - face[0]) * greys[key].width < _SMALLEST_FACE:
        return []
    motion = []
    for indices in (range(key, -1, -1), range(key, len(greys))):
        place = face
        for one, other in pairwise(indices):
            before = _patch(greys[one], place)
            moved = _follow(before, greys[other], place)
            if moved is None:
                break
            place = moved
            motion.append(((times[one] + times[other]) / 2, _amount(before, _patch(greys[other], place))))
    return sorted(motion)


def _patch(grey: Image.Image, face: Box, margin: int = 0) -> Patch:
    left, top, right, bottom = in_pixels(face, grey.size)
    across, down = (right - left) / _WIDTH * margin, (bottom - top) / _HEIGHT * margin
    left, top, right, bottom = left - across, top - down, right + across, bottom + down
    # Only `crop` can reach past the picture's edge, and only `resize` takes fractions of a pixel.
    x, y = int(left) - 4, int(top) - 4
    region = grey.crop((x, y, int(right) + 5, int(bottom) + 5))
    size = (_WIDTH + 2 * margin, _HEIGHT + 2 * margin)
    scaled = region.resize(size, Image.Resampling.BILINEAR, (left - x, top - y, right - x, bottom - y))
    return gaussian_filter(np.asarray(scaled, np.float32), 0.7)


def _standardised(patches: Patch) -> Patch:
    centred = patches - patches.mean(axis=(-2, -1), keepdims=True)
    return centred / (centred.std(axis=(-2, -1), keepdims=True) + 1)


def _follow(patch: Patch, grey: Image.Image, face: Box) -> Box | None:
    """Where `patch` has moved to, to a fraction of a pixel."""
    windows = sliding_window_view(_patch(grey, face, _REACH), patch.shape)
    correlations = np.einsum("ijyx,yx->ij", _standardised(windows), _standardised(patch)) / patch.size
    row, column = np.unravel_index(correlations.argmax(), correlations.shape)
    if correlations[row, column] < _SAME_FACE or {int(row), int(column)} & {0, 2 * _REACH}:
        return None
    across = (column - _REACH + _peak(*correlations[row, column - 1 : column + 2])) / _WIDTH * (face[2] - face[0])
    down = (row - _REACH + _peak(*correlations[row - 1 : row + 2, column])) / _HEIGHT * (face[3] - face[1])
    return face[0] + across, face[1] + down, face[2] + across, face[3] + down


def _peak(before: float, at: float, after: float) -> float:
    """The offset of the top of a parabola through three neighbouring values."""
    bend = 2 * at - before - after
    return (after - before) / (2 * bend) if bend > 0 else 0.0


def _amount(before: Patch, after: Patch) -> float:
    """A turning head changes the eyes as much as the mouth, so the mouth's change is measured against theirs."""
    change = (_standardised(after) - _standardised(before)) ** 2
    return float(np.sqrt(change[_MOUTH].mean()) / (np.sqrt(change[_EYES].mean()) + _NOISE))
