"""Text on a picture."""

import functools
import os
from collections.abc import Iterable

from PIL import ImageDraw, ImageFont

from mmsi.errors import Refusal

# Pillow finds these among the system's fonts. Its own has little beyond ASCII.
_USUAL_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf")
_NO_CHARACTER = "\uffff"
_BACKGROUND = (0, 0, 0, 190)

Colour = tuple[int, int, int]


class Font:
    def __init__(self, file: str | None = None) -> None:
        self._sized = functools.cache(_load(file).font_variant)

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The characters that would be drawn as empty boxes."""
        font = self._sized(size=24)
        blank = bytes(font.getmask(_NO_CHARACTER))
        letters = {letter for text in texts for letter in text if letter.isalnum()}
        return sorted(letter for letter in letters if bytes(font.getmask(letter)) == blank)

    def write(
        self,
        draw: ImageDraw.ImageDraw,
        text: str,
        colour: Colour,
        size: int,
        at: tuple[float, float],
        *,
        centred: bool = False,
    ) -> None:
        """One line on a dark box `line_height(size)` high, made smaller or moved if it would leave the picture."""
        room, margin = draw.im.size[0], size // 4
        length = self._sized(size=size).getlength(text)
        font = self._sized(size=max(6, min(size, int(size * (room - 2 * margin) / max(1.0, length)))))
        width = font.getlength(text) + 2 * margin
        left, top = max(0.0, min(at[0] - centred * width / 2, room - width)), max(0.0, at[1])
        draw.rectangle((left, top, left + width, top + line_height(size) - 1), fill=_BACKGROUND)
        draw.text((left + margin, top + line_height(size) / 2), text, fill=colour, font=font, anchor="lm")


def line_height(size: int) -> int:
    return round(size * 1.3)


def _load(file: str | None) -> ImageFont.FreeTypeFont:
    for name in [os.path.expanduser(file)] if file else _USUAL_FONTS:
        try:
            return ImageFont.truetype(name)
        except OSError as error:
            if file:
                raise Refusal(f"--font {file} is no readable font ({error}). Give a .ttf or .otf file.") from error
    built_in = ImageFont.load_default(10)
    assert isinstance(built_in, ImageFont.FreeTypeFont)
    return built_in
