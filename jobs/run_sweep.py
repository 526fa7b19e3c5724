"""Run a corpus under several settings as one resumable job, and write a table and a plot of the results."""

import argparse
from collections.abc import Sequence

from jobs.cli import TOO_MANY_FAILURES, run
from jobs.runner import options
from mmsi import storage
from mmsi.sweep import PRESETS


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi sweep", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--preset", "--grid", metavar="NAME|FILE", required=True, help=f"{', '.join(PRESETS)}, or a YAML grid")
    add("--seed", metavar="N", type=_seed, default=0, help="of the noise and the masks (default 0)")
    options.add_evaluation_options(parser)
    parser.epilog = f"In --adapter and --set, {{cell}} stands for each cell's name. {parser.epilog}"
    arguments = parser.parse_args(argv)

    # Imported here, so that --help answers at once.
    from jobs.sweep.sweeping import sweep
    from mmsi.sweep.grid import load_grid
    from operators.execution.executor import open_executor

    grid = load_grid(arguments.preset, arguments.seed)
    with open_executor(arguments.executor) as executor:
        swept = sweep(grid, options.request_from(arguments, options.Request), executor)
    print(storage.redact(f"{swept.table.markdown()}\nOutput: {swept.output}"))
    return TOO_MANY_FAILURES if swept.too_many_failures else 0


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from zero up")
    return int(text)


if __name__ == "__main__":
    run(main)
