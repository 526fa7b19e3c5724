"""A corpus's temporal samples as TimeIT instruction JSON, which `mmsi import timeit` reads back.

An extra key, `mmsi`, keeps a sample's id, span, split and `label_*` columns. The text keeps times and scores to one
decimal, and loses single ratings, a caption's final full stop, and all but a query's first gold span.
"""

import argparse
import json
import posixpath
from collections.abc import Sequence
from typing import Any

from jobs.exports import recordings
from jobs.runner.console import say
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.corpus.writing import without_nulls
from mmsi.errors import Refusal
from mmsi.importers.temporal.timeit import FORMAT_VERSION, OWN_KEY
from mmsi.records import Sample
from mmsi.run import record
from mmsi.temporal.answers import written
from mmsi.temporal.instructions import instruction, wording_of

FILE = "timeit.json"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("timeit").add_argument
    add("--split", metavar="NAME", help="only the samples of this split")
    add(
        "--videos", metavar="DIR", help="the folder that video paths are relative to (default: one that holds them all)"
    )


def export(arguments: argparse.Namespace) -> list[str]:
    with storage.reaching(arguments.source):
        is_run = isinstance(record.read(arguments.source), record.LabellingRecord)
    corpus = open_corpus(storage.join(arguments.source, "corpus") if is_run else arguments.source, need_video=False)
    chosen = [sample for sample in corpus.samples() if arguments.split in (None, sample.split)]
    samples = [sample for sample in chosen if sample.events]
    if not samples:
        where = f" in the split {arguments.split!r}" if arguments.split else ""
        raise Refusal(f"{corpus.manifest} has no temporal sample with gold events{where}, and TimeIT holds no others.")
    root = storage.absolute(arguments.videos) if arguments.videos else _root(samples, corpus.location)
    videos = [sample.clip.video for sample in samples if sample.clip.video]
    if arguments.videos and (outside := [video for video in videos if not video.startswith(f"{root.rstrip('/')}/")]):
        raise Refusal(f"{outside[0]} is not in --videos {root}. Give a folder that holds every video.")

    location = arguments.output if arguments.output.endswith(".json") else storage.join(arguments.output, FILE)
    items = ",\n".join(json.dumps(_item(sample, root), ensure_ascii=False) for sample in samples)
    recordings.write(location, f"[\n{items}\n]\n".encode())
    if videos and root:
        say(storage.redact(f"Note: video paths are relative to {root}."))
    if left_out := len(chosen) - len(samples):
        say(f"Note: samples left out, being of no temporal task or without gold events: {left_out:,}.")
    if parts := sum(sample.clip.start > 0 for sample in samples):
        say(f"Note: samples that cover only part of their video, which TimeIT cannot say: {parts:,}.")
    return [location]


def _root(samples: Sequence[Sample], corpus: str) -> str:
    """The folder that an import was given, the corpus's own, or else the deepest that holds every video."""
    clips = [(sample.clip.video, sample.clip.scene) for sample in samples if sample.clip.video]
    imported = {video.removesuffix(f"/{scene}") for video, scene in clips}
    if len(imported) == 1 and clips[0][0] not in imported:
        return imported.pop()
    if all(video.startswith(f"{corpus}/") for video, _ in clips):
        return corpus
    return posixpath.commonprefix([video for video, _ in clips]).rpartition("/")[0]


def _item(sample: Sample, root: str) -> dict[str, Any]:
    """Times count from the start of the video, since that is what a TimeIT loader shows the model."""
    clip, extra = sample.clip, {name: storage.redact(value) for name, value in sample.extra.items()}
    own = {"sample_id": clip.sample_id, "start": clip.start, "end": clip.end, "split": sample.split}
    own |= {name: value for name, value in extra.items() if name.startswith("label_")}
    question = instruction(clip.task, clip.query, wording_of(clip.sample_id))
    return {
        "video": storage.redact((clip.video or clip.scene).removeprefix(root and f"{root.rstrip('/')}/")),
        "QA": [{"q": question, "a": written(clip.task, sample.events)}],
        **({"source": extra["source"]} if "source" in extra else {}),
        OWN_KEY: {"format_version": FORMAT_VERSION} | without_nulls(own),
    }
