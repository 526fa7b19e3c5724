"""Faces and looks over a frame: a ring round each face, thick while it speaks, and an arrow for each look."""

import cmath
from bisect import bisect_left
from collections.abc import Callable, Sequence

from PIL import ImageDraw

from mmsi.attribution.boxes import centre, in_pixels
from mmsi.exports.subtitles import one_line
from mmsi.faces.looks import INTERVAL
from mmsi.records import Face, Look
from operators.preview_video.text import Colour

_SPEAKING = 0.5
_REACH = 1.5 * INTERVAL


class FaceMarks:
    def __init__(self, faces: Sequence[Face], looks: Sequence[Look]) -> None:
        self._faces = sorted((face for face in faces if face.participant), key=lambda face: face.time)
        self._looks = sorted(set(looks), key=lambda look: look.end)
        self._longest = max((look.end - look.start for look in looks), default=0.0)
        self.names = {face.participant for face in self._faces}

    def draw(self, draw: ImageDraw.ImageDraw, time: float, colour_of: Callable[[str], Colour], width: int) -> None:
        first, last = (bisect_left(self._faces, time + side * _REACH, key=lambda face: face.time) for side in (-1, 1))
        nearest = sorted(self._faces[first:last], key=lambda face: -abs(face.time - time))
        faces = {face.participant or "": face for face in nearest}
        boxes = {name: in_pixels(face.box, draw.im.size) for name, face in faces.items()}
        for name, face in faces.items():
            draw.ellipse(
                boxes[name], outline=colour_of(one_line(name)), width=width * (3 if face.speaking > _SPEAKING else 1)
            )
        first, last = (
            bisect_left(self._looks, end, key=lambda look: look.end) for end in (time, time + self._longest + _REACH)
        )
        for look in self._looks[first:last]:
            if look.start <= time and {look.participant, look.target} <= boxes.keys():
                source, target = (complex(*centre(boxes[name])) for name in (look.participant, look.target))
                _arrow(draw, source, target, colour_of(one_line(look.participant)), width)


def _arrow(draw: ImageDraw.ImageDraw, source: complex, target: complex, colour: Colour, width: int) -> None:
    """It stops short of the middle, so that two people who look at each other have one each."""
    start, tip = source + 0.2 * (target - source), source + 0.47 * (target - source)
    for end in (start, *(tip + cmath.rect(6 * width, cmath.phase(source - target) + turn) for turn in (-0.5, 0.5))):
        draw.line((tip.real, tip.imag, end.real, end.imag), colour, 2 * width)
