"""TimeIT: instructions and their answers, as text. It names no task, so each turn's task is inferred from its text."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell
from mmsi.corpus.limits import MAX_CLIP_SECONDS, MAX_TIME_SECONDS
from mmsi.errors import Refusal
from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.temporal import timeit_turns
from mmsi.importers.temporal.annotations import Annotations, field, listed, sentence
from mmsi.records import Clip, Cues, Sample
from mmsi.tasks import TASKS, temporal_tasks
from mmsi.temporal.parsing import parse
from mmsi.temporal.videos import CLIP_SECONDS

OWN_KEY = "mmsi"
"""Where an export keeps what TimeIT has no field for."""
FORMAT_VERSION = 1


def add_options(parser: argparse.ArgumentParser) -> None:
    tasks = temporal_tasks(TASKS)
    meaning = "the temporal task of every turn (default: told from each turn's words)"
    parser.add_argument("--task", metavar="NAME", choices=tasks, help=meaning)


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    annotations = Annotations(arguments)
    content = annotations.document()
    if not isinstance(content, list):
        raise Refusal(f"{annotations.location} is not a list of items with `video` and `QA`. Check the format.")

    def read(place: str, numbered: tuple[int, Any]) -> Iterator[Sample]:
        index, item = numbered
        video, turns = field(item, "video", cells.path), field(item, "QA", listed)
        source = cells.text(item.get("source"))
        for number, turn in enumerate(turns):
            transcript, instruction = timeit_turns.without_transcript(field(turn, "q", sentence))
            answer = field(turn, "a", sentence)
            task = arguments.task or timeit_turns.task_of(instruction, answer, source or "")
            events = parse(task, answer) if task else ()
            if not task or not events:
                annotations.notes.add("Turns left out, since their answers give no times", place)
                continue
            if any(event.end > MAX_TIME_SECONDS for event in events):
                raise BadCell("an answer has a time that lies in no recording. Give seconds from the video's start.")
            if TASKS[task].rates_clips:
                events = tuple(replace(each, end=each.start + CLIP_SECONDS) for each in events)
            query = None
            if TASKS[task].needs_query and not (query := timeit_turns.query_of(task, instruction)):
                annotations.notes.add("Instructions taken whole as the query, since they set none apart", place)
                query = field({"q": instruction}, "q", cells.text)
            clip = Clip(f"{index}-{number}" if len(turns) > 1 else str(index), video, task, None, query=query)
            sample = Sample(clip, 0, gold=Cues(transcript), extra={"source": source} if source else {}, events=events)
            yield _restored(sample, item[OWN_KEY]) if OWN_KEY in item and len(turns) == 1 else sample

    entries = ((f"item {index}", (index, item)) for index, item in enumerate(content))
    return annotations.imported(annotations.read(entries, read), open_recording)


def _restored(sample: Sample, own: Any) -> Sample:
    if field(own, "format_version", cells.name) != str(FORMAT_VERSION):
        raise BadCell("it was exported by a later release. Upgrade omni-mmsi.")
    start = field(own, "start", cells.seconds)
    end = None if own.get("end") is None else field(own, "end", cells.seconds)
    if end is not None and not 0 < end - start <= MAX_CLIP_SECONDS:
        raise BadCell(f"start {start:g} and end {end:g} make no clip. Correct them, or remove `{OWN_KEY}`.")
    clip = replace(sample.clip, sample_id=field(own, "sample_id", cells.name), start=start, end=end)
    labels = {key: field(own, key, cells.text) for key in own if key.startswith("label_")}
    return replace(sample, clip=clip, split=cells.name(own.get("split")), extra={**sample.extra, **labels})
