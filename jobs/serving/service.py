"""What a server is made of, settled before any replica starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jobs.runner import models, places
from jobs.runner.console import say
from jobs.runner.opening import chosen_settings
from jobs.runner.options import Request
from jobs.serving.access import Token
from jobs.serving.form import SERVED_TASKS
from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.stages import needs
from operators.execution.executor import Executor
from operators.serving.sizes import Size, sizes_of


@dataclass(frozen=True, slots=True)
class Service:
    settings: Settings
    sizes: tuple[Size, ...]
    warnings: tuple[str, ...] = ()
    token: Token | None = None


def prepare(profile: str | None, overrides: Mapping[str, Any], token: Token | None, executor: Executor) -> Service:
    _, asked = chosen_settings(Request(profile=profile, overrides=overrides), None, executor)
    if asked.faces.enabled is True:
        raise Refusal("`mmsi serve` has no faces stage. Leave out faces.enabled, or use `mmsi eval` or `mmsi label`.")
    stages = (*needs.perception_stages(SERVED_TASKS, asked), "reasoning")
    pinned = models.pin(stages, asked, SERVED_TASKS)
    for warning in pinned.warnings:
        say(f"Warning: {warning}")
    plan = executor.plan(stages, pinned.settings, asked.serve.max_requests)
    places.require_shared(executor, pinned.files)
    sizes = sizes_of(plan, pinned.settings, pinned.revisions_by_name)
    say(f"Replicas: {', '.join(map(str, sizes))}.")
    return Service(pinned.settings, tuple(sizes), tuple(pinned.warnings), token)
