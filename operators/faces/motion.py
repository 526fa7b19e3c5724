"""How much a face changes between two frames, once its motion as a whole is taken out."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from mmsi.faces.tracks import Floats
from operators.faces.patches import Region

_SIZE = 32
_Y, _X = np.mgrid[-1 : 1 : _SIZE * 1j, -1 : 1 : _SIZE * 1j]
_INSIDE = np.hypot(_X / 0.8, _Y) < 1
_MOUTH, _NOSE = (_INSIDE & (abs(_X) < 0.6) & (top < _Y) & (bottom > _Y) for top, bottom in ((0.25, 0.85), (-0.7, 0.15)))


def patch_of(image: Image.Image, face: Region) -> Floats:
    grey = gaussian_filter(np.asarray(face.cut(image, _SIZE).convert("L"), np.float32), 0.6)
    return (grey - grey[_INSIDE].mean()) / (grey[_INSIDE].std() + 1)


def between(before: Floats, after: Floats) -> tuple[float, float]:
    """The change of the whole face, and the mouth's beyond that of the eyes and nose."""
    down, across = np.gradient((before + after) / 2)
    # One Lucas-Kanade step: the part of the change that a small affine motion explains.
    motions = np.stack([slope * weight for slope in (across, down) for weight in (1, _X, _Y)], axis=-1)
    change = after - before
    rest = np.abs(change - motions @ np.linalg.lstsq(motions[_INSIDE], change[_INSIDE])[0])
    return float(rest[_INSIDE].mean()), float(rest[_MOUTH].mean() - rest[_NOSE].mean())
