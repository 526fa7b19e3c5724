"""Accept, edit or discard a teacher's traces, in a page on this machine."""

import argparse
import os
import sys
import threading
import webbrowser
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress

from jobs.cli import run


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi review", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("traces", metavar="TRACES", help="the --output of `mmsi traces`")
    add("--port", metavar="N", type=int, default=0, help="the port on 127.0.0.1; by default, a free one")
    add("--corpus", metavar="URI", help="where the traces' corpus is, if it has moved")
    arguments = parser.parse_args(argv)

    # Imported here, so that --help answers at once.
    from jobs.traces.reviewing import ReviewSession
    from jobs.traces.server import ReviewServer

    session = ReviewSession(arguments.traces, arguments.corpus)
    with closing(session), suppress(KeyboardInterrupt):
        server = ReviewServer(session, arguments.port)
        print(f"Review at {server.url} (Ctrl-C ends it; each decision is saved at once)", flush=True)
        if _has_desktop():
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run([server.socket])
    decisions = Counter(row["decision"] or "undecided" for row in session.listing())
    print(", ".join(f"{decisions[name]:,} {name}" for name in ("accepted", "edited", "discarded", "undecided")) + ".")
    return 0


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    graphical = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    return graphical and sys.stdout.isatty()


if __name__ == "__main__":
    run(main)
