"""Turn a public benchmark's own files into a corpus."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from jobs.cli import run
from mmsi import storage
from mmsi.importers import FORMATS


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="mmsi import", description=__doc__, allow_abbrev=False)
    parser.epilog = "`mmsi import FORMAT --help` lists a format's options. Exit codes: 0 done, 2 refused."
    formats = parser.add_subparsers(metavar="FORMAT", required=True)
    for name, (module, purpose) in FORMATS.items():
        own = formats.add_parser(name, help=purpose, description=f"Import {purpose}.", allow_abbrev=False)
        own.add_argument("source", metavar="SOURCE", help="the benchmark's annotations, as downloaded")
        own.add_argument("--output", metavar="CORPUS", required=True, help="a folder or URI; nothing in it is replaced")
        own.add_argument("--videos", metavar="DIR", help="the recordings, which stay where they are")
        if name in argv[:1]:
            importer = importlib.import_module(module)
            if hasattr(importer, "add_options"):
                importer.add_options(own)
            own.set_defaults(convert=importer.convert)
    arguments = parser.parse_args(argv)

    # Imported here, so that --help answers at once.
    from jobs.runner import places
    from jobs.runner.console import say
    from mmsi.importers.imported import require_free, store
    from operators.decode.recording import open_recording

    arguments.output = places.chosen_output(arguments.output)
    require_free(arguments.output)
    imported = arguments.convert(arguments, open_recording)
    store(arguments.output, imported)
    for note in imported.notes:
        say(f"Note: {note}")
    print(storage.redact("\n".join([*imported.summary(), f"Output: {arguments.output}"])))
    return 0


if __name__ == "__main__":
    run(main)
