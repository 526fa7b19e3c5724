"""Turns, answers and boxes as CSV, in which no cell is a formula."""

import argparse
from collections.abc import Iterable, Iterator, Sequence

from jobs.exports import recordings
from mmsi.exports.spreadsheet import to_csv
from mmsi.exports.stored import Recording, StoredRun
from mmsi.tasks import temporal_tasks

Rows = Iterator[Sequence[object]]

_ANSWER = ("last_speaker", "answer", "confidence", "outcome", "reasoning", "raw")

add_options = recordings.add_options


def export(arguments: argparse.Namespace) -> list[str]:
    run, chosen = recordings.open_run(arguments)
    tables = {"turns": _turns, "answers": _answers, "people": _people}
    if temporal_tasks({clip.task for recording in chosen for clip in recording.clips}):
        tables["events"] = _events
    written = []
    for name, rows in tables.items():
        prefix = f"{chosen[0].stem}." if arguments.recording else ""
        written.append(recordings.target(arguments.output, ".csv", f"{prefix}{name}.csv"))
        recordings.write(written[-1], render(rows(run, chosen)))
        if written[-1] == arguments.output:  # One file was asked for.
            break
    return written


def render(rows: Iterable[Sequence[object]]) -> bytes:
    return to_csv([round(cell, 4) if isinstance(cell, float) else cell for cell in row] for row in rows).encode()


def _turns(run: StoredRun, chosen: Sequence[Recording]) -> Rows:
    yield "recording", "speaker", "start", "end", "text", "score"
    for recording in chosen:
        for turn in run.turns(recording):
            yield recording.name, turn.speaker, turn.start, turn.end, turn.text, turn.score


def _answers(run: StoredRun, chosen: Sequence[Recording]) -> Rows:
    columns = (*_ANSWER, "review", "unreviewed_answer") if run.reviews.labels else _ANSWER
    yield "recording", "sample_id", "task", "start", "end", *columns
    for recording in chosen:
        for clip in recording.clips:
            answer = run.answer(clip) or {"outcome": "failed"}
            yield recording.name, clip.sample_id, clip.task, clip.start, clip.end, *map(answer.get, columns)


def _people(run: StoredRun, chosen: Sequence[Recording]) -> Rows:
    yield "recording", "sample_id", "end", "participant", "xmin", "ymin", "xmax", "ymax", "score"
    for recording in chosen:
        for clip in recording.clips:
            for person in run.people(clip):
                yield recording.name, clip.sample_id, clip.end, person.participant, *person.box, person.score


def _events(run: StoredRun, chosen: Sequence[Recording]) -> Rows:
    yield "recording", "sample_id", "task", "start", "end", "text", "score"
    for recording in chosen:
        for clip in recording.clips:
            for event in run.events(clip):
                yield recording.name, clip.sample_id, clip.task, event.start, event.end, event.text, event.score
