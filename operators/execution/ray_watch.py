"""Watching a stream from the driver: what it waits for, when to give up, and the figures for Prometheus."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.util.metrics import Counter, Gauge

from mmsi.errors import Stopped
from mmsi.records import Result
from mmsi.stages.pools import Plan
from operators.execution.activity import WAITING, Activity, Report, StageActivity, in_words
from operators.execution.ray_actors import beside_the_driver

_EVERY_SECONDS = 1.0
_START_SECONDS = 15.0  # An actor that has its resources still takes a while to appear.
_ANSWER_SECONDS = 30.0


class Watch:
    """Lasts as long as its executor, like the actors that stay loaded and report to it."""

    def __init__(self) -> None:
        self._activity = ray.remote(max_restarts=-1, **beside_the_driver())(Activity).remote()
        self.report = _Reporter(self._activity)
        self.stages: list[StageActivity] = []
        self.status = ""
        self.whole_since: float | None = None  # When every pool first had all its models loaded.
        self._gave_up = ""
        self._done = Counter("mmsi_samples_done", "Samples that ended with a result.")
        self._failed = Counter("mmsi_samples_failed", "Samples that ended with a failure.")
        self._seconds = Counter("mmsi_stage_seconds", "Seconds that a stage's workers have worked.", ("stage",))
        self._queue = Gauge("mmsi_queue_depth", "Samples that wait for a stage or are in it.", ("stage",))
        self._workers = Gauge("mmsi_workers", "A stage's workers, by what they are doing.", ("stage", "state"))

    def close(self) -> None:
        ray.kill(self._activity)

    def check(self) -> None:
        if self._gave_up:
            raise Stopped(self._gave_up)

    def count(self, results: Sequence[Result]) -> None:
        failed = sum(result.failure is not None for result in results)
        for counter, count in ((self._done, len(results) - failed), (self._failed, failed)):
            if count:
                counter.inc(count)

    @contextmanager
    def over(self, plan: Plan, names: Sequence[str], total: int, kept: Sequence[str], limit: float) -> Iterator[None]:
        """`names` are the stages that report. `check` raises once want of resources has stopped it for `limit` s."""
        self._activity.begin.remote(names, total, kept)
        self.stages, self.status, self._gave_up, ended = [], "starting workers", "", threading.Event()
        self.whole_since = None
        watcher = threading.Thread(target=self._watch, args=(plan, total, limit, ended), daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            self.status = ""
            with suppress(ray.exceptions.RayError):
                self._publish([StageActivity(each.name, seconds=each.seconds) for each in self._read(_EVERY_SECONDS)])

    def _watch(self, plan: Plan, total: int, limit: float, ended: threading.Event) -> None:
        last_whole = last_moved = time.monotonic()
        while not ended.wait(_EVERY_SECONDS):
            with suppress(ray.exceptions.RayError):  # It is only a display, and the stream has errors of its own.
                passed = sum(each.samples for each in self.stages)
                self._publish(stages := self._read(_ANSWER_SECONDS))
                moved = sum(each.samples for each in stages) > passed or any(e.loading or e.working for e in stages)
                now, missing = time.monotonic(), _missing(plan, stages, total, moved)
                last_whole = last_whole if missing else now
                if not (self.whole_since or missing or any(each.loading for each in stages)):
                    self.whole_since = now
                last_moved = now if moved or not missing else last_moved
                is_late = now - last_whole > min(_START_SECONDS, limit)
                wait = f"{WAITING}{missing} to start; {_free()} are free" if is_late else ""
                self.status = "; ".join(filter(None, (in_words(stages), wait))) or "starting workers" * bool(missing)
                if now - last_moved > limit:
                    self._gave_up = (
                        f"nothing has moved for {limit:g} s (cluster.max_wait), {wait}. Free or add those resources, "
                        "or raise the limit. Finished work is stored; the same command continues from there."
                    )

    def _read(self, timeout: float) -> list[StageActivity]:
        lost = [node["NodeID"][:8] for node in ray.nodes() if not node["Alive"]]
        return list(ray.get(self._activity.stages.remote(lost), timeout=timeout))

    def _publish(self, stages: list[StageActivity]) -> None:
        before = {each.name: each.seconds for each in self.stages}
        for stage in stages:
            tags = {"stage": stage.name}
            self._queue.set(stage.queued, tags)
            for state in ("loading", "idle", "working"):
                self._workers.set(getattr(stage, state), tags | {"state": state})
            if (more := stage.seconds - before.get(stage.name, 0)) > 0:
                self._seconds.inc(more, tags)
        self.stages = stages


class _Reporter:
    def __init__(self, activity: Any) -> None:
        self._activity = activity

    def __call__(self, report: Report) -> None:
        self._activity.note.remote(report)  # Nobody waits for it.


def _missing(plan: Plan, stages: Sequence[StageActivity], total: int, moved: bool) -> str:
    """The workers that have work ahead of them, and no place."""
    found = {each.name: each for each in stages}
    short = [
        f"{pool.actors - stage.workers} of {pool.actors} {pool.stage} actors ({pool.each} each)"
        for pool in plan.pools
        if (stage := found.get(pool.stage)) and stage.workers < pool.actors and stage.samples < total
    ]
    if not (short or moved) and (decode := found.get(plan.decode.stage)) and decode.queued:
        return f"a decode task ({plan.decode.each})"
    return ", ".join(short)


def _free() -> str:
    free, whole = ray.available_resources(), ray.cluster_resources()
    return " and ".join(f"{free.get(kind, 0):g} of {whole.get(kind, 0):g} {kind}s" for kind in ("CPU", "GPU"))
