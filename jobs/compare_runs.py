"""Compare two runs sample by sample, and exit 1 if the new one is worse. With one prefix, show the runs' trend."""

import argparse
import json
import math
import os
import sys
from collections.abc import Sequence
from typing import Any

from jobs.cli import run
from mmsi import storage
from mmsi.errors import Refusal

REGRESSION = 1


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.new and (arguments.plot or arguments.gate):
        parser.error("--plot and --gate go with one PREFIX, not with two runs")
    if not arguments.new and not arguments.gate and (arguments.intersect or arguments.max_drop is not None):
        parser.error("--max-drop and --intersect need two runs, or a PREFIX and --gate")

    # Imported here, so that --help answers at once.
    from mmsi.comparison import layout, wording

    if arguments.new:
        found = comparison = _compare(arguments.old, arguments.new, arguments)
        blocks = wording.comparison_blocks(comparison)
    else:
        found = _trend(arguments)
        comparison, blocks = found["comparison"], wording.trend_blocks(found)
    if arguments.format == "json":
        text = json.dumps(found, indent=2)
    else:
        text = layout.as_markdown(blocks) if arguments.format == "markdown" else layout.as_text(blocks)
    try:
        print(text, flush=True)
    except BrokenPipeError:  # `| head` must not turn the exit code into that of a regression.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return REGRESSION if comparison and comparison["regression"] else 0


def _compare(old: str, new: str, arguments: argparse.Namespace) -> dict[str, Any]:
    from mmsi.comparison.comparison import compare
    from mmsi.comparison.runs import read_run

    return compare(read_run(old), read_run(new), intersect=arguments.intersect, max_drop=arguments.max_drop)


def _trend(arguments: argparse.Namespace) -> dict[str, Any]:
    from mmsi.comparison.trend import find_runs, plot, trend_of

    runs = find_runs(arguments.old)
    trend = trend_of(runs)
    if arguments.gate:
        if earlier := [each for each in runs[:-1] if each.is_complete]:
            trend["comparison"] = _compare(earlier[-1].location, runs[-1].location, arguments)
        else:
            trend["warnings"].append("There is no earlier complete run yet, so nothing was gated.")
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
    add("--intersect", action="store_true", help="compare the shared samples of runs whose samples differ")
    add("--format", choices=("text", "markdown", "json"), default="text", help="what to print (default text)")
    add = parser.add_argument_group("with a prefix").add_argument
    add("--plot", metavar="FILE", help="where the trend's SVG goes (default: beside the runs)")
    add("--gate", action="store_true", help="also compare the newest run with the complete one before it")
    parser.epilog = "Exit codes: 0 no regression, 1 a regression, 2 the runs cannot be compared."
    return parser


if __name__ == "__main__":
    run(main)
