"""What is drawn over each frame."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from mmsi.attribution.boxes import in_pixels
from mmsi.exports.subtitles import LONGEST_SECONDS, Subtitle, clock, one_line
from mmsi.records import Person
from operators.preview_video.faces import FaceMarks
from operators.preview_video.text import Colour, Font, line_height

BOX_SECONDS = 1.0  # Boxes come from one frame, and are shown for this long before it.
_WHITE = (255, 255, 255)
_STRANGER = (190, 190, 190)
_COLOURS = ((255, 190, 40), (90, 190, 255), (70, 220, 150), (255, 130, 200), (255, 120, 80), (190, 160, 255))


@dataclass(frozen=True, slots=True)
class Annotation:
    """What a sample found in its last frame."""

    end: float | None  # None: the recording's.
    people: tuple[Person, ...]
    caption: str | None


class Overlay:
    def __init__(
        self,
        subtitles: Sequence[Subtitle],
        annotations: Sequence[Annotation],
        font: Font,
        faces: FaceMarks | None = None,
    ) -> None:
        self._subtitles, self._font, self._faces = subtitles, font, faces or FaceMarks((), ())
        self._annotations = sorted(annotations, key=lambda annotation: annotation.end or float("inf"))
        seen = {person.participant for annotation in annotations for person in annotation.people} | self._faces.names
        names = sorted({one_line(name) for name in seen | {each.speaker for each in subtitles} if name})
        self._colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
        self.text = [*names, *(line for subtitle in subtitles for line in subtitle.lines)]

    def draw(self, image: Image.Image, time: float, duration: float) -> None:
        draw = ImageDraw.Draw(image, "RGBA")
        size = max(10, round(min(image.width / 28, image.height / 20)))

        def end_of(annotation: Annotation) -> float:
            return min(annotation.end or duration, duration)

        self._faces.draw(draw, time, self._colour, max(1, size // 10))
        # The annotations that end next. Several samples may end on one frame.
        first = bisect_right(self._annotations, time, key=end_of)
        if first < len(self._annotations) and (end := end_of(self._annotations[first])) - time <= BOX_SECONDS:
            self._draw_annotations(
                draw, self._annotations[first : bisect_right(self._annotations, end, key=end_of)], end, size
            )
        self._draw_subtitles(draw, time, size)

    def _draw_annotations(
        self, draw: ImageDraw.ImageDraw, annotations: Sequence[Annotation], end: float, size: int
    ) -> None:
        small = max(10, size * 3 // 4)
        people = next((each.people for each in annotations if each.people), ())
        for person in people:
            name = one_line(person.participant or "")
            box = in_pixels(person.box, draw.im.size)
            draw.rectangle(box, outline=self._colour(name), width=max(2, size // 8))
            self._font.write(draw, name or "unknown", self._colour(name), small, box[:2])
        notes = [one_line(each.caption) for each in annotations if each.caption]
        notes += [f"Boxes as at {clock(end)[:-2].removeprefix('00:')}"] * bool(people)
        for row, note in enumerate(dict.fromkeys(notes)):
            self._font.write(draw, note, _WHITE, small, (draw.im.size[0], row * line_height(small)))

    def _draw_subtitles(self, draw: ImageDraw.ImageDraw, time: float, size: int) -> None:
        first = bisect_left(self._subtitles, time - LONGEST_SECONDS, key=lambda subtitle: subtitle.start)
        last = bisect_right(self._subtitles, time, key=lambda subtitle: subtitle.start)
        lines: list[tuple[str, Colour]] = []
        for subtitle in (each for each in self._subtitles[first:last] if time < each.end):
            lines += [(subtitle.speaker, self._colour(subtitle.speaker))] if subtitle.speaker else []
            lines += [(line, _WHITE) for line in subtitle.lines]
        width, height = draw.im.size
        for row, (text, colour) in enumerate(lines):
            top = height - size // 2 - (len(lines) - row) * line_height(size)
            self._font.write(draw, text, colour, size, (width / 2, top), centred=True)

    def _colour(self, name: str) -> Colour:
        return self._colours.get(name, _STRANGER)
