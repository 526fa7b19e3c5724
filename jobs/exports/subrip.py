"""SubRip (SRT) subtitles, each starting with its speaker's name."""

import argparse
import re

from jobs.exports import recordings
from mmsi.exports.subtitles import clock, subtitles_of
from mmsi.records import Utterance

# SRT has no escapes. So what a player would take for a tag, an entity, a command or a time is broken up invisibly.
_INSIDE_MARKUP = re.compile(
    r"(?<=<)(?= */? *[A-Za-z])|(?<=&)(?=#?\w+;)|(?<=\\)(?=[Nnh])|(?<=--)(?=>)|(?<=\d:)(?=\d+:\d)"
)
_WORD_JOINER = "\u2060"
_FULL_WIDTH_BRACES = str.maketrans("{}", "\uff5b\uff5d")  # Players hide whatever stands in ordinary ones.

add_options = recordings.add_options


def export(arguments: argparse.Namespace) -> list[str]:
    return recordings.write_each(arguments, ".srt", render)


def render(turns: list[Utterance]) -> str:
    blocks = []
    for number, subtitle in enumerate(subtitles_of(turns, named=True), start=1):
        text = (f"{subtitle.speaker}: " if subtitle.speaker else "") + "\n".join(subtitle.lines)
        text = _INSIDE_MARKUP.sub(_WORD_JOINER, text).translate(_FULL_WIDTH_BRACES)
        blocks.append(f"{number}\n{clock(subtitle.start, ',')} --> {clock(subtitle.end, ',')}\n{text}\n\n")
    return "".join(blocks)
