"""Wires operators into Ray Serve: one autoscaling deployment a stage."""

import asyncio
import logging
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray import serve
from ray.serve.exceptions import RayServeException

from mmsi.errors import ModelError, Stopped
from mmsi.records import Failure
from operators.execution.batch import OperatorSpec
from operators.execution.ray_internals import listen_on_own_address, notices_to
from operators.serving.payload import Payload
from operators.serving.pipeline import Failed, Send
from operators.serving.replica import StageReplica
from operators.serving.sizes import Size

_BATCH_WAIT_SECONDS = 0.02  # Batches mostly form while the one before runs, so a lone request need hardly wait.
_GROW_AFTER_SECONDS = 10
_SHRINK_AFTER_SECONDS = 300  # Loading a model again costs more than a few idle minutes.
_NOTICE_SECONDS = 1  # Ray's notices come a moment after the event.
_TRIES = 2  # A replica may be lost with its node. A second loss may be the request's own doing.
_QUIET = {"log_level": "WARNING", "enable_access_log": False}
# Left to itself Serve spreads small replicas over GPUs, and one that needs a whole GPU then waits forever.
PACKED = {"RAY_SERVE_USE_PACK_SCHEDULING_STRATEGY": "1"}


class _Replica:
    def __init__(self, spec: OperatorSpec, batch: int) -> None:
        listen_on_own_address()
        self._replica = StageReplica(spec)
        self._together.set_max_batch_size(batch)

    async def __call__(self, payload: Payload) -> Payload:
        return await self._together(payload)

    @serve.batch(max_batch_size=1, batch_wait_timeout_s=_BATCH_WAIT_SECONDS)
    async def _together(self, payloads: list[Payload]) -> list[Payload]:
        return await asyncio.to_thread(self._replica, payloads)

    def __del__(self) -> None:
        # Only the files: the operator's process ends with this one, and if ended now it would be started again.
        if hasattr(self, "_replica"):
            self._replica.scratch.close()


def deployment(size: Size) -> Any:
    return serve.deployment(
        _Replica,
        name=size.spec.name,
        ray_actor_options={"num_cpus": size.cpus, "num_gpus": size.gpus},
        # A model has its next batch ready. A decoder that may hang keeps nobody waiting in its own queue.
        max_ongoing_requests=2 * size.batch if size.batch > 1 else 1,
        autoscaling_config={
            "min_replicas": size.fewest,
            "max_replicas": size.most,
            # So that a full queue calls up every replica.
            "target_ongoing_requests": max(1, min(size.batch, size.spec.settings.serve.max_requests // size.most)),
            "upscale_delay_s": _GROW_AFTER_SECONDS,
            "downscale_delay_s": _SHRINK_AFTER_SECONDS,
        },
        max_constructor_retry_count=1,  # A crash is retried by the supervisor, and a missing model stays missing.
        graceful_shutdown_wait_loop_s=0.2,
        logging_config=_QUIET,
    ).bind(size.spec, size.batch)


def sender(stage: str, handle: Any) -> Send:
    async def send(payload: Payload) -> Payload:
        for _ in range(_TRIES):
            response = handle.remote(payload)
            try:
                return await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except (ray.exceptions.RayError, RayServeException) as error:
                cause = type(error).__name__
                print(f"mmsi: the {stage} stage lost a request: {error}", file=sys.stderr)
        raise Failed(Failure(stage, f"no replica could take the request ({cause}).", transient=True))

    return send


def running_replicas(applications: Sequence[str]) -> dict[str, int]:
    """By stage."""
    return {stage: each.replica_states.get("RUNNING", 0) for stage, each in _statuses(applications).items()}


@contextmanager
def deployed(sizes: Mapping[str, Size]) -> Iterator[dict[str, Send]]:
    """`sizes` is by application name. Serve's own HTTP proxy is not used: these are reached through handles alone."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    found = serve.status()
    alone = not (found.applications or found.proxies)  # Else Serve is somebody else's, and is left as it is.
    try:
        if alone:
            serve.start("Disabled", logging_config=_QUIET, controller_options={"runtime_env": {"env_vars": PACKED}})
        targets = [serve.RunTarget(deployment(size), name, route_prefix=None) for name, size in sizes.items()]
        try:
            handles = serve.run_many(targets)
        except RuntimeError as error:
            raise _explained(error, list(sizes)) from error
        stages = [size.spec.name for size in sizes.values()]
        yield {stage: sender(stage, handle) for stage, handle in zip(stages, handles, strict=True)}
    finally:
        if alone and serve.status().applications.keys() <= sizes.keys():
            # Ray would report the end of Serve's controller as a fault.
            with notices_to(lambda _: None):
                serve.shutdown()
                time.sleep(_NOTICE_SECONDS)
        else:
            for name in sizes:
                serve.delete(name)


def _statuses(applications: Sequence[str]) -> dict[str, Any]:
    found = serve.status().applications
    return {stage: each for name in applications if name in found for stage, each in found[name].deployments.items()}


def _explained(error: RuntimeError, applications: Sequence[str]) -> Exception:
    """Serve keeps a constructor's error in its deployment's status, as the text of a traceback."""
    failed = [each.message for each in _statuses(applications).values() if each.status == "DEPLOY_FAILED"]
    cause = failed[0] if failed else str(error)
    refusal = re.search(rf"{ModelError.__name__}: (.*?)(?=\n+During handling|\Z)", cause, re.DOTALL)
    return ModelError(refusal[1].strip()) if refusal else Stopped(f"Ray Serve could not start a stage: {cause}")
