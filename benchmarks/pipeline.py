"""Time the paper's recipe, the product and its operators alone on one workload. The last line is JSON.

Needs the `paper` and `dev` extras. docs/figures.md explains the figures.
"""

import argparse
import json
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import asr, cascade
from benchmarks.speed import recipe, workload
from benchmarks.speed.bench import FLOAT32, Bench
from benchmarks.speed.entrant import CORES
from benchmarks.speed.standings import Standing, table, verdict
from jobs.cli import run
from jobs.runner import options
from mmsi import storage
from mmsi.chunking.chunk import Question
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.records import Sample
from mmsi.settings import Settings
from mmsi.tasks import temporal_tasks
from tests.support.runs import DEMO
from tests.support.shared_data import SHARED

PARTS = ("product", "operators", "float32", "cascade", "recipe", "libraries", "label")
_QUICK = {"reasoning.max_frames": 1, "reasoning.reference_images": False}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus", nargs="?", help=f"by default one is made of `tables` and `pedestrians` in {SHARED}")
    parser.add_argument("--quick", action="store_true", help="the demo, one frame a question, and no `label`")
    parser.add_argument("--limit", type=options.positive, metavar="N", help="only the first N samples")
    parser.add_argument("--only", choices=PARTS, action="append", help="repeatable; by default, all")
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)
    parts = arguments.only or [part for part in PARTS if not (arguments.quick and part == "label")]
    own = arguments.corpus or (str(DEMO) if arguments.quick else None)
    if "cascade" in parts and "product" not in parts:
        raise Refusal("the cascade's threshold is set from the product's cues. Add --only product.")

    with tempfile.TemporaryDirectory() as folder:
        corpus = open_corpus(own or _built(Path(folder, "workload")))
        samples = list(islice(corpus.samples(), arguments.limit))
        _check(corpus, samples)
        overrides = {**(_QUICK if arguments.quick else {}), **options.overrides_from(arguments)}
        bench = Bench(corpus, len(samples), arguments.profile or "portable", overrides, Path(folder))
        print(f"{len(samples)} samples, on {CORES} cores of {_cpu()}.", flush=True)
        source = recipe.check_out(Path(folder, "release")) if "recipe" in parts else None
        bench.fetch()
        standings: dict[str, Standing] = {}

        def note(part: str, standing: Standing) -> None:
            standings[part] = standing
            print(f"{part}: {standing.seconds:.0f} s", flush=True)

        for part in filter(parts.__contains__, ("product", "operators", "float32")):
            note(part, getattr(bench, part)())
        if "cascade" in parts and (share := _share_asked(own or str(SHARED / "data" / "addressee"), bench.settings())):
            note("cascade", bench.cascade(_threshold(share, corpus, samples, standings["product"], bench.settings())))
        if source:
            note("recipe", bench.recipe(source))
        seconds = bench.replies() | (bench.libraries() if "libraries" in parts else {})
        rates = bench.label(_raw_videos(samples if own else (), Path(folder))) if "label" in parts else {}
    word_errors = None
    if not own and "float32" in parts:  # The workload's own 270 words are too few to judge a number type on.
        word_errors = asr.word_error_rate(bench.settings()), asr.word_error_rate(bench.settings(FLOAT32))
        print("Word error rate over all speech, %: {:.2f}, and {:.2f} in float32".format(*word_errors))
    print(table(standings, samples))
    print("Alone, s: " + ", ".join(f"{name} {took}" for name, took in seconds.items()))
    if rates:
        print("label: {label_rate} s of raw video a second; a plain script: {plain_label_rate}".format(**rates))
    figures = verdict(standings, samples, word_errors) | dict.fromkeys(("label_rate", "plain_label_rate")) | rates
    print(json.dumps(figures | {"samples": len(samples), "cores": CORES, "cpu": _cpu(), "seconds": seconds}))
    return 0


def _share_asked(location: str, settings: Settings) -> float | None:
    """The percentage of questions that keeps nine tenths of a good reasoner's gain."""
    try:
        _, splits = cascade.judge(open_corpus(location, need_video=False), settings)
    except Refusal as refusal:
        print(f"No cascade is timed: {refusal}")
        return None
    return (splits.get("test") or next(iter(splits.values()))).asked


def _threshold(share: float, corpus: Corpus, samples: Sequence[Sample], product: Standing, settings: Settings) -> float:
    """That at which this workload asks the same share."""
    cues = {result.sample_id: result.cues for result in product.outcome.results}
    questions = [Question(one.clip, corpus.participants(one.clip.scene), cues[one.clip.sample_id]) for one in samples]
    answers = cascade.priors_answers(questions, settings)
    return cascade.threshold_for(share, [answer.confidence or 0.0 for answer in answers])


def _raw_videos(samples: Sequence[Sample], folder: Path) -> Path:
    """A folder with the samples' recordings. The workload shows no faces, so without samples `gallery` and `bridge`."""
    shared = (file for name in ("gallery", "bridge") for file in sorted((SHARED / "data" / name).glob("media/*")))
    (raw := folder / "raw").mkdir()
    for number, video in enumerate(dict.fromkeys(one.clip.video or "" for one in samples) or map(str, shared)):
        (raw / f"{number}{Path(video).suffix}").write_bytes(storage.read(video))
    return raw


def _cpu() -> str:
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", described)
    return f"{name[1] if name else platform.machine()}, {'with' if 'bf16' in described else 'without'} bf16"


def _built(folder: Path) -> str:
    speech, sight = (SHARED / "data" / name for name in ("tables", "pedestrians"))
    if not (speech.is_dir() and sight.is_dir()):
        raise Refusal(f"{speech} and {sight} are not here. Set MMSI_SHARED, or use `make bench CORPUS=FOLDER`.")
    workload.build(open_corpus(str(speech)), open_corpus(str(sight)), folder)
    return str(folder)


def _check(corpus: Corpus, samples: Sequence[Sample]) -> None:
    if len(samples) < 2:
        raise Refusal(f"{corpus.manifest} gives one sample, and a steady state takes two or more.")
    for sample in samples:
        if temporal_tasks([sample.clip.task]) or not corpus.participants(sample.clip.scene):
            raise Refusal(
                f"{corpus.manifest}, row {sample.row}: the recipe only answers who is meant, among enrolled people. "
                "Leave this row out, or give its scene references; `mmsi eval` writes some into its run."
            )


if __name__ == "__main__":
    run(main)
