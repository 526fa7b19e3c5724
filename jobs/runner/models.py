"""Pinning the models that a run will load, before any of them loads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from mmsi import checkpoints, storage
from mmsi.errors import Refusal
from mmsi.reasoning import notices
from mmsi.run.fingerprint import checkpoints_of
from mmsi.settings import Settings, loading
from mmsi.stages import registry
from mmsi.tasks import TASKS
from mmsi.training import adapter_cards


@dataclass(frozen=True, slots=True)
class Models:
    settings: Settings  # With absolute paths: an actor has another working directory.
    names: dict[str, str]  # By setting.
    revisions: dict[str, str]  # By setting.
    warnings: list[str]
    model_type: str | None = None  # Of the reasoning model, from its config.json.

    @property
    def revisions_by_name(self) -> dict[str, str]:
        return {self.names[key]: revision for key, revision in self.revisions.items()}

    @property
    def files(self) -> dict[str, str]:
        return {name: key for key, name in self.names.items() if not checkpoints.on_hub(name)}


def pin(stages: Sequence[str], settings: Settings, tasks: Sequence[str]) -> Models:
    if "reasoning.model" in checkpoints_of(stages, settings):
        settings = adapter_cards.with_task_adapters(settings)
    typed = checkpoints_of(stages, settings)
    revisions, problems = {}, []
    for key, name in typed.items():
        try:
            revisions[key] = checkpoints.revision(name, key)
        except Refusal as refusal:
            problems.append(str(refusal))
        except Exception as error:  # Each store's library has errors of its own.
            problems.append(str(checkpoints.unloadable(name, key, f"{type(error).__name__}: {error}")))
    if problems:
        raise Refusal("\n".join(problems))

    paths = {key: storage.absolute(name) for key, name in typed.items() if not checkpoints.on_hub(name)}
    settings, names = loading.changed(settings, paths), typed | paths
    model_type = _model_type(names, revisions)
    warnings = notices.warnings(settings, tasks, model_type)
    if "reasoning.model" in names:
        warnings += adapter_cards.warnings(settings, tasks, revisions)
    if random := [key for key, name in paths.items() if checkpoints.has_random_weights(name)]:
        if not settings.allow_random_weights:
            raise Refusal(
                f"{', '.join(random)}: the checkpoint is marked as holding random weights, so its results would mean "
                "nothing. Use trained weights, or pass --set allow_random_weights=true."
            )
        warnings.append(f"Random weights in {', '.join(random)}: these results mean nothing.")
    return Models(settings, names, revisions, warnings, model_type)


def check_plugins(settings: Settings, tasks: Sequence[str]) -> None:
    if not settings.stages:
        return
    from mmsi.run import plugin_tables  # Importing pyarrow would slow every refusal.

    if not any(TASKS[task].has_participants for task in tasks):
        raise Refusal(f"--stage {settings.stages[0]} gives cues to the tasks that ask who, and none was selected.")
    for cue in registry.plugin_cues(settings):
        plugin_tables.schema_of(cue)


def _model_type(names: dict[str, str], revisions: dict[str, str]) -> str | None:
    key = "reasoning.model"
    if key not in names:
        return None
    on_hub = checkpoints.on_hub(names[key])
    folder = str(checkpoints.fetch(names[key], key, revisions[key], ["config.json"])) if on_hub else names[key]
    try:
        return json.loads(storage.read(storage.join(folder, "config.json"))).get("model_type")
    except (OSError, ValueError) as error:
        raise checkpoints.unloadable(names[key], key, "it has no readable config.json") from error
