"""The FastAPI application: `POST /answer` and `GET /healthz`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, File, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from jobs.serving.admission import RETRY_LATER, Admission
from jobs.serving.form import Form, upload_of
from jobs.serving.replies import Health, Problem, Reply, reply_of
from jobs.serving.service import Service
from mmsi.records import Failure
from mmsi.run.record import release
from operators.serving.pipeline import Failed, RequestPipeline, Send

T = TypeVar("T")

_INPUT_STAGES = ("decode", "enrolment")  # A failure in these is the client's error.
_MAX_PROBLEMS = 10
_PROBLEMS = {
    401: "The token is missing or wrong.",
    403: "The server has no token, and the request is for another host or from its pages.",
    408: "The upload took too long.",
    413: "The request is too large.",
    422: "A field is wrong, a file cannot be read, or the clip is too long.",
    500: "A model failed on this request.",
    503: "The queue is full, or a stage is down. Try again later.",
}


def application(
    service: Service, stages: Mapping[str, Send], running_replicas: Callable[[], Mapping[str, int]]
) -> FastAPI:
    pipeline = RequestPipeline(service.settings, stages)
    app = FastAPI(
        title="omni-mmsi",
        summary="Who said what, where they are, and whom they mean.",
        version=release() or "unknown",
        redoc_url=None,
        exception_handlers={RequestValidationError: _invalid},
    )
    app.add_middleware(Admission, limits=service.settings.serve, token=service.token)
    problems: dict[Any, Any] = {status: {"model": Problem, "description": why} for status, why in _PROBLEMS.items()}
    # `Admission` checks the token. This only declares it, which gives the docs page its "Authorize" button.
    declared = [Depends(HTTPBearer(auto_error=False))] if service.token else []

    @app.post("/answer", responses=problems, dependencies=declared)
    async def answer(form: Annotated[Form, File()], request: Request) -> Reply:
        """Upload a clip and its participants' references, and get its cues and an answer. Nothing is kept."""
        upload, labels = await upload_of(form)
        try:
            result, participants = await _while_connected(request, pipeline(upload))
        except Failed as failed:
            raise _as_http(failed.failure, labels) from None
        return reply_of(result, participants, enrolled=not upload.participants, warnings=service.warnings)

    @app.get("/healthz", responses={503: {"model": Health, "description": "A stage has no running replica."}})
    async def healthz(response: Response) -> Health:
        """Whether every stage can take work. It needs no token."""
        running = await asyncio.to_thread(running_replicas)
        replicas = {size.spec.name: running.get(size.spec.name, 0) for size in service.sizes}
        ready = all(replicas[size.spec.name] >= size.fewest for size in service.sizes)
        response.status_code = 200 if ready else 503
        return Health(status="ok" if ready else "unavailable", replicas=replicas)

    return app


async def _while_connected(request: Request, work: Awaitable[T]) -> T:
    """Cancels the work if the client disconnects, which frees its queue slot."""
    task = asyncio.ensure_future(work)
    disconnect = asyncio.ensure_future(request.receive())  # After the body, the only message is a disconnect.
    try:
        await asyncio.wait([task, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise HTTPException(499, "the client has left.")
    except asyncio.CancelledError:
        raise HTTPException(503, "the server is stopping. Try again later.", RETRY_LATER) from None
    finally:
        task.cancel()
        disconnect.cancel()


def _as_http(failure: Failure, labels: Mapping[str, str]) -> HTTPException:
    reason = failure.reason
    for name, label in labels.items():
        reason = reason.replace(name, label)
    if failure.transient:
        return HTTPException(503, f"the {failure.stage} stage is unavailable: {reason}", RETRY_LATER)
    if failure.stage in _INPUT_STAGES:
        return HTTPException(422, reason)
    return HTTPException(500, f"the {failure.stage} stage failed: {reason}")


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """One sentence a field, in the form of every other error. FastAPI's own reply would repeat what was sent."""
    lines = []
    for problem in error.errors()[:_MAX_PROBLEMS]:
        field = str(problem["loc"][1])[:40] if len(problem["loc"]) > 1 else "the body"
        if problem["type"] == "extra_forbidden":
            lines.append(f"{field}: unknown field. The fields are {', '.join(Form.model_fields)}.")
        elif field in ("clip", "voice", "image", "the body") and problem["type"] != "too_long":
            lines.append(f"{field}: upload the file itself, as multipart/form-data. No path or URL is taken.")
        else:
            lines.append(f"{field}: {problem['msg']}.")
    return JSONResponse({"detail": " ".join(dict.fromkeys(lines))}, 422)
