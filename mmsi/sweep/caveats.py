"""What a reader must know to take a sweep's table for what it is."""

from collections.abc import Sequence

from mmsi.settings import Settings
from mmsi.tasks import TASKS

ABLATION = "inference-time ablation"
_PAPER = "The paper tuned an adapter for each of its input and reasoning settings."


def adapter_label(cells: Sequence[Settings], tasks: Sequence[str]) -> tuple[str, str]:
    """A short label, and its reason."""
    adapters = [
        [None if cell.reasoning.backend == "turn-taking" else cell.reasoning.adapter_for(task) for cell in cells]
        for task in tasks
    ]
    if not any(map(any, adapters)):
        return ABLATION, f"No cell has an adapter. {_PAPER}"
    if all(len(set(of_task)) == 1 for of_task in adapters):
        return ABLATION, f"All cells have the same adapters. {_PAPER}"
    if any(len(set(of_task)) < len(cells) for of_task in adapters):
        return f"partly an {ABLATION}", f"Some cells share an adapter, or lack one. {_PAPER}"
    return "adapters differ by cell", "No two cells share an adapter."


def reasoner_caveats(cells: Sequence[Settings], tasks: Sequence[str]) -> list[str]:
    reasoners = [cell.reasoning for cell in cells]
    if all(reasoner == reasoners[0] for reasoner in reasoners) or not any(
        TASKS[task].has_participants for task in tasks
    ):
        return []
    if all(reasoner.backend == "turn-taking" for reasoner in reasoners):
        return ["The turn-taking reasoner reads the transcript alone, so a model's settings change no answer."]
    if all(reasoner.backend != "turn-taking" and reasoner.uses_prior for reasoner in reasoners):
        return ["Answers mix the model with the turn-taking prior. `--set reasoning.prior_weight=0` leaves it out."]
    return []
