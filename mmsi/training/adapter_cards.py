"""An adapter's training metadata, and how `--adapter` uses it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from mmsi import checkpoints, storage
from mmsi.errors import Refusal
from mmsi.reasoning.prompts import prompt_digest, temporal_prompt_digest
from mmsi.settings import Settings, loading
from mmsi.tasks import TASKS
from mmsi.training import folders

_PARTICIPANT_PROMPT_SETTINGS: tuple[str, ...] = (
    *("prompt", "depth", "nobody", "reference_audio", "reference_images", "verbal_cues", "nonverbal_cues"),
    *("fps", "max_frames", "frame_size"),
)
_TEMPORAL_PROMPT_SETTINGS = ("frames", "frame_size", "transcript", "sound")


def prompt_of(task: str, settings: Settings) -> dict[str, Any]:
    """The version of a task's templates, and the settings that shape its prompt."""
    if TASKS[task].has_participants:
        version, section, names = prompt_digest(settings, [task]), "reasoning", _PARTICIPANT_PROMPT_SETTINGS
    else:
        version, section, names = temporal_prompt_digest(settings, [task]), "temporal", _TEMPORAL_PROMPT_SETTINGS
    values = getattr(settings, section)
    return {"version": version, "settings": {f"{section}.{name}": getattr(values, name) for name in names}}


def with_task_adapters(settings: Settings) -> Settings:
    """Expands a multi-task training's output folder into one adapter setting per task."""
    reasoning, changes = settings.reasoning, {}
    if reasoning.adapter and (by_task := _adapters_in(reasoning.adapter)):
        own = {f"reasoning.adapters.{task}": each for task, each in by_task.items() if task not in reasoning.adapters}
        changes = {"reasoning.adapter": None, **own}
    for task, location in reasoning.adapters.items():
        if by_task := _adapters_in(location):
            if task not in by_task:
                raise Refusal(f"{location} holds adapters for {' and '.join(by_task)}, but none for {task}.")
            changes[f"reasoning.adapters.{task}"] = by_task[task]
    return loading.changed(settings, changes) if changes else settings


def warnings(settings: Settings, tasks: Sequence[str], revisions: Mapping[str, str]) -> list[str]:
    """Where this run differs from its adapters' training. `revisions` is by setting."""
    reasoning, found = settings.reasoning, []
    for task in tasks:
        adapter, setting = reasoning.adapter_for(task), reasoning.adapter_setting(task)
        if adapter and (card := _card(adapter, setting, revisions[setting])):
            differences = _differences(card, task, settings, revisions["reasoning.model"])
            found += [f"The adapter {storage.redact(adapter)} was trained {each}" for each in differences]
    return list(dict.fromkeys(found))


def assignment(key: str, value: object) -> str:
    """In the syntax of `--set`."""
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def _differences(card: folders.Card, task: str, settings: Settings, revision: str) -> list[str]:
    found, base = [], card["base_model"]
    if base["revision"] != revision:
        found.append(
            f"on {base['name']} (revision {base['revision'][:12]}), and this run loads other files. Unless they hold "
            "the same weights, choose that model with `--set reasoning.model=...`."
        )
    if task not in card["prompts"]:
        return [*found, f"for {' and '.join(card['prompts'])}, and not for {task}."]
    was, now = card["prompts"][task], prompt_of(task, settings)
    changed = {key: value for key, value in was["settings"].items() if now["settings"].get(key, value) != value}
    if was["version"] != now["version"]:
        templates = card["settings"]["reasoning"]["templates"]
        if templates == settings.reasoning.templates:
            found.append(f"with another prompt: the templates have changed since (version {was['version']}).")
        else:
            changed["reasoning.templates"] = templates
    if (stages := card["settings"].get("stages", [])) != list(settings.stages) and TASKS[task].has_participants:
        changed["stages"] = stages
    if changed:
        options = " ".join(f"--set {assignment(key, value)}" for key, value in changed.items())
        found.append(f"with another prompt, and works best with its own: {options}")
    return found


def _adapters_in(location: str) -> dict[str, str]:
    """By task. Empty for anything but a training's output with several adapters."""
    if checkpoints.on_hub(location):
        return {}
    output = storage.absolute(location)
    record = folders.read_record(output)
    if record is None:
        return {}
    if record.status != "complete":
        raise Refusal(f"the training in {output} has not finished. Run its command again, and it will continue.")
    places = folders.adapter_folders(output, record)
    by_task = {task: places[name] for name, each in record.adapters.items() for task in each["tasks"]}
    return by_task if len(places) > 1 else {}


def _card(adapter: str, setting: str, revision: str) -> folders.Card | None:
    if checkpoints.on_hub(adapter):
        adapter = str(checkpoints.fetch(adapter, setting, revision, ["adapter_config.json", folders.CARD]))
    return folders.read_card(adapter)
