"""Admission control: a request's token, the queue's length, and the upload's size and duration."""

import asyncio
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jobs.serving.access import Token, is_loopback
from mmsi.settings import ServeSettings

RETRY_LATER = {"Retry-After": "10"}


class Admission:
    """ASGI middleware. GET and HEAD pass: they reach only the health check and the API's description."""

    def __init__(self, app: ASGIApp, limits: ServeSettings, token: Token | None) -> None:
        self._app, self._limits, self._token = app, limits, token
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            await self._app(scope, receive, send)
            return
        try:
            self._admit(Headers(scope=scope))
        except HTTPException as error:
            await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(scope, receive, send)
            return
        self._in_flight += 1
        try:
            await self._app(scope, self._limited(receive), send)
        finally:
            self._in_flight -= 1

    def _admit(self, headers: Headers) -> None:
        if self._token is None and not _from_this_machine(headers):
            raise HTTPException(
                403, "without a token, this server takes no request for another host or from its pages."
            )
        if self._token and not self._token.admits(headers.get("authorization", "")):
            reason = "send the server's token in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        if (declared := headers.get("content-length", "")).isdecimal():
            self._check_size(float(declared))
        if self._in_flight >= self._limits.max_requests:
            reason = f"the queue is full, at {self._limits.max_requests} (serve.max_requests). Try again later."
            raise HTTPException(503, reason, RETRY_LATER)

    def _limited(self, receive: Receive) -> Receive:
        """Limits the body as it arrives: its size may be undeclared, and a stalled upload holds a queue slot."""
        allowed = self._limits.upload_deadline
        deadline: float | None = asyncio.get_running_loop().time() + allowed
        size = 0

        async def limited() -> Message:
            nonlocal deadline, size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload took over {allowed:g} s (serve.upload_deadline).") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            if not message.get("more_body"):
                deadline = None
            return message

        return limited

    def _check_size(self, size: float) -> None:
        most = self._limits.max_upload_mb
        if size > most * 1e6:
            raise HTTPException(413, f"the request is over {most:g} MB (serve.max_upload_mb). Send a smaller clip.")


def _from_this_machine(headers: Headers) -> bool:
    """Checks Host and Origin, since any web page can post to loopback, directly or by DNS rebinding."""
    try:
        addresses = (f"//{headers.get('host', '')}", *headers.getlist("origin"))
        return all(is_loopback(urlsplit(address).hostname or "") for address in addresses)
    except ValueError:
        return False
