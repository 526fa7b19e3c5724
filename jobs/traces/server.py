"""The review pages' HTTP server. It listens on loopback, and answers only its own page."""

import os
import re
import socket
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ValidationError

from jobs.labelling.reviewing import LabelSession
from jobs.traces.reviewing import Action, ReviewSession
from mmsi import storage
from mmsi.errors import Refusal, SampleError
from mmsi.labelling import reviews
from mmsi.traces.documents import Stale
from mmsi.traces.form import Malformed
from mmsi.traces.reviews import Review

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")  # Any port: a tunnel may change it.
_PAGE = Path(__file__).with_name("page")
_USUAL_PORTS = range(20_000, 30_000)  # Above Ray's, and below those that the system hands out.
_MAX_BODY_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Decision(BaseModel, extra="forbid"):
    action: Action
    text: str | None = None
    revision: str | None = None
    state: Review | None = None


class _OfSample(BaseModel, extra="forbid"):
    sample: str
    revision: str  # Of the state that the page showed.


class _Answer(_OfSample):
    answer: str | None


class _EarlierAnswer(_OfSample):
    state: reviews.Review | None


class _Names(_OfSample):
    names: dict[str, str]


class ReviewServer(uvicorn.Server):
    """The port is open from the start. `run([server.socket])` answers until Ctrl-C or `should_exit`."""

    def __init__(self, session: ReviewSession | LabelSession, port: int) -> None:
        self.socket = _listening(session.location, port)
        self.session, self.port = session, self.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        app = _application(session)
        app.middleware("http")(self._guard)
        # No log: the page shows what goes wrong.
        config = uvicorn.Config(app, log_config=None, log_level="critical", ws="none", timeout_graceful_shutdown=1)
        super().__init__(config)

    async def _guard(self, request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _error(403, f"only the page at {self.url} is answered")
        try:
            response = await route(request) if _is_own_page(request) else refusal
        except LookupError:
            response = await _not_found()
        except (Stale, Refusal) as error:
            response = _error(409, str(error))
        except (Malformed, SampleError) as error:
            response = _error(422, str(error))
        except Exception as error:  # Each store's library has errors of its own.
            response = _error(500, f"{type(error).__name__}: {error}")
        response.headers.update(_HEADERS)
        return response


def _listening(run: str, port: int) -> socket.socket:
    """A run gets the same port each time if it is free, so that a page left open, and its drafts, outlive a restart."""
    if not port:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", _USUAL_PORTS[zlib.crc32(run.encode()) % len(_USUAL_PORTS)]))
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise Refusal(f"cannot listen on port {port} ({error}). Choose another --port.") from error


def _application(session: ReviewSession | LabelSession) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys((404, 405, RequestValidationError), _not_found))
    if isinstance(session, LabelSession):
        _add_label_routes(app, session)
    else:
        _add_trace_routes(app, session)
    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


def _add_trace_routes(app: FastAPI, session: ReviewSession) -> None:
    app.get("/traces")(session.listing)
    app.get("/traces/{key}")(session.card)

    @app.get("/traces/{key}/clip")
    def clip(key: str, file: _TempFile) -> Response:
        return _media(file, *session.clip(key))

    @app.get("/traces/{key}/{kind}/{player:int}/{number:int}")
    def reference(key: str, kind: Literal["image", "voice"], player: int, number: int, file: _TempFile) -> Response:
        return _media(file, *session.reference(key, kind, player, number))

    @app.post("/traces/{key}{subpath:path}")
    async def decide(key: str, subpath: str, request: Request) -> Response:
        if subpath:
            return _error(415, "a decision is JSON, sent to its trace")
        return await _posted(request, _Decision, partial(session.decide, key))


def _add_label_routes(app: FastAPI, session: LabelSession) -> None:
    app.get("/")(lambda: FileResponse(_PAGE / "labels.html"))
    app.get("/labels/card")(session.card)
    app.get("/labels/figures")(session.figures)

    @app.get("/labels/clip")
    def clip(sample: str, file: _TempFile) -> Response:
        return _media(file, *session.clip(sample))

    @app.get("/labels/{kind}/{person:int}/{number:int}")
    def reference(sample: str, kind: Literal["image", "voice"], person: int, number: int, file: _TempFile) -> Response:
        return _media(file, *session.reference(sample, kind, person, number))

    @app.post("/labels/{action}")
    async def change(action: str, request: Request) -> Response:
        actions: dict[str, tuple[type[BaseModel], Callable[..., Any]]] = {
            "decide": (_Answer, session.decide),
            "restore": (_EarlierAnswer, session.restore),
            "rename": (_Names, session.rename),
        }
        return await _posted(request, *actions[action])


async def _posted(request: Request, form: type[BaseModel], act: Callable[..., Any]) -> Response:
    # A form cannot send JSON, and another origin's script needs a preflight for it.
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        return _error(415, "a decision is JSON")
    length = request.headers.get("Content-Length", "")
    if not length.isdecimal() or int(length) > _MAX_BODY_BYTES or "Transfer-Encoding" in request.headers:
        return _error(413, f"a decision has at most {_MAX_BODY_BYTES:,} bytes")
    try:
        fields = form.model_validate_json(await request.body())
    except ValidationError as error:
        return _error(400, error.errors()[0]["msg"])
    return JSONResponse(await run_in_threadpool(act, **dict(fields)))


def _is_own_page(request: Request) -> bool:
    """Another site's page has a foreign Origin or, after DNS rebinding, a foreign Host."""
    host = request.headers.get("Host", "")
    return (
        _OWN_HOST.fullmatch(host) is not None
        and request.headers.get("Origin") in (None, f"http://{host}")
        and request.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
    )


def _temp_file() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder, "media")


_TempFile = Annotated[Path, Depends(_temp_file)]  # Removed once the response is sent.


def _media(file: Path, content: bytes, media_type: str) -> Response:
    """Starlette serves range requests only from a file."""
    file.write_bytes(content)
    os.utime(file, (0, 0))  # The ETag is made from this time, and must not change between ranges.
    return FileResponse(file, media_type=media_type)


async def _not_found(*_: object) -> Response:
    return _error(404, "there is no such sample or file. If the run has changed, reload the page")


def _error(status: int, reason: str) -> Response:
    return JSONResponse({"error": storage.redact(reason)}, status)
