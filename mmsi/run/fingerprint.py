"""All that can change a stage's results, in a form that two runs can compare."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from mmsi.reasoning.prompts import prompt_digest, temporal_prompt_digest
from mmsi.run.record import Fingerprints, redacted
from mmsi.settings import Settings
from mmsi.settings.loading import flatten
from mmsi.settings.releases import EARLIER_DEFAULTS
from mmsi.stages import registry
from mmsi.stages.builtin import FOLLOWING, REASONING
from mmsi.tasks import PCR, STI, TASKS, temporal_tasks

# Neither has a pool, and so no declaration. Raise them as `Stage.version` is raised.
DECODE_VERSION = 2
TEMPORAL_VERSION = 1
_VERSION = " code version"


def checkpoints_of(stages: Sequence[str], settings: Settings) -> dict[str, str]:
    """Every model, adapter and file that the stages load, by setting name."""
    found = {key: name for stage in stages for key, name in getattr(settings, stage).checkpoints().items()}
    return found | dict(settings.temporal.checkpoints(settings.reasoning) if REASONING.name in stages else {})


def fingerprints(
    stages: Sequence[str], settings: Settings, revisions: Mapping[str, str], tasks: Sequence[str] = ()
) -> Fingerprints:
    """`revisions` is by setting name. It stands in for the model's name, which proves nothing."""
    values = flatten(settings.model_dump(mode="json"))
    found = {"decode": _section("decode", settings, revisions) | {f"decode{_VERSION}": DECODE_VERSION}}
    for stage in map(registry.get, stages):
        found[stage.name] = _section(stage.name, settings, revisions) | {stage.name + _VERSION: stage.version}
        found[stage.name] |= {key: values[key] for key in stage.depends_on}
    if FOLLOWING.name in found:  # Where every run has it, since stages are compared only if both runs have them.
        found["decode"]["faces.enabled"] = settings.faces.enabled
    if REASONING.name in found:
        found[REASONING.name] |= _prompts(settings, tasks)
    # As if a stage of its own, so that a run without these tasks neither stores it nor is held to it.
    if temporal_tasks(tasks):
        found["temporal"] = _section("temporal", settings, revisions) | _section("timechat", settings, revisions)
        found["temporal"] |= {
            f"temporal{_VERSION}": TEMPORAL_VERSION,
            **{f"{task} prompt": temporal_prompt_digest(settings, [task]) for task in temporal_tasks(tasks)},
        }
    return found


def _prompts(settings: Settings, tasks: Sequence[str]) -> dict[str, Any]:
    # Every run has the paper's two prompts, and any other only if it asks that task.
    others = [task for task in tasks if TASKS[task].has_participants and TASKS[task] not in (STI, PCR)]
    found = {"prompts": prompt_digest(settings, ())} | {f"{t} prompt": prompt_digest(settings, [t]) for t in others}
    return found | ({"--stage": list(settings.stages)} if settings.stages else {})


def _section(name: str, settings: Settings, revisions: Mapping[str, str]) -> dict[str, Any]:
    section = getattr(settings, name)
    dumped = section.model_dump(exclude=set(getattr(section, "OPERATIONAL", ())))
    own = redacted(json.loads(json.dumps(dumped, default=_as_json)))
    # A plug-in's dictionary stays whole, or a key that the user adds would pass for a later release's setting.
    values = {f"{name}.{key}": value for key, value in own.items()} if name in settings.stages else flatten({name: own})
    return values | {key: f"revision {value}" for key, value in revisions.items() if key.startswith(f"{name}.")}


def _as_json(value: object) -> object:
    """A set's order differs from one process to the next."""
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else to_jsonable_python(value)


def differences(stored: Fingerprints, current: Fingerprints) -> list[str]:
    """What the user has changed, in the stages that both have. Going back to older code counts as such a change."""
    return _in_words(change for change in _changes(stored, current) if not _is_upgrade(*change))


def upgrades(stored: Fingerprints, current: Fingerprints) -> list[str]:
    """What a later release has changed: a stage's code, or a bundled prompt."""
    return _in_words(change for change in _changes(stored, current) if _is_upgrade(*change))


def _is_upgrade(key: str, before: Any, after: Any) -> bool:
    # A user's own templates are pinned by the revision of reasoning.templates.
    return before < after if key.endswith(_VERSION) else key == "prompts" or key.endswith(" prompt")


def _changes(stored: Fingerprints, current: Fingerprints) -> Iterator[tuple[str, Any, Any]]:
    unset: dict[str, Any] = {key: earlier[0] for key, earlier in EARLIER_DEFAULTS.items()} | {"--stage": []}
    for stage in (stage for stage in current if stage in stored):
        was, now = stored[stage], current[stage]
        for key in sorted(was.keys() | now.keys()):
            before, after = was.get(key, unset.get(key)), now.get(key, unset.get(key))
            names_a_file = any(str(value).startswith("revision ") for value in (before, after))
            # Any other setting that only one of them knows came with a release, and its default changed nothing.
            if before != after and (names_a_file or key in unset or (key in was and key in now)):
                yield key, before, after


def _in_words(changes: Iterator[tuple[str, Any, Any]]) -> list[str]:
    return list({key: f"{key} was {json.dumps(was)}, now {json.dumps(now)}" for key, was, now in changes}.values())


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:16]
