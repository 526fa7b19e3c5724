"""A video of each recording, with names, boxes and subtitles burnt in."""

import argparse
import math
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
from operators.preview_video.lettering import Lettering
from operators.preview_video.overlay import Observation, Overlay
from operators.preview_video.reading import SpanReader


def add_options(parser: argparse.ArgumentParser) -> None:
    recordings.add_options(parser)
    add = parser.add_argument
    add("--start", metavar="SECONDS", type=_seconds, default=0.0, help="from this time of each recording")
    add("--end", metavar="SECONDS", type=_seconds, default=math.inf, help="up to this time")
    add("--font", metavar="FILE", help="a TrueType or OpenType font that has the letters of the recordings' language")


def export(arguments: argparse.Namespace) -> list[str]:
    if arguments.end <= arguments.start:
        raise Refusal(f"--end {arguments.end:g} is not after --start {arguments.start:g}. Both are times, not lengths.")
    lettering = Lettering(arguments.font)
    run, chosen = recordings.open_run(arguments)
    files = recordings.targets(arguments.output, ".mp4", chosen, PREVIEW_MARK)
    if sources := {_real(each.video) for each in run.recordings if each.video} & set(map(_real, files)):
        raise Refusal(f"{min(sources)} is one of the run's recordings, and would be lost. Choose another --output.")

    written, problems = [], []
    with SpanReader() as reader:
        for recording, file in zip(chosen, files, strict=True):
            try:
                if recording.video is None:
                    raise SampleError(f"the samples of scene {recording.name} have no `video`.")
                overlay = Overlay(subtitles_of(run.turns(recording)), list(_observations(run, recording)), lettering)
                if missing := lettering.lacks(overlay.text):
                    say(f"Warning: the font lacks letters of {recording.name}, such as {missing[0]}. Give --font.")
                film = reader.film(recording.video, arguments.start, arguments.end)
                bar = tqdm(desc=recording.name, total=math.ceil(film.seconds), unit="s", disable=None, ascii=True)
                with bar, _drafted(file) as draft:
                    for seconds in encode(film, overlay, draft):
                        bar.update(math.ceil(seconds) - bar.n)
                written.append(file)
            except SampleError as error:
                problems.append(str(error))
    if problems:
        count = f"{len(problems):,} of {len(chosen):,} previews could not be made"
        others = f"; the others are in {arguments.output}" if written else ""
        raise (Stopped if written else Refusal)("\n  ".join([f"{count}{others}:", *problems]))
    return written


def _observations(run: StoredRun, recording: Recording) -> Iterator[Observation]:
    for clip in recording.clips:
        row, verdict = run.answer(clip), None
        if row and row["answer"]:
            sure = "" if row["confidence"] is None else f" ({row['confidence']:.0%})"
            verb = "addresses" if clip.task == "sti" else "refers to"
            verdict = f"{row['last_speaker'] or 'The speaker'} {verb} {row['answer']}{sure}"
        yield Observation(clip.end, tuple(run.people(clip)), verdict)


@contextmanager
def _drafted(location: str) -> Iterator[str]:
    """A local file to write, which becomes `location` once it is whole. A video is too large to hold in memory."""
    local = storage.is_local(location)
    draft = Path(os.path.dirname(location) if local else tempfile.gettempdir(), f".{uuid.uuid4().hex}.draft")
    recordings.write(str(draft), b"")
    try:
        yield str(draft)
        if local:
            draft.replace(location)
        else:
            store, path = storage.filesystem(location)
            storage.retrying(location, lambda: store.put_file(str(draft), path))
    finally:
        draft.unlink(missing_ok=True)


def _real(location: str) -> str:
    return os.path.realpath(location) if storage.is_local(location) else storage.redact(location)


def _seconds(text: str) -> float:
    try:
        return cells.seconds(text) or 0.0
    except cells.BadCell as error:
        raise argparse.ArgumentTypeError(str(error)) from None
