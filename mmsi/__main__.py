"""The `mmsi` command. It starts here, since `jobs` may be a package of the user's."""

import sys
from typing import NoReturn

from mmsi import packages
from mmsi.errors import Refusal


def main() -> NoReturn:
    try:
        packages.require_ours()
    except Refusal as refusal:
        print(f"mmsi: {refusal}", file=sys.stderr)
        sys.exit(2)
    from jobs import cli

    cli.main()


if __name__ == "__main__":
    main()
