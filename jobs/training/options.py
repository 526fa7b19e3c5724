"""The options that say what is trained on. `mmsi train` and the export of a training set share them."""

import argparse
import os
from dataclasses import dataclass, replace

from jobs.runner import options
from jobs.runner.options import Request
from mmsi.errors import Refusal


@dataclass(frozen=True, slots=True)
class TrainingRequest(Request):
    """Its `cues` may also be TRACE_CUES."""

    traces: str | None = None
    reviewed_only: bool = False


TRACE_CUES = "those of the traces"


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--traces", metavar="URI", help="train on the traces of `mmsi traces`, and not on answers alone")
    add("--reviewed-only", action="store_true", help="only the traces that were accepted or edited in `mmsi review`")
    parser.set_defaults(cues=None)


def add_export_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", metavar="NAME|FILE", default=os.environ.get("MMSI_PROFILE") or None, help="as for `mmsi train`")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="one setting, such as reasoning.depth=2-step")
    add("--references", metavar="FILE", help="a references table to use in place of the corpus's own")
    add("--split", metavar="NAME", help="the samples of this split (default: train)")
    add("--limit", metavar="N", type=int, help="only the first N samples")
    add("--cues", metavar="tools|gold|RUN", help="perceive them, or take the labels' or a run's")
    add("--stage", metavar="NAME", action="append", default=[], help="as for `mmsi train`")
    options.add_executor_option(parser)
    add_trace_options(parser)
    parser.set_defaults(reasoner=None, adapter=[])


def training_request_from(arguments: argparse.Namespace) -> TrainingRequest:
    if arguments.reviewed_only and not arguments.traces:
        raise Refusal("--reviewed-only chooses among traces. Name them with --traces.")
    if arguments.limit is not None and arguments.limit < 1:
        raise Refusal("--limit takes a whole number above zero.")
    cues = arguments.cues or (TRACE_CUES if arguments.traces else "tools")
    return replace(options.request_from(arguments, TrainingRequest), cues=cues)
