"""The review page's HTTP server. It listens on loopback, and answers its own page alone."""

import json
import re
import sys
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from jobs.traces.reviewing import Reviewing
from mmsi import storage
from mmsi.errors import Refusal, SampleError
from mmsi.traces.form import Malformed

_PAGE = Path(__file__).with_name("page")
_FILES = {
    "/": ("review.html", "text/html"),
    "/review.css": ("review.css", "text/css"),
    "/review.js": ("review.js", "text/javascript"),
}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")  # Any port: a tunnel may change it.
_TRACE = re.compile(r"/traces/(\w+)(?:/(clip)|/(image|voice)/([0-9]{1,6})/([0-9]{1,6}))?")
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_MOST_BODY_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Decision(BaseModel, extra="forbid"):
    action: Literal["accept", "discard", "clear"]
    text: str | None = None


@dataclass(frozen=True, slots=True)
class _Reply:
    content: bytes
    media_type: str
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, reviewing: Reviewing, port: int) -> None:
        self.reviewing = reviewing
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise Refusal(f"cannot listen on port {port} ({error}). Choose another --port.") from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A player drops the requests that it no longer needs.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        described = {"Content-Type": reply.media_type, "Content-Length": str(len(reply.content))}
        for name, value in (_HEADERS | described | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.content)

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        """The page shows what goes wrong."""

    def _reply(self) -> _Reply:
        if not self._is_own_page():
            return _error(HTTPStatus.FORBIDDEN, f"only the page at {self.server.url} is answered")
        try:
            return self._post() if self.command == "POST" else self._get()
        except LookupError:
            return _error(
                HTTPStatus.NOT_FOUND, "there is no such trace or file. If the traces changed, reload the page"
            )
        except (Malformed, SampleError) as error:
            return _error(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except Exception as error:  # Each store's library has errors of its own.
            return _error(HTTPStatus.INTERNAL_SERVER_ERROR, f"{type(error).__name__}: {error}")

    def _is_own_page(self) -> bool:
        """Another site's page gives itself away by its Origin, or, if its name was pointed at loopback, by its Host."""
        host = self.headers.get("Host", "")
        return (
            _OWN_HOST.fullmatch(host) is not None
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
        )

    def _get(self) -> _Reply:
        reviewing = self.server.reviewing
        if self.path in _FILES:
            name, media_type = _FILES[self.path]
            return _Reply((_PAGE / name).read_bytes(), f"{media_type}; charset=utf-8")
        if self.path == "/traces":
            return _json(reviewing.listing())
        key, clip, kind, player, number = self._route()
        if not (clip or kind):
            return _json(reviewing.card(key))
        media = reviewing.clip(key) if clip else reviewing.reference(key, kind, int(player), int(number))
        return _ranged(*media, self.headers.get("Range", ""))

    def _post(self) -> _Reply:
        key, *medium = self._route()
        length = self.headers.get("Content-Length", "")
        # No form can send JSON, and no script of another origin can without asking first.
        if any(medium) or self.headers.get_content_type() != "application/json":
            return _error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "a decision is JSON, sent to its trace")
        if not length.isdecimal() or int(length) > _MOST_BODY_BYTES:
            return _error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a decision has at most {_MOST_BODY_BYTES:,} bytes")
        try:
            decision = _Decision.model_validate_json(self.rfile.read(int(length)))
        except ValidationError as error:
            return _error(HTTPStatus.BAD_REQUEST, error.errors()[0]["msg"])
        self.server.reviewing.decide(key, decision.action, decision.text)
        return _json(self.server.reviewing.card(key))

    def _route(self) -> tuple[Any, ...]:
        if not (route := _TRACE.fullmatch(self.path)):
            raise LookupError(self.path)
        return route.groups()


def _ranged(content: bytes, media_type: str, wanted: str) -> _Reply:
    """A Range header of another form is ignored, as HTTP allows."""
    size, headers = len(content), {"Accept-Ranges": "bytes"}
    asked = _RANGE.fullmatch(wanted)
    if not asked or not any(asked.groups()):
        return _Reply(content, media_type, headers=headers)
    first, last = asked.groups()
    start = int(first) if first else max(0, size - int(last))
    stop = min(size, int(last) + 1) if first and last else size
    if start >= stop:
        return _Reply(b"", media_type, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, {"Content-Range": f"bytes */{size}"})
    headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    return _Reply(content[start:stop], media_type, HTTPStatus.PARTIAL_CONTENT, headers)


def _json(content: object, status: HTTPStatus = HTTPStatus.OK) -> _Reply:
    return _Reply(json.dumps(content).encode(), "application/json", status)


def _error(status: HTTPStatus, reason: str) -> _Reply:
    return _json({"error": storage.redact(reason)}, status)
