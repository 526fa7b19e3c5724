"""WebVTT subtitles, with each speaker in a voice tag."""

import argparse
import html

from jobs.exports import recordings
from mmsi.exports.subtitles import clock, subtitles_of
from mmsi.records import Utterance

add_options = recordings.add_options


def export(arguments: argparse.Namespace) -> list[str]:
    return recordings.write_each(arguments, ".vtt", render)


def render(turns: list[Utterance]) -> str:
    blocks = ["WEBVTT\n"]
    for subtitle in subtitles_of(turns):
        # Escaping `>` also keeps `-->` from starting a cue.
        text = html.escape("\n".join(subtitle.lines), quote=False)
        if subtitle.speaker:
            text = f"<v {html.escape(subtitle.speaker, quote=False)}>{text}</v>"
        blocks.append(f"{clock(subtitle.start)} --> {clock(subtitle.end)}\n{text}\n")
    return "\n".join(blocks)
