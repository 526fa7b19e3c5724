"""Compare two runs sample by sample, and exit 1 if the new one is worse. With one prefix, show the runs' trend."""

import argparse
import json
import math
import os
import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from jobs.cli import run
from mmsi import storage
from mmsi.errors import Refusal

REGRESSION = 1


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)

    # Imported here, so that --help answers at once.
    from mmsi.comparison import layout, wording
    from mmsi.run import record

    if arguments.baseline:
        with storage.reaching(arguments.old):
            if record.read(storage.absolute(arguments.old)):  # One run, and no prefix.
                arguments.old, arguments.new = arguments.baseline, arguments.old
    if arguments.new:
        found = _compare(arguments.old, arguments.new, arguments)
        blocks = wording.comparison_blocks(found)
    else:
        found = _trend(arguments)
        blocks = wording.trend_blocks(found)
    if arguments.format == "json":
        text = json.dumps(found, indent=2)
    else:
        text = layout.as_markdown(blocks) if arguments.format == "markdown" else layout.as_text(blocks)
    try:
        print(text, flush=True)
    except BrokenPipeError:  # `| head` must not turn the exit code into that of a regression.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return REGRESSION if found["regression"] else 0


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.new and (arguments.plot or arguments.gate or arguments.baseline):
        parser.error("--plot, --gate and --baseline go with one PREFIX, not with two runs")
    arguments.gate = arguments.gate or bool(arguments.baseline)
    if not arguments.new and not arguments.gate and (arguments.intersect or arguments.max_drop is not None):
        parser.error("--max-drop and --intersect need two runs, or a PREFIX and --gate or --baseline")
    return arguments


def _compare(old: str, new: str, arguments: argparse.Namespace) -> dict[str, Any]:
    from mmsi.comparison.comparison import compare
    from mmsi.comparison.limits import broken_limits
    from mmsi.comparison.runs import read_run
    from mmsi.comparison.trend import DatedRun

    was, now = read_run(old), read_run(new)
    found = compare(was, now, intersect=arguments.intersect, max_drop=arguments.max_drop)
    found["reasons"] += broken_limits(DatedRun(now.location, now.record), *_limits(arguments))
    return found | {"regression": bool(found["reasons"])}


def _trend(arguments: argparse.Namespace) -> dict[str, Any]:
    from mmsi.comparison.limits import broken_limits
    from mmsi.comparison.trend import find_runs, plot, trend_of

    runs = find_runs(arguments.old)
    trend, complete = trend_of(runs), [each for each in runs if each.is_complete]
    earlier = [each.location for each in complete if each is not runs[-1]]
    if arguments.gate and (arguments.baseline or earlier):
        trend["comparison"] = _compare(arguments.baseline or earlier[-1], runs[-1].location, arguments)
        reasons = trend["comparison"]["reasons"]
    else:
        trend["warnings"] += ["There is no earlier complete run yet, so nothing was gated."] * arguments.gate
        # Tonight's run may be under way when the age is checked. A floor must not pass on the night before.
        reasons = broken_limits(complete[-1] if arguments.min_accuracy is None else runs[-1], *_limits(arguments))
    trend |= {"regression": bool(reasons), "reasons": reasons}
    beside_runs = runs[0].location.removesuffix(runs[0].name)
    prefix = storage.absolute(arguments.old)
    default = f"{prefix}/trend.svg" if beside_runs == f"{prefix}/" else f"{prefix.rstrip('-_.')}-trend.svg"
    location, picture = storage.absolute(arguments.plot or default), plot(trend).encode()
    try:
        with storage.reaching(location, "write the plot to"):
            storage.write(location, picture)
        trend["plot"] = storage.redact(location)
    except Refusal as refusal:
        if arguments.plot:
            raise
        # Whoever may only read the runs still gets the table.
        trend["warnings"].append(f"{refusal} Or name another file with --plot.")
    return trend


def _limits(arguments: argparse.Namespace) -> tuple[timedelta | None, float | None]:
    return arguments.max_age, arguments.min_accuracy


def _age(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hd])", text.strip().lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is no age: give hours or days, such as 36h or 2d")
    return timedelta(hours=float(match[1]) * (24 if match[2] == "d" else 1))


def _points(text: str) -> float:
    try:
        points = float(text.removesuffix("%"))
    except ValueError:
        points = math.nan
    if not 0 <= points <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of points from 0 to 100, such as 2.5")
    return points


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmsi compare", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("old", metavar="OLD|PREFIX", help="the earlier run; or, alone, a folder or name prefix of dated runs")
    add("new", metavar="NEW", nargs="?", help="the run to judge")
    add("--max-drop", metavar="POINTS", type=_points, help="also fail if a gated figure falls by more, noise or not")
    add("--min-accuracy", metavar="PERCENT", type=_points, help="also fail if the new run's mean accuracy is lower")
    add("--max-age", metavar="AGE", type=_age, help="also fail if the new run is older, such as 36h or 2d")
    add("--intersect", action="store_true", help="compare the shared samples of runs whose samples differ")
    add("--format", choices=("text", "markdown", "json"), default="text", help="what to print (default text)")
    add = parser.add_argument_group("with a prefix").add_argument
    add("--plot", metavar="FILE", help="where the trend's SVG goes (default: beside the runs)")
    add("--gate", action="store_true", help="also compare the newest run with the complete one before it")
    add("--baseline", metavar="RUN", help="compare it with this fixed run instead")
    parser.epilog = "Exit codes: 0 no regression, 1 a regression or a broken limit, 2 the runs cannot be compared."
    return parser


if __name__ == "__main__":
    run(main)
