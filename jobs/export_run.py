"""Write a run, a corpus or an adapter in a format that other tools read."""

import argparse
import datetime
import importlib
from collections.abc import Sequence

from jobs.cli import run
from jobs.exports import ALIASES, FORMATS
from mmsi import storage


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    name = _format_in(argv)
    exporter = importlib.import_module(FORMATS[name][0]) if name in FORMATS else None
    if exporter:
        exporter.add_options(parser)
    arguments = parser.parse_args(argv)
    assert exporter is not None  # The parser has refused any other name.

    arguments.source = storage.absolute(arguments.source)
    if arguments.output:
        arguments.output = storage.absolute(arguments.output.replace("{date}", datetime.date.today().isoformat()))
    else:
        arguments.output = storage.join(_folder_of(arguments.source), "exports", name)
    for location in exporter.export(arguments):
        print(storage.redact(location))
    return 0


def _folder_of(source: str) -> str:
    """A corpus may be named by its samples table."""
    from mmsi.corpus import files, tables  # Imported here, so that --help answers at once.

    return files.parent(source) if tables.suffix(source) in tables.SUFFIXES else source


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<14} {purpose}" for name, (_, purpose) in FORMATS.items())
    parser = argparse.ArgumentParser(
        prog="mmsi export",
        description=__doc__,
        epilog=f"formats:\n{listing}\n\n`--format NAME --help` adds that format's options. The files written are "
        "printed.\nExit codes: 0 done, 1 an unexpected error or some files could not be made, 2 refused.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="RUN", help="a run's folder or URI; for a training set, a corpus; for vllm, an adapter")
    add("--format", metavar="NAME", required=True, type=_canonical, choices=FORMATS, help="one of those below")
    add("--output", metavar="URI", help="where the files go (default RUN/exports/NAME); {date} becomes today's date")
    return parser


def _format_in(argv: Sequence[str] | None) -> str:
    """Read first, since each format brings options of its own."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--format", nargs="?", type=_canonical)
    return early.parse_known_args(argv)[0].format or ""


def _canonical(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())


if __name__ == "__main__":
    run(main)
