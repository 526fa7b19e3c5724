"""An endpoint that counts every request against a budget, and so skips the start-up probes."""

import threading
from collections.abc import Callable

from mmsi.errors import ModelError, SampleError
from mmsi.reasoning.conversation import Draft, Request, Response
from mmsi.settings.reasoning import ReasoningSettings
from operators.reasoning.chat_client import ChatClient, Rejected
from operators.reasoning.endpoint import Endpoint
from operators.reasoning.messages import Json


class MeteredEndpoint(Endpoint):
    def __init__(self, settings: ReasoningSettings, before_request: Callable[[], None]) -> None:
        super().__init__(settings, ChatClient(settings, before_request))

    def _start(self) -> None:
        self._takes_seed = True
        self._verified = False
        self._refusal: ModelError | None = None
        self._verifying = threading.Lock()

    def _fitted(self, request: Request) -> Response | SampleError:
        """The first request goes alone. Only if it fails do probes tell a bad sample from a bad setting."""
        with self._verifying:
            if self._refusal:  # Or every waiting thread would sit through the same retries.
                raise self._refusal
            if not self._verified:
                return self._first(request)
        return super()._fitted(request)

    def _first(self, request: Request) -> Response | SampleError:
        try:
            response = super()._fitted(request)
            if isinstance(response, SampleError):
                self._probe()
        except ModelError as refusal:
            self._refusal = refusal
            raise
        self._verified = True
        return response

    def _write(self, body: Json, seed: int | None) -> tuple[Draft, bool]:
        try:
            return super()._write(body, seed)
        except Rejected as error:
            # Gemini has no such field. It samples afresh each time, which serves as well.
            if not (self._takes_seed and "seed" in str(error).lower()):
                raise
        self._takes_seed = False
        return super()._write(body, seed)
