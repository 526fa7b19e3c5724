"""Time the paper's recipe, the product and its operators alone on one workload. The last line is JSON.

Needs the `paper` and `dev` extras. docs/performance.md explains the figures.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.monitoring import Cost, watched
from benchmarks.speed import workload
from benchmarks.speed.entrant import CORES, OUTCOME, Outcome
from benchmarks.speed.standings import Standing, accuracy_change, table
from jobs.cli import REFUSED, run
from jobs.runner import options
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.records import Sample
from mmsi.run import record
from mmsi.run.journal import Journal
from mmsi.settings import loading
from mmsi.stages import needs
from mmsi.tasks import temporal_tasks
from tests.support.runs import ROOT
from tests.support.shared_data import SHARED

PARTS = ("product", "operators", "float32", "recipe", "libraries")
_FLOAT32 = {f"{stage}.dtype": "float32" for stage in (*needs.PERCEPTION, "reasoning")}


class Bench:
    def __init__(self, corpus: Corpus, count: int, profile: str, overrides: Mapping[str, Any], folder: Path) -> None:
        self._corpus, self._count, self._folder = corpus, count, folder
        self._profile, self._overrides = profile, overrides

    def fetch(self) -> None:
        """So that nobody pays for a download, a conversion or a cold disk."""
        watched([ROOT / "jobs" / "fetch_models.py", *self._options({})])

    def product(self) -> Standing:
        first, _ = self._command("first", 1, {})
        cost, outcome = self._command("product", self._count, {})
        rest = (cost.seconds - first.seconds) / (self._count - 1)
        return Standing(outcome, cost.seconds, first.seconds - rest, cost.megabytes, first.seconds)

    def float32(self) -> Standing:
        """The product with its approximations off."""
        cost, outcome = self._command("float32", self._count, _FLOAT32)
        return Standing(outcome, cost.seconds, None, cost.megabytes)

    def operators(self) -> Standing:
        _, first = self._script("operators_alone", 1, {})
        cost, outcome = self._script("operators_alone", self._count, {})
        working = sum(outcome.stages.values())
        return Standing(outcome, working, cost.seconds - working, cost.megabytes, sum(first.stages.values()))

    def recipe(self) -> Standing:
        import torch

        # On a GPU the libraries' own defaults are half precision, as ours are.
        cost, outcome = self._script("recipe", self._count, {} if torch.cuda.is_available() else _FLOAT32)
        return Standing(outcome, cost.seconds, cost.seconds - sum(outcome.stages.values()), cost.megabytes)

    def libraries(self) -> dict[str, float]:
        return {name: round(took, 2) for name, took in self._script("libraries", self._count, {})[1].stages.items()}

    def replies(self) -> dict[str, float]:
        (refused := self._folder / "samples.jsonl").write_text('{"sample_id": "no other column"}\n')
        job = ROOT / "jobs" / "run_eval.py"
        costs = {"help": watched([job, "--help"]), "refusal": watched([job, refused], exit_code=REFUSED)}
        return {name: round(cost.seconds, 2) for name, cost in costs.items()}

    def _command(self, name: str, limit: int, changes: Mapping[str, Any]) -> tuple[Cost, Outcome]:
        output = str(self._folder / name)
        job = [ROOT / "jobs" / "run_eval.py", self._corpus.manifest, "--limit", limit, "--output", output]
        cost = watched([*job, *self._options(changes), "--max-failures", 0])
        stored = record.require(output)
        results = [entry.result for entry in Journal(output, stored.run_id).entries()]
        return cost, Outcome(results, {stage: own["seconds"] for stage, own in stored.stages.items()})

    def _script(self, name: str, limit: int, changes: Mapping[str, Any]) -> tuple[Cost, Outcome]:
        settings, output = self._folder / "settings.json", self._folder / "outcome.json"
        settings.write_text(loading.load(self._profile, {**self._overrides, **changes}).model_dump_json())
        cost = watched(["-m", f"benchmarks.speed.{name}", self._corpus.manifest, limit, settings, output])
        return cost, OUTCOME.validate_json(output.read_bytes())

    def _options(self, changes: Mapping[str, Any]) -> list[str]:
        settings = {**self._overrides, **changes}
        return [
            "--profile",
            self._profile,
            *(f"--set={key}={'null' if value is None else value}" for key, value in settings.items()),
        ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus", nargs="?", help=f"by default one is made of `tables` and `pedestrians` in {SHARED}")
    parser.add_argument("--limit", type=options.positive, metavar="N", help="only the first N samples")
    parser.add_argument("--only", choices=PARTS, action="append", help="repeatable; by default, all")
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)
    parts = [part for part in PARTS if part in (arguments.only or PARTS)]

    with tempfile.TemporaryDirectory() as folder:
        corpus = open_corpus(arguments.corpus or _built(Path(folder, "workload")))
        samples = list(islice(corpus.samples(), arguments.limit))
        _check(corpus, samples)
        overrides = options.overrides_from(arguments)
        bench = Bench(corpus, len(samples), arguments.profile or "portable", overrides, Path(folder))
        print(f"{len(samples)} samples, on {CORES} cores.", flush=True)
        bench.fetch()
        seconds, standings = bench.replies(), {}
        for part in parts:
            if part == "libraries":
                seconds |= bench.libraries()
            else:
                standings[part] = getattr(bench, part)()
                print(f"{part}: {standings[part].seconds:.0f} s", flush=True)
    print(table(standings, samples))
    print("Alone, s: " + ", ".join(f"{name} {took}" for name, took in seconds.items()))
    print(json.dumps(verdict(standings, samples) | {"samples": len(samples), "cores": CORES, "seconds": seconds}))
    return 0


def verdict(standings: Mapping[str, Standing], samples: Sequence[Sample]) -> dict[str, Any]:
    """A figure is null if a part that it needs was left out."""
    figures: dict[str, float | None] = dict.fromkeys(("speedup", "efficiency", "accuracy_change"))
    if product := standings.get("product"):
        figures["peak_gigabytes"] = product.megabytes / 1024
        if recipe := standings.get("recipe"):
            figures["speedup"] = recipe.seconds / product.seconds
        if operators := standings.get("operators"):
            figures["efficiency"] = product.steady_rate / operators.steady_rate
        if exact := standings.get("float32"):
            figures["accuracy_change"] = accuracy_change(product.accuracy(samples), exact.accuracy(samples))
            figures["answers_agreeing"] = product.agreement(exact)
    return {name: value and round(value, 2) for name, value in figures.items()}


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
