"""Trains a small TimeChat to say when a lamp is on, and tests it on unseen videos, in order and shuffled.

Everything goes through the real commands. It exits 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from mmsi.corpus import open_corpus
from mmsi.corpus.writing import write_samples
from mmsi.metrics.temporal import grounding
from mmsi.records import Clip, Event, Sample
from tests.support import media_files

TARGET = 80.0  # R@1 at IoU 0.5, in percent.
NEAR_CHANCE = 10.0  # Points above the best constant span.

_ROOT = Path(__file__).parents[1]
_FIGURE = "r1_at_0.5"
_RATE, _FRAMES, _SIZE = 5, 50, 32
_LIT_FRAMES = (10, 18)
_TRAINING_VIDEOS, _TEST_VIDEOS = 600, 200
_MODEL = {"video_queries": 16}
_SETTINGS: dict[str, object] = {
    "allow_random_weights": True,
    "temporal.frames": 10,
    "timechat.max_new_tokens": 16,
    "reasoning.threads": 1,
}
_TRAINING: dict[str, object] = {
    "timechat.window": 5,
    "timechat.stride": 5,
    "training.epochs": 8,
    "training.batch_size": 6,
    "training.learning_rate": 1.2e-3,
    "training.warmup": 0.03,
    "training.decay_to": 0.1,
    "training.dropout": 0,
    "training.validation_share": 0,
}
_EVALUATION: dict[str, object] = {"timechat.temperature": 0, "reasoning.batch_size": 32}


@dataclass(frozen=True, slots=True)
class Film:
    frames: np.ndarray
    lit: Event


def film(chance: np.random.Generator) -> Film:
    """A blue square jumps about on a dark ground. For 2 to 3.6 seconds, a yellow lamp shines behind it."""
    length = int(chance.integers(*_LIT_FRAMES, endpoint=True))
    first = int(chance.integers(_FRAMES - length))
    frames = np.full((_FRAMES, _SIZE, _SIZE, 3), chance.integers(10, 60, 3), np.uint8)
    distances = np.hypot(*(np.indices((_SIZE, _SIZE)) - chance.uniform(14, 18, (2, 1, 1))))
    frames[first : first + length, distances < 14] = (250, 220, 60)
    for frame, (top, left) in zip(frames, chance.integers(_SIZE - 8, size=(_FRAMES, 2)), strict=True):
        frame[top : top + 8, left : left + 8] = (40, 90, 240)
    return Film(frames, Event(first / _RATE, (first + length) / _RATE))


def write_corpus(folder: Path, seed: int) -> None:
    """The split `shuffled` has the labels of `test`, and its frames in a random order."""
    chance = np.random.default_rng(seed)
    splits = {"train": [film(chance) for _ in range(_TRAINING_VIDEOS)]}
    splits["test"] = [film(chance) for _ in range(_TEST_VIDEOS)]
    splits["shuffled"] = [Film(chance.permutation(each.frames), each.lit) for each in splits["test"]]
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    samples: list[Sample] = []
    times = [number / _RATE for number in range(_FRAMES)]
    for split, films in splits.items():
        for number, each in enumerate(films):
            name = f"{split}{number}"
            picture = media_files.Picture(list(each.frames), times, Fraction(_RATE))
            video = media_files.write(folder / "videos" / f"{name}.mp4", picture)
            clip = Clip(name, name, "grounding", str(video), 0, _FRAMES / _RATE, query="the lamp is on")
            samples.append(Sample(clip, len(samples), split, events=(each.lit,)))
    write_samples(str(folder), samples)


def best_constant(gold: Sequence[Event]) -> float:
    """R@1 of the one span that does best on these very labels, which no blind model can expect to beat."""
    edges = [tenths / 10 for tenths in range(10 * _FRAMES // _RATE + 1)]
    spans = (Event(*span) for span in combinations(edges, 2))
    return 100 * max(fmean(grounding.figures([event], [span])[_FIGURE] for event in gold) for span in spans)


def command(job: str, *arguments: object, settings: dict[str, object] | None = None) -> None:
    assignments = [f"--set={name}={value}" for name, value in (settings or {}).items()]
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", f"jobs.{job}", *map(str, arguments), *assignments], cwd=_ROOT, check=True)
    print(f"{job} took {time.monotonic() - started:.0f} s.", flush=True)


def measure(folder: Path, seed: int) -> dict[str, float]:
    corpus, model, adapter, sizes = (folder / name for name in ("corpus", "model", "adapter", "sizes.json"))
    if not model.exists():
        write_corpus(corpus, seed)
        sizes.write_text(json.dumps(_MODEL))
        command("assemble_timechat", "--random", "--config", sizes, "--output", model)
    gold = [sample.events[0] for sample in open_corpus(str(corpus)).samples() if sample.split == "test"]
    figures = {"best constant span": best_constant(gold)}
    shared = _SETTINGS | {"reasoning.model": model}
    command("train_lora", corpus, "--output", adapter, settings=shared | _TRAINING | {"training.seed": seed})
    for split in ("test", "shuffled"):
        options = ("--split", split, "--adapter", adapter, "--output", folder / split, "--max-failures", 0)
        command("run_eval", corpus, *options, settings=shared | _EVALUATION)
        figures[split] = json.loads((folder / split / "metrics.json").read_text())["temporal"]["grounding"]["figures"][
            _FIGURE
        ]
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="a folder to keep all in, and to go on from after an interruption")
    parser.add_argument("--seed", type=int, default=0, help="of the videos and the training")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure((arguments.output or Path(scratch)).resolve(), arguments.seed)
    ceiling = figures["best constant span"] + NEAR_CHANCE
    print(f"\nR@1 at IoU 0.5 on {_TEST_VIDEOS} unseen videos")
    print(f"  in order            {figures['test']:5.1f}  (target: at least {TARGET:g})")
    print(f"  frames shuffled     {figures['shuffled']:5.1f}  (target: at most {ceiling:g})")
    print(f"  best constant span  {figures['best constant span']:5.1f}")
    return int(figures["test"] < TARGET or figures["shuffled"] > ceiling)


if __name__ == "__main__":
    sys.exit(main())
