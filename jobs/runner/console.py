"""What the user sees while a job runs. It goes to stderr; only the summary goes to stdout."""

import sys
import threading
import time

from tqdm import tqdm

from mmsi import storage

_LOG_EVERY_SECONDS = 20
_FORMAT = "{desc}: {n_fmt}/{total_fmt} {unit}s |{bar:20}| {elapsed} spent, {remaining} left, {rate_fmt}{postfix}"


def say(message: str) -> None:
    tqdm.write(storage.redact(message), file=sys.stderr)


class Progress:
    """A bar in a terminal, and a line now and then in a log. Its clock runs while models load and batches run."""

    def __init__(self, title: str, total: int, unit: str = "sample") -> None:
        self._title, self.total, self._unit = title, total, unit
        self._began = time.monotonic()
        self._stop = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._in_terminal = sys.stderr.isatty()
        self.done = self.failed = 0

    def __enter__(self) -> "Progress":
        self._show()
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._ticker.join()
        self._show()
        if self._in_terminal:
            print(file=sys.stderr)

    def _tick(self) -> None:
        while not self._stop.wait(1 if self._in_terminal else _LOG_EVERY_SECONDS):
            self._show()

    def _show(self) -> None:
        note = "" if self.done else "loading models and running the first batch"
        line = tqdm.format_meter(
            self.done,
            self.total,
            time.monotonic() - self._began,
            prefix=self._title,
            ascii=True,
            unit=self._unit,
            bar_format=_FORMAT,
            postfix=f"{self.failed} failed" if self.failed else note,
        )
        print(f"\r{line}\x1b[K" if self._in_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
