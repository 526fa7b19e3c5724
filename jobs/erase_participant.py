"""Remove a person's voice clips, pictures and embeddings from a run. Their words stay, under a neutral name."""

import argparse
from collections.abc import Sequence

from jobs.cli import run


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi erase", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", metavar="RUN", help="the output of `mmsi label` or `mmsi eval`")
    add("--participant", metavar="NAME", required=True, help="their name in the run, or the one that a review gave")
    add("--scene", metavar="NAME", action="append", default=[], help="needed if several scenes have this name")
    parser.epilog = "It cannot be undone. Exit codes: 0 done, 1 an unexpected error, 2 refused."
    arguments = parser.parse_args(argv)

    from jobs.erasure.erasing import erase  # Imported here, so that --help answers at once.

    print(erase(arguments.run, arguments.participant, arguments.scene))
    return 0


if __name__ == "__main__":
    run(main)
