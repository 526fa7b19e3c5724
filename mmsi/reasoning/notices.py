"""Warnings about reasoner settings that are likely to give poor answers."""

from collections.abc import Collection, Iterable

from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.tasks import TASKS


def warnings(settings: Settings, task_names: Collection[str], model_type: str | None) -> list[str]:
    """`model_type` is that of the checkpoint's config.json, where it is known."""
    reasoning, portable = settings.reasoning, ReasoningSettings()
    tuned = bool(reasoning.adapter or reasoning.adapters)
    if reasoning.backend == "turn-taking":
        return ["The turn-taking reasoner runs no model, so the adapter is not used."] if tuned else []
    found = []
    if untuned := untuned_qwen_tasks(settings, task_names, model_type):
        found.append(
            f"Qwen2.5-Omni has no adapter for {' and '.join(untuned)}. Untuned, it is near chance on this task "
            "(16% in the paper, against 43% tuned). Give one with `--adapter URI` or `--adapter TASK=URI`."
        )
    elif tuned and (untuned := [task for task in sorted(task_names) if not reasoning.adapter_for(task)]):
        found.append(f"There is no adapter for {' and '.join(untuned)}, so the untuned model answers there.")
    pooled = reasoning.answer_by == "scoring" and reasoning.prior_weight == portable.prior_weight
    asks_who = not task_names or any(TASKS[task].has_participants for task in task_names)
    if asks_who and pooled and (tuned or reasoning.model != portable.model):
        found.append(
            f"The turn-taking prior counts {reasoning.prior_weight:g} times as much as the model, which suits a small "
            "untuned one. To let this model decide, lower it with `--set reasoning.prior_weight=...`; 0 turns it off."
        )
    return found


def untuned_qwen_tasks(settings: Settings, task_names: Iterable[str], model_type: str | None) -> list[str]:
    """The tasks about people that Qwen2.5-Omni would answer without an adapter."""
    reasoning = settings.reasoning
    is_qwen = model_type.startswith("qwen2_5_omni") if model_type else "qwen2.5-omni" in reasoning.model.lower()
    if not is_qwen or reasoning.backend == "turn-taking":
        return []
    return sorted({task for task in task_names if TASKS[task].has_participants and not reasoning.adapter_for(task)})
