"""A decoded frame as a viewer sees it: upright, with square pixels, in 8-bit RGB."""

import math
import struct
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from operators.decode import hdr

_BT709_PRIMARIES = 1
_SCALING: Any = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_QUARTER_TURNS = {90: Image.Transpose.ROTATE_90, 180: Image.Transpose.ROTATE_180, 270: Image.Transpose.ROTATE_270}


def fitted(width: float, height: float, size: int) -> tuple[int, int]:
    scale = min(1.0, size / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def orientation(frame: av.VideoFrame) -> tuple[bool, int]:
    """Whether to mirror the stored picture left to right, and by how many degrees to turn it anticlockwise then."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 0
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    mirrored = a * d < b * c
    if mirrored:
        a, b = -a, -b
    return mirrored, round(-math.degrees(math.atan2(b, a))) % 360


class Renderer:
    def __init__(self, *, exact: bool = True) -> None:
        """Without `exact`, colours may be off by a level, and it is several times as fast."""
        self._exact = exact
        self._scaler, self._scaling = VideoReformatter(), _SCALING if exact else Interpolation.BILINEAR

    def __call__(self, frame: av.VideoFrame, pixel_aspect: float, size: int) -> Image.Image:
        width, height = fitted(frame.width * pixel_aspect, frame.height, size)
        if frame.interlaced_frame:
            # The two fields show different moments. Keep one.
            field = Image.fromarray(np.asarray(self._rgb(frame, width, frame.height))[::2])
            image = field.resize((width, height), Image.Resampling.BICUBIC)
        else:
            image = self._rgb(frame, width, height)
        mirrored, degrees = orientation(frame)
        if mirrored:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if degrees in _QUARTER_TURNS:
            return image.transpose(_QUARTER_TURNS[degrees])
        if degrees:
            image = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
            image.thumbnail((size, size))
        return image

    def _rgb(self, frame: av.VideoFrame, width: int, height: int) -> Image.Image:
        def converted(layout: str) -> av.VideoFrame:
            return self._scaler.reformat(frame, width, height, layout, interpolation=self._scaling, threads=1)

        if frame.color_trc in (hdr.PQ, hdr.HLG):
            wide_gamut = frame.color_primaries != _BT709_PRIMARIES
            deep: Any = converted("rgb48le").to_ndarray()
            return Image.fromarray(hdr.tone_map(deep, frame.color_trc, wide_gamut=wide_gamut))
        if frame.format.has_palette or any(component.is_alpha for component in frame.format.components):
            layer = Image.fromarray(converted("rgba").to_ndarray())
            return Image.alpha_composite(Image.new("RGBA", layer.size, "black"), layer).convert("RGB")
        if self._exact:
            # FFmpeg's exact conversion uses vector instructions only for planes. The pixels are the same.
            green, blue, red = map(_grey, converted("gbrp").planes)
            return Image.merge("RGB", (red, green, blue))
        return Image.fromarray(converted("rgb24").to_ndarray())


def _grey(plane: Any) -> Image.Image:
    return Image.frombuffer("L", (plane.width, plane.height), plane, "raw", "L", plane.line_size, 1)
