"""The server as one Ray Serve application, behind Serve's proxy. A RayService calls `build`."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field
from ray import serve

from jobs.serving.access import TOKEN_VARIABLE, read_token
from jobs.serving.api import application
from jobs.serving.service import Service, prepare
from mmsi.errors import Refusal
from mmsi.settings import loading
from operators.execution import ray_serve
from operators.execution.ray_executor import RayExecutor
from operators.execution.ray_internals import listen_on_own_address

_ROOM_FOR_OTHERS = 100  # A request that the gate will refuse, and a health check, must still get as far as the gate.


class Arguments(BaseModel):
    """The application's `args`: `--profile`, and `--set` as a mapping."""

    model_config = ConfigDict(extra="forbid")

    profile: str | None = Field(default_factory=lambda: os.environ.get("MMSI_PROFILE") or None)
    set: dict[str, Any] = {}


@serve.ingress()
class _Api:
    def __init__(self, service: Service, handles: Mapping[str, Any]) -> None:
        listen_on_own_address()
        self._service = service
        self._stages = {stage: ray_serve.sender(stage, handle) for stage, handle in handles.items()}

    def __serve_build_asgi_app__(self) -> FastAPI:
        own = [serve.get_replica_context().app_name]
        return application(self._service, self._stages, partial(ray_serve.running_replicas, own))


def build(arguments: Arguments) -> Any:
    # The proxy's address is the cluster's choice, so it is never taken to be loopback.
    token = read_token()
    if token is None:
        raise Refusal(f"behind Serve's proxy the server needs a token. Set {TOKEN_VARIABLE} on every node.")
    with RayExecutor() as executor:
        service = prepare(arguments.profile, loading.flatten(arguments.set), token, executor)
    stages = {size.spec.name: ray_serve.deployment(size) for size in service.sizes}
    # One replica, so that there is one queue.
    return serve.deployment(
        _Api,
        name="api",
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=service.settings.serve.max_requests + _ROOM_FOR_OTHERS,
    ).bind(service, stages)
