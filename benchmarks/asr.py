"""Whisper's word error rate and seconds in each number type, on all the speech with gold words. The last line is JSON.

A stretch of a recording is scored once, however many samples or corpora hold it.
"""

import argparse
import json
import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.speed.entrant import CORES
from jobs.cli import run
from jobs.runner import options
from mmsi import storage
from mmsi.chunking import planning
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.metrics.words import word_errors
from mmsi.records import Clip, Cues, Sample, Utterance
from mmsi.settings import Settings, loading
from mmsi.stages.builtin import UTTERANCES
from mmsi.stages.pools import Node, plan_pools
from operators.asr.operator import Transcribe
from operators.decode.operator import DecodeForCues
from operators.runtime import Runtime
from tests.support.shared_data import SHARED

Speech = Mapping[str, Sequence[Sample]]
"""By corpus."""

POOLED = "pooled"
_TYPES = ("int8", "float32")


@dataclass(frozen=True, slots=True)
class Tally:
    errors: int
    words: int
    seconds: float  # Of the ASR stage, without loading and decoding.

    @property
    def rate(self) -> float:
        """In percent."""
        return 100 * self.errors / self.words


def word_error_rate(settings: Settings, corpora: Sequence[str] = ()) -> float:
    """In percent, pooled. Without `corpora`, over all the test corpora."""
    return measure(settings, gold_speech(corpora))[POOLED].rate


def gold_speech(corpora: Sequence[str] = ()) -> Speech:
    """The samples that have a recording and gold words, each cut to what no other holds."""
    locations = corpora or [str(file.parent) for file in (SHARED / "data").glob("*/samples.jsonl") if _has_media(file)]
    by_recording: dict[str, list[tuple[str, Sample]]] = defaultdict(list)
    for corpus in sorted(map(open_corpus, locations), key=lambda corpus: corpus.name):
        for sample in corpus.samples():
            if (video := sample.clip.video) and any(turn.text for turn in sample.gold.utterances):
                file = os.path.realpath(video) if storage.is_local(video) else video
                by_recording[file].append((corpus.name, replace(sample, clip=replace(sample.clip, video=file))))
    speech: dict[str, list[Sample]] = defaultdict(list)
    for file, held in sorted(by_recording.items()):
        # One corpus may borrow the recordings in the folder of another.
        owner = next((name for name, _ in held if name in Path(file).parts), held[0][0])
        speech[owner] += _each_word_once(sample for _, sample in held)
    if not speech:
        where = ", ".join(corpora) or SHARED / "data"
        raise Refusal(f"no sample in {where} has a recording and gold words. Name a corpus with `utterances`.")
    return speech


def _has_media(manifest: Path) -> bool:
    with manifest.open() as rows:
        return any(json.loads(row).get("video") for row in rows if row.strip())


def _each_word_once(samples: Iterable[Sample]) -> list[Sample]:
    """Of one recording."""
    kept: list[Sample] = []
    reached = 0.0
    for sample in sorted(samples, key=lambda one: (one.clip.start, -(one.clip.end or math.inf))):
        clip, turns = sample.clip, sample.gold.utterances
        if clip.start < reached:
            turns = tuple(rest for turn in turns if (rest := _after(turn, reached)))
        if turns and (clip.end or math.inf) > reached:
            own = Clip(f"{clip.video}#{len(kept)}", "", "sti", clip.video, max(clip.start, reached), clip.end)
            kept.append(Sample(own, sample.row, gold=Cues(turns)))
            reached = clip.end or math.inf
    return kept


def _after(turn: Utterance, time: float) -> Utterance | None:
    if not turn.words:
        return turn if (turn.start + turn.end) / 2 >= time else None
    words = tuple(word for word in turn.words if (word.start + word.end) / 2 >= time)
    return replace(turn, words=words) if words else None


def measure(settings: Settings, speech: Speech) -> dict[str, Tally]:
    """By corpus, and then pooled."""
    batch_size = plan_pools([Node(CORES)], ["asr"], settings, samples=1).pools[0].batch_size
    transcribe = Transcribe(settings, Runtime(batch_size, CORES))
    tallies = {name: _tally(samples, settings, transcribe) for name, samples in speech.items()}
    own = tallies.values()
    total = Tally(sum(one.errors for one in own), sum(one.words for one in own), sum(one.seconds for one in own))
    return tallies | {POOLED: total}


def _tally(samples: Sequence[Sample], settings: Settings, transcribe: Transcribe) -> Tally:
    gold = {sample.clip.sample_id: sample.gold.utterances for sample in samples}
    decode = DecodeForCues(loading.changed(settings, {"people.frames": 1}), Runtime())
    errors, words, seconds = 0, 0, 0.0
    for batch in planning.batches(planning.chunks((sample.clip for sample in samples), lambda _: ()), clips=8):
        decoded = decode(batch)
        began = time.perf_counter()
        heard = transcribe(decoded)
        seconds += time.perf_counter() - began
        for chunk in heard:
            for clip in chunk.clips:
                wrong, total = word_errors(gold[clip.sample_id], UTTERANCES.of(chunk, clip))
                errors, words = errors + wrong, words + total
    return Tally(errors, words, seconds)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=f"by default, all in {SHARED / 'data'}")
    parser.add_argument("--dtype", choices=(*_TYPES, "float16"), action="append", help="repeatable; int8 and float32")
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)

    speech, overrides = gold_speech(arguments.corpora), options.overrides_from(arguments)
    columns = {
        dtype: measure(loading.load(arguments.profile or "portable", overrides | {"asr.dtype": dtype}), speech)
        for dtype in arguments.dtype or _TYPES
    }
    print(f"{'':<16}{'words':>8}" + "".join(f"{dtype + ', % wrong':>18}{'seconds':>9}" for dtype in columns))
    for name in (*speech, POOLED):
        row = [column[name] for column in columns.values()]
        print(f"{name:<16}{row[0].words:>8}" + "".join(f"{one.rate:>18.2f}{one.seconds:>9.1f}" for one in row))
    figures = {
        dtype: {
            name: {"word_error_rate": round(one.rate, 2), "words": one.words, "seconds": round(one.seconds, 1)}
            for name, one in column.items()
        }
        for dtype, column in columns.items()
    }
    print(json.dumps(figures | {"cores": CORES}))
    return 0


if __name__ == "__main__":
    run(main)
