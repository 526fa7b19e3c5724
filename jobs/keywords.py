"""The keywords of `mmsi.evaluate` and `mmsi.label` as requests, checked as the command line checks its options."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from jobs.evaluation import evaluation
from jobs.labelling import labelling
from jobs.labelling.preparing import LabellingRequest
from jobs.runner.lifecycle import Outcome
from jobs.runner.options import Request
from mmsi.api import Options
from mmsi.errors import Refusal
from mmsi.run.failure_budget import FailureBudget
from mmsi.settings.loading import flatten
from mmsi.tasks import TASKS
from operators.execution.executor import open_executor

_LISTS = ("videos", "transcripts", "tasks", "queries", "stages")


def evaluate(executor: str, options: Options, **own: Any) -> Outcome[Any]:
    request = Request(**_fields(options, own))
    with _callers_state_kept(), open_executor(executor) as opened:
        return evaluation.evaluate(request, opened)


def label(executor: str, options: Options, **own: Any) -> Outcome[Any]:
    request = LabellingRequest(**_fields(options, own))
    if not (request.videos or request.transcripts):
        raise Refusal("videos is empty. Give a file, folder, glob or object-store prefix.")
    if not request.tasks or set(request.tasks) - TASKS.keys():
        raise Refusal(f"tasks={list(request.tasks)}: choose one or more of {', '.join(TASKS)}.")
    for name in ("min_confidence", "target_precision"):
        if not isinstance(share := own[name] or 0, int | float) or not 0 <= share <= 1:
            raise Refusal(f"{name}={share!r} is no share. Write 70% as 0.7.")
    with _callers_state_kept(), open_executor(executor) as opened:
        return labelling.label(request, opened)


@contextmanager
def _callers_state_kept() -> Iterator[None]:
    """Loading a model in this process quietens Transformers, sets variables and draws random numbers."""
    variables, torch, log = dict(os.environ), sys.modules.get("torch"), sys.modules.get("transformers.utils.logging")
    verbosity, bars = (log.get_verbosity(), log.is_progress_bar_enabled()) if log else (logging.WARNING, True)
    try:
        with torch.random.fork_rng(devices=[]) if torch else nullcontext():
            yield
    finally:
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
        if log := sys.modules.get("transformers.utils.logging"):
            log.set_verbosity(verbosity)
            if bars and not log.is_progress_bar_enabled() and "HF_HUB_DISABLE_PROGRESS_BARS" not in variables:
                log.enable_progress_bar()


def _fields(options: Options, own: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: _plain(value) for name, value in {**options, **own}.items() if value is not None}
    given |= {name: [given[name]] for name in _LISTS if isinstance(given.get(name), str)}
    if not isinstance(limit := given.get("limit", 1), int) or limit < 1:
        raise Refusal(f"limit={limit!r} is not a whole number above zero.")
    if "max_failures" in given:
        try:
            given["max_failures"] = FailureBudget.parse(str(given["max_failures"]))
        except ValueError as error:
            raise Refusal(f"max_failures={given['max_failures']!r} is neither a count nor a share, as 0.05.") from error
    adapter = "reasoning.adapters" if isinstance(given.get("adapter"), dict) else "reasoning.adapter"
    shorthands = {"reasoner": "reasoning.backend", "adapter": adapter, "stages": "stages"}
    shorthands["same_people"] = "enrolment.same_people"
    overrides = flatten(given.pop("settings", {}))
    overrides |= flatten({key: value for name, key in shorthands.items() if (value := given.pop(name, None))})
    return given | {"overrides": overrides}


def _plain(value: Any) -> Any:
    """With paths as text."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
