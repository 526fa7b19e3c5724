"""Labels a corpus's first recording, looped to an hour and to a tenth of it. Exits 1 if the hour does worse.

The corpus needs gold utterances with word times. Each run is the real command, on a local cluster of its own.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.monitoring import watched
from benchmarks.speed.workload import shifted
from mmsi.corpus import open_corpus
from mmsi.enrolment import reference_files
from mmsi.metrics.attribution import Attribution
from mmsi.metrics.renaming import best_renamings, renamed
from mmsi.metrics.scores import CueSource
from mmsi.records import Clip, Cues, Result, Sample, Utterance, Word
from operators.decode.recording import open_recording
from tests.support.runs import ROOT, stored_json, table

_MOST_TIME, _MOST_MEMORY = 12.0, 1.5
_MOST_POINTS_LOST = 2.0
_COMPARED_SECONDS = 300.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--minutes", type=float, default=60)
    arguments = parser.parse_args()
    samples = list(open_corpus(arguments.corpus).samples())
    video = samples[0].clip.video or ""
    gold = sorted({turn for one in samples if one.clip.video == video for turn in one.gold.utterances}, key=_start)
    with tempfile.TemporaryDirectory() as folder:
        short, long = (measure(Path(folder), video, gold, 60 * arguments.minutes / n) for n in (10, 1))
    ratios = {name: round(long[name] / short[name], 2) for name in ("seconds", "megabytes")}
    passed = (
        ratios["seconds"] < _MOST_TIME
        and ratios["megabytes"] < _MOST_MEMORY
        and long["speakers"] == len({turn.speaker for turn in gold})
        and long["last"]["word_speaker_accuracy"] >= long["first"]["word_speaker_accuracy"] - _MOST_POINTS_LOST
        and not long["overlapping_words"]
    )
    print(json.dumps({"short": short, "long": long, "ratios": ratios, "passed": passed}))
    return 0 if passed else 1


def measure(folder: Path, video: str, gold: Sequence[Utterance], seconds: float) -> dict[str, Any]:
    file, run = folder / f"{seconds:g}.wav", folder / f"run-{seconds:g}"
    with open_recording(video) as recording:
        period, sound = recording.duration, recording.sound(0, recording.duration)
    assert sound is not None
    file.write_bytes(reference_files.wav(np.resize(sound.waveform(), round(len(sound.samples) * seconds / period))))
    options = ("--output", run, "--profile", "portable", "--reasoner", "turn-taking")
    cost = watched([ROOT / "jobs" / "run_labelling.py", file, *options])

    heard = [
        Utterance(row["speaker"], row["start"], row["end"], row["text"], words=tuple(Word(**w) for w in row["words"]))
        for row in table(run, "transcripts")
    ]
    said = [shifted(turn, loop * period) for loop in range(math.ceil(seconds / period)) for turn in gold]
    # One renaming for the whole recording, so that a person whose name changes on the way counts as wrong.
    sample, result = (
        Sample(Clip("all", "all", "sti", None), 0, gold=Cues(tuple(said))),
        Result("all", "sti", Cues(tuple(heard))),
    )
    named = renamed(result, best_renamings([(sample, result)], {"all"})["all"]).cues.utterances
    words = [word for turn in heard for word in turn.words]
    figures = {
        "seconds": round(cost.seconds),
        "megabytes": round(cost.megabytes),
        "speakers": len({turn.speaker for turn in heard} - {None}),
        "first": _accuracy(said, named, 0, _COMPARED_SECONDS),
        "last": _accuracy(said, named, seconds - _COMPARED_SECONDS, seconds),
        "words_heard": len(words),
        "words_said": sum(word.end <= seconds for turn in said for word in turn.words),
        "overlapping_words": sum(later.start < earlier.end - 0.05 for earlier, later in pairwise(words)),
        "questions": stored_json(run)["labelling"]["questions"],
    }
    print(f"{seconds / 60:g} min: {figures}", flush=True)
    return figures


def _accuracy(said: Sequence[Utterance], heard: Sequence[Utterance], start: float, end: float) -> dict[str, float]:
    gold, found = (
        Cues(tuple(turn for turn in turns if start <= turn.start and turn.end <= end)) for turns in (said, heard)
    )
    attribution = Attribution(CueSource("tools", verbal=True, nonverbal=False), None)
    attribution.add(gold, found)
    return {name: attribution.figures()[name]["percent"] for name in ("word_speaker_accuracy", "word_error_rate")}


def _start(turn: Utterance) -> float:
    return turn.start


if __name__ == "__main__":
    sys.exit(main())
