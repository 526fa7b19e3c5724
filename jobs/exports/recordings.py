"""What the exports of a run's recordings share: their options, the choice of recordings, and where files go."""

import argparse
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from jobs.runner.console import say
from mmsi import storage
from mmsi.corpus.problems import did_you_mean, listing
from mmsi.errors import Refusal
from mmsi.exports.stored import Recording, StoredRun
from mmsi.records import Utterance
from mmsi.run import record


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recording", metavar="NAME", help="only this one, by its path, its file name, or that less the extension")
    add("--corpus", metavar="CORPUS", help="the run's corpus, if it has moved since")


def open_run(arguments: argparse.Namespace) -> tuple[StoredRun, list[Recording]]:
    from jobs.runner.places import DEMO  # Imported here, so that --help answers at once.

    corpus = arguments.corpus or (DEMO if record.require(arguments.source).demo else None)
    run = StoredRun(arguments.source, corpus and storage.absolute(corpus))
    if not run.has_timed_turns:
        raise Refusal(
            f"the cues in {run.location} were written by its reasoner, and have no times. "
            "Export a run with the standard prompt, or read this one's Parquet tables."
        )
    if not run.recordings:
        raise Refusal(f"{run.location} holds no recording that could be read. Its report says why.")
    if run.has_gaps:
        say("Warning: some of this run's work failed, so the export has gaps. Its failures/ table says where.")
    if (asked := arguments.recording) is None:
        return run, run.recordings
    chosen = [each for each in run.recordings if asked in (each.name, each.video)]
    chosen = chosen or [each for each in run.recordings if asked in _short_names(each)]
    names = [each.name for each in chosen or run.recordings]
    if not chosen:
        raise Refusal(f"the run has no recording {asked!r}.{did_you_mean(asked, names)} It has {listing(names)}.")
    if len(chosen) > 1:
        raise Refusal(f"--recording {asked} could be {listing(names)}. Give one of these.")
    return run, chosen


def target(output: str, suffix: str, name: str) -> str:
    """An output that ends like the format's files is the file itself. Any other is its folder."""
    if _names_file(output, suffix):
        return output
    if storage.is_local(output) and os.path.isfile(output):
        raise Refusal(f"--output {output} is a file. Give a folder, or a name that ends in {suffix}.")
    return f"{output.rstrip('/')}/{name}"


def targets(output: str, suffix: str, recordings: Sequence[Recording], mark: str = "") -> list[str]:
    if _names_file(output, suffix) and len(recordings) > 1:
        raise Refusal(
            f"--output {output} names one file, and the run has {len(recordings):,} recordings. "
            "Give a folder, or choose one with --recording."
        )
    return [target(output, suffix, f"{each.stem}{mark}{suffix}") for each in recordings]


def write_each(arguments: argparse.Namespace, suffix: str, render: Callable[[list[Utterance]], str]) -> list[str]:
    run, chosen = open_run(arguments)
    files = targets(arguments.output, suffix, chosen)
    for recording, file in zip(chosen, files, strict=True):
        write(file, render(spoken(run, recording)).encode())
    return files


def spoken(run: StoredRun, recording: Recording) -> list[Utterance]:
    if not (turns := run.turns(recording)):
        say(f"Note: the run holds no turn of {recording.name}.")
    return turns


def write(location: str, content: bytes) -> None:
    with writing(location):
        storage.write(location, content)


@contextmanager
def writing(location: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"cannot write {location} ({error}). Choose another --output.") from error


def _names_file(output: str, suffix: str) -> bool:
    return output.lower().endswith(suffix) and not os.path.isdir(output)


def _short_names(recording: Recording) -> tuple[str, ...]:
    file = posixpath.basename(recording.name)
    return recording.stem, file, posixpath.splitext(file)[0]
