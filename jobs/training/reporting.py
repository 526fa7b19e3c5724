"""What the user is told before, during and after a training."""

import json
import shlex
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from jobs.runner.console import Progress, say
from jobs.runner.lifecycle import Outcome
from mmsi import storage
from mmsi.settings import loading
from mmsi.tasks import TASKS
from mmsi.training import adapter_cards, folders
from mmsi.training.workers import Workers
from operators.training.spec import TrainingSpec

_POLL_SECONDS = 2.0


def announce(spec: TrainingSpec, workers: Workers, *, resumed: bool) -> None:
    say(f"{'Resuming from the last checkpoint' if resumed else 'Training'}, on {workers}.")
    for plan in spec.plans:
        held_out = f"{len(plan.held_out):,} held out"
        if plan.settings.training.validation_share and not plan.held_out:
            held_out = "none held out, since all are of one scene"
        say(f"{plan.name}: {len(plan.samples):,} samples in {plan.steps:,} steps; {held_out}.")


@contextmanager
def showing_progress(spec: TrainingSpec) -> Iterator[None]:
    """Polls the progress file in the output, which the leading worker can write from any node."""
    steps_before, total = {}, 0
    for plan in spec.plans:
        steps_before[plan.name], total = total, total + plan.steps
    progress, stop, announced = Progress("Training", total, "step"), threading.Event(), set()

    def poll() -> None:
        with suppress(Exception):  # Not yet written, or a store that is slow to answer: it is only a display.
            seen = json.loads(storage.read(storage.join(spec.output, folders.PROGRESS)))
            progress.done, progress.failed = steps_before[seen["adapter"]] + seen["step"], seen["failed"]
            for epoch in seen["epochs"]:
                if (seen["adapter"], epoch["epoch"]) not in announced:
                    announced.add((seen["adapter"], epoch["epoch"]))
                    say(f"{seen['adapter']}, epoch {epoch['epoch']}: {_figures(epoch)}.")

    def keep_polling() -> None:
        while not stop.wait(_POLL_SECONDS):
            poll()

    poll()
    watcher = threading.Thread(target=keep_polling, daemon=True)
    with progress:
        watcher.start()
        try:
            yield
            poll()
        finally:
            stop.set()
            watcher.join()


def summary(outcome: Outcome[folders.TrainingRecord]) -> str:
    output, record = outcome.run, outcome.record
    lines, counts, cards = [], record.counts, []
    for name, folder in folders.adapter_folders(output, record).items():
        if card := folders.finished_card(folder, record.training_id):
            outline, history = record.adapters[name], card["history"]
            took = f"{outline['samples']:,} samples, {outline['steps']:,} steps in {history['seconds']:,.0f} s"
            lines += [f"{name}: {took}; {_figures(history['epochs'][-1])}.", f"  Loss curve: {folder}/{folders.CURVE}"]
            cards.append(card)
    if counts["model_labelled"]:
        lines.append(f"{counts['model_labelled']:,} samples are model-labelled: accuracy on them is agreement.")
    if counts["failed"]:
        lines.append(f"{counts['failed']:,} of {counts['samples']:,} samples were skipped; see {folders.FAILURES}.")
        lines.append(f"First failure: {record.first_failure}")
    if record.status == "stopped":
        lines.append("Stopped early: too many samples failed. Mend the cause, or raise --max-failures, and run again.")
    elif outcome.too_many_failures:
        lines.append(f"More samples failed than --max-failures allows ({outcome.allowed_failures:,}).")
    lines += [f"Warning: {warning}" for warning in record.warnings]
    if record.status == "complete":
        lines.append(f"Use it with: mmsi eval CORPUS {shlex.join(_eval_options(output, record, cards))}")
    return storage.redact("\n".join([*lines, f"Output: {output}"]))


def _figures(epoch: Mapping[str, Any]) -> str:
    def number(loss: float | None) -> str:
        return "unknown" if loss is None else f"{loss:.3f}"

    text = f"loss {number(epoch['loss'])}"
    if validation := epoch["validation"]:
        scores = [
            f", {task} {score['metric']} {score['percent']:.1f}% of {score['samples']:,}"
            for task, score in validation["scores"].items()
        ]
        text += f"; on held-out scenes, loss {number(validation['loss'])}{''.join(scores)}"
    return text


def _eval_options(output: str, record: folders.TrainingRecord, cards: list[folders.Card]) -> list[str]:
    """Those that give the adapter the model and the prompt that it was trained with."""
    profile, reasoning = str(record.profile), record.settings["reasoning"]
    wanted = {f"reasoning.{name}": reasoning[name] for name in ("model", "templates")}
    wanted["allow_random_weights"] = record.settings["allow_random_weights"]
    prompts = {task: prompt for card in cards for task, prompt in card["prompts"].items()}
    for prompt in prompts.values():
        wanted |= prompt["settings"]
    if any(TASKS[task].has_participants for task in prompts):
        wanted["reasoning.prior_weight"] = 0
    usual = loading.flatten(loading.load(profile).model_dump(mode="json"))
    changes = [adapter_cards.assignment(key, value) for key, value in wanted.items() if value != usual[key]]
    options = [("--profile", profile), ("--adapter", output)]
    options += [("--stage", stage) for stage in record.settings.get("stages", ())]
    return list(chain(*options, *(("--set", change) for change in changes)))
