"""What is drawn over each frame."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from mmsi.exports.subtitles import LONGEST_SECONDS, Subtitle, clock, one_line
from mmsi.records import Person
from operators.preview_video.lettering import Colour, Lettering, line_height

BOX_SECONDS = 1.0  # Boxes come from one frame, and are shown for this long before it.
_WHITE = (255, 255, 255)
_STRANGER = (190, 190, 190)
_COLOURS = ((255, 190, 40), (90, 190, 255), (70, 220, 150), (255, 130, 200), (255, 120, 80), (190, 160, 255))


@dataclass(frozen=True, slots=True)
class Observation:
    """What a sample found in its last frame."""

    end: float | None  # None: the recording's.
    people: tuple[Person, ...]
    verdict: str | None


class Overlay:
    def __init__(
        self, subtitles: Sequence[Subtitle], observations: Sequence[Observation], lettering: Lettering
    ) -> None:
        self._subtitles, self._lettering = subtitles, lettering
        self._observations = sorted(observations, key=lambda observation: observation.end or float("inf"))
        seen = {person.participant for observation in observations for person in observation.people}
        names = sorted({one_line(name) for name in seen | {each.speaker for each in subtitles} if name})
        self._colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
        self.text = [*names, *(line for subtitle in subtitles for line in subtitle.lines)]

    def draw(self, image: Image.Image, time: float, duration: float) -> None:
        draw = ImageDraw.Draw(image, "RGBA")
        size = max(10, round(min(image.width / 28, image.height / 20)))

        def end_of(observation: Observation) -> float:
            return min(observation.end or duration, duration)

        # The observations that end next. Several samples may end on one frame.
        first = bisect_right(self._observations, time, key=end_of)
        if first < len(self._observations) and (end := end_of(self._observations[first])) - time <= BOX_SECONDS:
            self._draw_observations(
                draw, self._observations[first : bisect_right(self._observations, end, key=end_of)], end, size
            )
        self._draw_subtitles(draw, time, size)

    def _draw_observations(
        self, draw: ImageDraw.ImageDraw, observations: Sequence[Observation], end: float, size: int
    ) -> None:
        width, height = draw.im.size
        small = max(10, size * 3 // 4)
        people = next((each.people for each in observations if each.people), ())
        for person in people:
            name = one_line(person.participant or "")
            left, top, right, bottom = (edge * side for edge, side in zip(person.box, (width, height) * 2, strict=True))
            draw.rectangle((left, top, right, bottom), outline=self._colour(name), width=max(2, size // 8))
            self._lettering.write(draw, name or "unknown", self._colour(name), small, (left, top))
        notes = [one_line(each.verdict) for each in observations if each.verdict]
        notes += [f"Boxes as at {clock(end)[:-2].removeprefix('00:')}"] * bool(people)
        for row, note in enumerate(dict.fromkeys(notes)):
            self._lettering.write(draw, note, _WHITE, small, (width, row * line_height(small)))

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
            self._lettering.write(draw, text, colour, size, (width / 2, top), centred=True)

    def _colour(self, name: str) -> Colour:
        return self._colours.get(name, _STRANGER)
