"""What the timed scripts share: a process of their own, a stopwatch, and the form of their outcome."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import TypeAdapter

from mmsi.corpus import Corpus, open_corpus
from mmsi.records import Clip, Result
from mmsi.settings import Settings

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, slots=True)
class Outcome:
    results: list[Result]
    stages: dict[str, float]  # Seconds of work, without loading.


OUTCOME = TypeAdapter(Outcome)


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - began


def enter(script: Callable[[Corpus, list[Clip], Settings, Stopwatch], list[Result]]) -> None:
    """The arguments are a corpus, how many of its samples to take, a file of settings, and one for the outcome."""
    location, limit, settings, output = sys.argv[1:]
    corpus, stopwatch = open_corpus(location), Stopwatch()
    clips = [sample.clip for sample in islice(corpus.samples(), int(limit))]
    results = script(corpus, clips, Settings.model_validate_json(Path(settings).read_text()), stopwatch)
    Path(output).write_bytes(OUTCOME.dump_json(Outcome(results, dict(stopwatch.seconds))))
