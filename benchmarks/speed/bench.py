"""The timed runs. Each is a process of its own, started once the one before has ended."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.monitoring import ROOT, Cost, watched
from benchmarks.speed import recipe
from benchmarks.speed.entrant import OUTCOME, Outcome
from benchmarks.speed.standings import Standing
from jobs.cli import REFUSED
from mmsi.corpus import Corpus
from mmsi.run import record
from mmsi.run.journal import Journal
from mmsi.settings import Settings, loading
from mmsi.stages import needs
from operators.decode.recording import open_recording
from operators.execution.isolation import ALLOCATOR

FLOAT32 = {f"{stage}.dtype": "float32" for stage in (*needs.PERCEPTION, "reasoning")}
_FETCH = Path("jobs", "fetch_models.py")


class Bench:
    def __init__(self, corpus: Corpus, count: int, profile: str, overrides: Mapping[str, Any], folder: Path) -> None:
        self._corpus, self._count, self._folder = corpus, count, folder
        self._profile, self._overrides = profile, overrides

    def settings(self, changes: Mapping[str, Any] | None = None) -> Settings:
        return loading.load(self._profile, {**self._overrides, **(changes or {})})

    def fetch(self) -> None:
        """So that nobody pays for a download, a conversion or a cold disk."""
        watched([ROOT / _FETCH, *self._options({})])

    def product(self) -> Standing:
        first, _ = self._command("first", 1, {})
        cost, outcome = self._command("product", self._count, {})
        rest = max(0, cost.seconds - first.seconds) / (self._count - 1)
        return Standing(outcome, cost.seconds, first.seconds - rest, cost.megabytes, first.seconds)

    def float32(self) -> Standing:
        """The product with its approximations off."""
        cost, outcome = self._command("float32", self._count, FLOAT32)
        return Standing(outcome, cost.seconds, None, cost.megabytes)

    def cascade(self, threshold: float) -> Standing:
        cost, outcome = self._command("cascade", self._count, {"reasoning.cascade": threshold})
        return Standing(outcome, cost.seconds, None, cost.megabytes)

    def operators(self) -> Standing:
        alone = partial(self._script, "operators_alone", settings=self._settings_file(), variables=ALLOCATOR)
        (_, first), (cost, outcome) = alone(1), alone(self._count)
        working = sum(outcome.stages.values())
        return Standing(outcome, working, cost.seconds - working, cost.megabytes, sum(first.stages.values()))

    def recipe(self, source: Path) -> Standing:
        import torch

        # On a GPU the libraries' own defaults are half precision, as ours are.
        changes, settings = {} if torch.cuda.is_available() else FLOAT32, self._folder / "recipe.yaml"
        recipe.write_settings(source, self._profile, {**self._overrides, **changes}, settings)
        if _models(loading.load(str(settings))) != _models(self.settings()):
            watched([source / _FETCH, "--profile", settings], source=source)
        cost, outcome = self._script("recipe", self._count, settings, source=source)
        return Standing(outcome, cost.seconds, cost.seconds - sum(outcome.stages.values()), cost.megabytes)

    def libraries(self) -> dict[str, float]:
        _, outcome = self._script("libraries", self._count, self._settings_file())
        return {name: round(took, 2) for name, took in outcome.stages.items()}

    def label(self, raw: Path) -> dict[str, float]:
        """Seconds of raw video a second, start-up included."""
        videos, seconds = sorted(raw.iterdir()), 0.0
        for video in videos:
            with open_recording(str(video)) as recording:
                seconds += recording.duration or 0.0
        output = ("--output", self._folder / "label", "--max-failures", 0)
        costs = {
            "label": watched([ROOT / "jobs" / "run_labelling.py", raw, *output, *self._options({})]),
            "plain_label": watched(["-m", "benchmarks.speed.plain_label", self._settings_file(), *videos]),
        }
        return {f"{name}_rate": round(seconds / cost.seconds, 2) for name, cost in costs.items()}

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

    def _script(self, name: str, limit: int, settings: Path, **how: Any) -> tuple[Cost, Outcome]:
        output = self._folder / "outcome.json"
        cost = watched(["-m", f"benchmarks.speed.{name}", self._corpus.manifest, limit, settings, output], **how)
        return cost, OUTCOME.validate_json(output.read_bytes())

    def _settings_file(self) -> Path:
        (file := self._folder / "settings.json").write_text(self.settings().model_dump_json())
        return file

    def _options(self, changes: Mapping[str, Any]) -> list[str]:
        settings = {**self._overrides, **changes}
        return [
            "--profile",
            self._profile,
            *(f"--set={key}={'null' if value is None else value}" for key, value in settings.items()),
        ]


def _models(settings: Settings) -> list[Mapping[str, str]]:
    return [own.checkpoints() for own in (settings.asr, settings.speaker, settings.people, settings.reasoning)]
