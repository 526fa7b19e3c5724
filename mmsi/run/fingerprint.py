"""All that can change a stage's results, in a form that two runs can compare."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from mmsi import storage
from mmsi.reasoning.prompts import prompt_digest, temporal_prompt_digest
from mmsi.settings import Settings
from mmsi.settings.loading import flatten
from mmsi.tasks import PCR, STI, TASKS, temporal_tasks

Fingerprints = dict[str, dict[str, Any]]
"""By stage, then by what it depends on."""

CODE_VERSIONS = {"decode": 1, "asr": 1, "speaker": 1, "people": 1, "reasoning": 1, "temporal": 1}
"""Raise a stage's number with any change of code that changes its results."""


def checkpoints_of(stages: Sequence[str], settings: Settings) -> dict[str, str]:
    """Every model, adapter and file that the stages load, by setting name."""
    found = {key: name for stage in stages for key, name in getattr(settings, stage).checkpoints().items()}
    return found | dict(settings.temporal.checkpoints(settings.reasoning) if "reasoning" in stages else {})


def fingerprints(
    stages: Sequence[str], settings: Settings, revisions: Mapping[str, str], tasks: Sequence[str] = ()
) -> Fingerprints:
    """`revisions` is by setting name. It stands in for the model's name, which proves nothing."""
    found: Fingerprints = {}
    for stage in ("decode", *stages):
        values = _section(stage, settings, revisions) | {f"{stage} code version": CODE_VERSIONS[stage]}
        if stage == "reasoning":
            # Every run has the paper's two prompts, and any other only if it asks that task.
            others = [task for task in tasks if TASKS[task].has_participants and TASKS[task] not in (STI, PCR)]
            values["prompts"] = prompt_digest(settings, ())
            values |= {f"{task} prompt": prompt_digest(settings, [task]) for task in others}
        elif stage != "decode":
            values |= {"attribution": settings.attribution, "enrolment.people": settings.enrolment.people}
        found[stage] = values
    # As if a stage of its own, so that a run without these tasks neither stores it nor is held to it.
    if temporal_tasks(tasks):
        found["temporal"] = _section("temporal", settings, revisions) | _section("timechat", settings, revisions)
        found["temporal"] |= {
            "temporal code version": CODE_VERSIONS["temporal"],
            **{f"{task} prompt": temporal_prompt_digest(settings, [task]) for task in temporal_tasks(tasks)},
        }
    return found


def _section(name: str, settings: Settings, revisions: Mapping[str, str]) -> dict[str, Any]:
    section = getattr(settings, name)
    values = flatten({name: section.model_dump(mode="json", exclude=set(getattr(section, "OPERATIONAL", ())))})
    values = {key: storage.redact(value) if isinstance(value, str) else value for key, value in values.items()}
    return values | {key: f"revision {value}" for key, value in revisions.items() if key.startswith(f"{name}.")}


def differences(stored: Fingerprints, current: Fingerprints) -> list[str]:
    """What changed in the stages that both have. A setting that only one knows came with a release, at its default."""
    found: dict[str, str] = {}
    for stage in (stage for stage in current if stage in stored):
        was, now = stored[stage], current[stage]
        for key in sorted(was.keys() | now.keys()):
            before, after = was.get(key), now.get(key)
            names_a_file = any(str(value).startswith("revision ") for value in (before, after))
            if before != after and (names_a_file or (key in was and key in now)):
                found[key] = f"{key} was {json.dumps(before)}, now {json.dumps(after)}"
    return list(found.values())


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:16]
