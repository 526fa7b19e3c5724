"""Check and correct a labelling run's labels, or a teacher's traces, in a page on this machine."""

import argparse
import gc
import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import closing, suppress

from jobs.cli import run
from mmsi.errors import Stopped


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi review", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("traces", metavar="RUN", help="the --output of `mmsi label` or `mmsi traces`")
    add(
        "--port",
        metavar="N",
        type=int,
        default=0,
        help="the port on 127.0.0.1; by default, the same free one for a run each time",
    )
    add("--corpus", metavar="URI", help="where the traces' corpus is, if it has moved")
    arguments = parser.parse_args(argv)

    gc.set_threshold(100_000)  # A large run opens as objects that all stay, and collecting them only costs time.
    # Imported here, so that --help answers at once.
    from jobs.labelling.reviewing import LabelSession
    from jobs.traces.reviewing import ReviewSession
    from jobs.traces.server import ReviewServer
    from mmsi import storage
    from mmsi.run import record

    with storage.reaching(location := storage.absolute(arguments.traces)):
        is_labelling = isinstance(record.read(location), record.LabellingRecord)
    if is_labelling and arguments.corpus:
        parser.error("--corpus is for traces. If a labelling run's recordings have moved, run `mmsi label` on them")
    session = LabelSession(location) if is_labelling else ReviewSession(location, arguments.corpus)
    with closing(session), suppress(KeyboardInterrupt):
        server = ReviewServer(session, arguments.port)
        print(f"Review at {server.url} (Ctrl-C ends it; each decision is saved at once)", flush=True)
        if _has_desktop():
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run([server.socket])
    names = ("accepted", "changed", "rejected") if is_labelling else ("accepted", "edited", "discarded", "undecided")
    decisions = session.tally()
    print(", ".join(f"{decisions[name]:,} {name}" for name in names) + ".")
    if isinstance(session, LabelSession) and session.corpus_problem:
        raise Stopped(session.corpus_problem)
    return 0


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    graphical = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    return graphical and sys.stdout.isatty()


if __name__ == "__main__":
    run(main)
