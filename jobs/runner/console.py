"""What the user sees while a job runs. It goes to stderr; only the summary goes to stdout."""

import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from tqdm import tqdm

from mmsi import storage
from operators.execution.activity import WAITING, WORKING

_LOOK_SECONDS = 1
_LOG_EVERY_SECONDS = 20
_LOG_NEWS_SECONDS = 3  # Until the first result, a change of status is worth a line sooner.
_NUMBER = re.compile(r"[\d,.]+")
_FORMAT = "{desc}: {n_fmt}/{total_fmt} {unit}s |{bar:20}| {elapsed} spent, {remaining} left, {rate_fmt}{postfix}"
_NARROW_FORMAT = "{desc}: {n_fmt}/{total_fmt}, {elapsed} spent, {remaining} left{postfix}"


def say(message: str) -> None:
    tqdm.write(storage.redact(message), file=sys.stderr)


class Progress:
    """A bar in a terminal, and a line now and then in a log. Its clock runs while models load and batches run."""

    def __init__(self, title: str, total: int, unit: str = "sample", status: Callable[[], str] = str) -> None:
        self._title, self.total, self._unit, self._status = title, total, unit, status
        self._began = self._working_since = self._shown_at = self._told_at = time.monotonic()
        self._shown = ""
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
        while not self._stop.wait(_LOOK_SECONDS):
            now, status = time.monotonic(), self._status()
            if not self.done and status and not status.startswith(WORKING):
                self._working_since = now  # Loading and waiting say nothing of the time left.
            is_news = not self.done and _NUMBER.sub("", status) != _NUMBER.sub("", self._shown)
            if self._in_terminal or now - self._shown_at >= (_LOG_NEWS_SECONDS if is_news else _LOG_EVERY_SECONDS):
                self._show()

    def _show(self) -> None:
        self._shown_at, self._shown = now, status = time.monotonic(), self._status()
        notes = (f"{self.failed} failed" if self.failed else "", status or ("" if self.done else "starting"))
        meter = partial(
            tqdm.format_meter,
            self.done,
            self.total,
            now - self._began,
            rate=self.done / max(now - self._working_since, 1e-3) or None,
            prefix=self._title,
            ascii=True,
            unit=self._unit,
            postfix=", ".join(filter(None, notes)),
        )
        line = meter(bar_format=_FORMAT)
        if self._in_terminal and len(line) > (width := shutil.get_terminal_size().columns - 1):
            line = meter(bar_format=_NARROW_FORMAT)[:width]  # A line that wraps could not be drawn over.
            if WAITING in status and now - self._told_at > _LOG_EVERY_SECONDS:
                self._told_at = now
                print(f"\r{self._title}: {status}\x1b[K", file=sys.stderr)
        print(f"\r{line}\x1b[K" if self._in_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
