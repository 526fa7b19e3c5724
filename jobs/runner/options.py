"""The options that commands share, and the request that they add up to."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from mmsi.run.failure_budget import FailureBudget
from mmsi.tasks import TASKS

TRACKERS = ("mlflow",)
_DEFAULT_BUDGET = FailureBudget(0.05, is_share=True)


@dataclass(frozen=True, slots=True)
class Request:
    corpus: str | None = None
    output: str | None = None
    profile: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    references: str | None = None
    split: str | None = None
    limit: int | None = None
    cues: str = "tools"
    max_failures: FailureBudget = _DEFAULT_BUDGET
    retry_failed: bool = False
    overwrite: bool = False
    track: str | None = None


T = TypeVar("T", bound=Request)


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", metavar="NAME|FILE", default=variable("PROFILE"), help="paper, portable or a YAML file")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="one setting, such as asr.model=...")
    add("--reasoner", metavar="NAME", help="model (the default), openai, turn-taking, captions or videochat-text")
    add("--adapter", metavar="[TASK=]URI", action="append", default=[], help="a LoRA adapter, for all tasks or one")
    add("--stage", metavar="NAME", action="append", default=[], help="add a stage that an installed plug-in declares")


def add_executor_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--executor",
        metavar="ray|local",
        default=variable("EXECUTOR") or "ray",
        help="run on Ray (the default), or in this one process",
    )


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", nargs="?", metavar="CORPUS", default=variable("CORPUS"), help="a folder or URI; none runs the demo")
    add("--output", metavar="URI", default=variable("OUTPUT"), help="where the run goes; {date} becomes today's date")
    add_settings_options(parser)
    add("--references", metavar="FILE", help="a references table to use in place of the corpus's own")
    add("--split", metavar="NAME", help="only the samples of this split")
    add("--limit", metavar="N", type=positive, help="only the first N samples")
    add("--cues", metavar="tools|gold|RUN", default="tools", help="perceive them, or take the labels' or a run's")
    add_resume_options(parser)
    add_executor_option(parser)
    parser.epilog = (
        "MMSI_CORPUS, MMSI_OUTPUT, MMSI_PROFILE and MMSI_EXECUTOR stand in for the options. "
        "The same command resumes a run. "
        "Exit codes: 0 done, 1 an unexpected error, 2 refused before any work, 3 too many failed samples."
    )


def add_resume_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-failures", metavar="N|P%", type=_budget, default=_DEFAULT_BUDGET, help="exit 3 past this (default 5%%)")
    add("--retry-failed", action="store_true", help="try the stored failures again")
    add("--overwrite", action="store_true", help="discard the results in the output, and start again")
    add("--track", choices=TRACKERS, help="log the finished run to the server in MLFLOW_TRACKING_URI")


def overrides_from(arguments: argparse.Namespace) -> dict[str, Any]:
    from mmsi.settings.loading import parse_assignments

    overrides = parse_assignments(arguments.set)
    if arguments.reasoner:
        overrides["reasoning.backend"] = arguments.reasoner
    if arguments.stage:
        overrides["stages"] = arguments.stage
    for adapter in arguments.adapter:
        task, equals, location = adapter.partition("=")
        if equals and task in TASKS:
            overrides[f"reasoning.adapters.{task}"] = location
        else:
            overrides["reasoning.adapter"] = adapter
    return overrides


def request_from(arguments: argparse.Namespace, kind: type[T]) -> T:
    """An option that was left out has the request's default."""
    given = {each.name: getattr(arguments, each.name, None) for each in fields(kind)}
    given["overrides"] = overrides_from(arguments)
    return kind(**{name: value for name, value in given.items() if value is not None})


def variable(name: str) -> str | None:
    return os.environ.get(f"MMSI_{name}") or None


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _budget(text: str) -> FailureBudget:
    try:
        return FailureBudget.parse(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a count (12) nor a share (5% or 0.05)") from None
