"""A video of each recording, with names, boxes and subtitles burnt in."""

import argparse
import math
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from tqdm import tqdm

from jobs.exports import recordings
from jobs.runner.console import say
from mmsi import storage
from mmsi.corpus import cells
from mmsi.errors import Refusal, SampleError, Stopped
from mmsi.exports.names import PREVIEW_MARK
from mmsi.exports.stored import Recording, StoredRun
from mmsi.exports.subtitles import subtitles_of
from operators.preview_video.encoding import encode
from operators.preview_video.faces import FaceMarks
from operators.preview_video.overlay import Annotation, Overlay
from operators.preview_video.reading import SpanReader
from operators.preview_video.text import Font


def add_options(parser: argparse.ArgumentParser) -> None:
    recordings.add_options(parser)
    add = parser.add_argument
    add("--start", metavar="SECONDS", type=_seconds, default=0.0, help="from this time of each recording")
    add("--end", metavar="SECONDS", type=_seconds, default=math.inf, help="up to this time")
    add("--font", metavar="FILE", help="a TrueType or OpenType font that has the letters of the recordings' language")


def export(arguments: argparse.Namespace) -> list[str]:
    if arguments.end <= arguments.start:
        raise Refusal(f"--end {arguments.end:g} is not after --start {arguments.start:g}. Both are times, not lengths.")
    font = Font(arguments.font)
    run, chosen = recordings.open_run(arguments)
    files = recordings.targets(arguments.output, ".mp4", chosen, PREVIEW_MARK)
    if sources := {_real(each.video) for each in run.recordings if each.video} & set(map(_real, files)):
        raise Refusal(f"{min(sources)} is one of the run's recordings, and would be lost. Choose another --output.")

    written, problems = [], []
    with closing(SpanReader(run.timeline)) as reader:
        for recording, file in zip(chosen, files, strict=True):
            try:
                if recording.video is None:
                    raise SampleError(f"the samples of scene {recording.name} have no `video`.")
                if run.shows_somebody_erased(recording):
                    raise SampleError(f"{recording.name} shows somebody who was erased from this run.")
                clips = recording.clips
                faces = FaceMarks([*chain(*map(run.faces, clips))], [*chain(*map(run.looks, clips))])
                overlay = Overlay(subtitles_of(run.turns(recording)), list(_annotations(run, recording)), font, faces)
                if missing := font.missing(overlay.text):
                    say(f"Warning: the font lacks letters of {recording.name}, such as {missing[0]}. Give --font.")
                video = reader.video(recording.video, arguments.start, arguments.end)
                bar = tqdm(desc=recording.name, total=math.ceil(video.seconds), unit="s", disable=None, ascii=True)
                with bar, recordings.writing(file), storage.replacing(file) as draft:
                    for seconds in encode(video, overlay, str(draft)):
                        bar.update(math.ceil(seconds) - bar.n)
                written.append(file)
            except SampleError as error:
                problems.append(str(error))
    if problems:
        count = f"{len(problems):,} of {len(chosen):,} previews could not be made"
        others = f"; the others are in {arguments.output}" if written else ""
        raise (Stopped if written else Refusal)("\n  ".join([f"{count}{others}:", *problems]))
    return written


def _annotations(run: StoredRun, recording: Recording) -> Iterator[Annotation]:
    for clip in recording.clips:
        row, caption = run.answer(clip), None
        if row and row["answer"]:
            sure = "" if row["confidence"] is None else f" ({row['confidence']:.0%})"
            sure = " (reviewed)" if row.get("review") else sure
            verb = "addresses" if clip.task == "sti" else "refers to"
            caption = f"{row['last_speaker'] or 'The speaker'} {verb} {row['answer']}{sure}"
        yield Annotation(clip.end, tuple(run.people(clip)), caption)


def _real(location: str) -> str:
    return os.path.realpath(location) if storage.is_local(location) else storage.redact(location)


def _seconds(text: str) -> float:
    try:
        return cells.seconds(text) or 0.0
    except cells.BadCell as error:
        raise argparse.ArgumentTypeError(str(error)) from None
