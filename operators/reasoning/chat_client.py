"""Chat completions over HTTP, with retries. No message shows the key."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential, wait_random
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from mmsi.errors import ModelError, SampleError
from mmsi.settings.reasoning import ReasoningSettings

_FIRST_WAIT, _LONGEST_BACK_OFF = 1.0, 30.0
_LONGEST_RETRY_AFTER = 300.0  # A server that asks for more has run out of quota, and is not just busy.
_TRANSIENT = {408, 409, 425, 429, *range(500, 600)} - {501}
_OUT_OF_CREDIT = 402
_BROKEN_OFF = ("abort", "error")  # Finish reasons of a server that gave up midway.
# Gemini's "retryDelay": "58s", or OpenAI's "Please try again in 1m30s".
_DELAY = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )((?:\d+(?:\.\d+)?(?:ms|[hms]))+)", re.I)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NO_ROOM_TO_REPLY = re.compile(r"max_tokens or model output limit was reached", re.I)
_TOO_LONG = re.compile(
    r"context (length|size|window)|maximum (model )?length|exceeds the maximum number of tokens", re.I
)
_UNSUPPORTED = re.compile(r"not supported", re.I)  # llama.cpp says so with a 500.
_UNSUPPORTED_FIELD = re.compile(r"unsupported|not support|use .?max_completion_tokens", re.I)


class Rejected(SampleError):
    """The server will not take this request as it is."""


class TooLong(Rejected):
    """The request does not fit the model's context, or the server's limit on size."""


class CutOff(Rejected):
    """The reply reached its limit before it held anything of use."""

    def __init__(self) -> None:
        super().__init__("the reply was cut off before its answer. Raise reasoning.max_new_tokens.")


class _Transient(Exception):
    """Another try may succeed."""


class ChatClient:
    def __init__(self, settings: ReasoningSettings, before_request: Callable[[], None] = lambda: None) -> None:
        """`before_request` is called for every request, a repeated one too, and may raise to prevent it."""
        self._settings, self._before_request = settings, before_request
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{settings.api_key_env} holds characters that no key has. Set it to the key alone.")
        self._session = requests.Session()
        self._session.auth = self._sign
        self._session.mount(f"{settings.url}/", HTTPAdapter(pool_maxsize=settings.concurrency))
        self._paused_until = 0.0  # A rate limit holds for all of the actor's threads.
        # OpenAI's reasoning models have another name for the one, and refuse the other.
        self._limit_name, self.takes_temperature = "max_tokens", True

    def complete(self, body: dict[str, Any]) -> dict[str, Any]:
        while True:
            sent = {self._limit_name if name == "max_tokens" else name: value for name, value in body.items()}
            if not self.takes_temperature:
                sent.pop("temperature", None)
            try:
                return self._with_retries(sent)
            except Rejected as error:
                if not _UNSUPPORTED_FIELD.search(str(error)):
                    raise
                if "max_tokens" in sent and "max_completion_tokens" in str(error):
                    self._limit_name = "max_completion_tokens"
                elif "temperature" in sent and "temperature" in str(error):
                    self.takes_temperature = False
                else:
                    raise

    def _with_retries(self, body: dict[str, Any]) -> dict[str, Any]:
        tries = self._settings.retries + 1
        stop, retry = stop_after_attempt(tries), retry_if_exception_type(_Transient)
        wait = wait_exponential(_FIRST_WAIT, _LONGEST_BACK_OFF) + wait_random(0, _FIRST_WAIT / 2)
        try:
            return Retrying(time.sleep, stop, wait, retry, reraise=True)(self._post, body)
        except _Transient as problem:
            raise SampleError(f"after {tries} tries, the endpoint {problem}", transient=True) from None

    def _post(self, body: dict[str, Any]) -> dict[str, Any]:
        if (pause := self._paused_until - time.monotonic()) > 0:
            time.sleep(pause)
        self._before_request()
        url, timeout = f"{self._settings.url}/chat/completions", self._settings.timeout
        try:
            response = self._session.post(url, json=body, timeout=timeout, allow_redirects=False)
        except requests.Timeout:
            raise _Transient(f"did not answer within {timeout:g} s (reasoning.timeout)") from None
        except requests.RequestException as error:
            raise _Transient(f"could not be reached ({type(error).__name__})") from None
        if response.status_code == 200:
            return self._completion(response)
        problem = self._transient_problem(response, str(body["model"]))
        asked = max(retry_after(response.headers.get("Retry-After", "0")), delay_in(response.text))
        if asked > _LONGEST_RETRY_AFTER:
            raise SampleError(f"the endpoint asks to wait {asked:.0f} s, and {problem}", transient=True)
        self._paused_until = max(self._paused_until, time.monotonic() + asked)
        raise _Transient(problem)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _completion(self, response: requests.Response) -> dict[str, Any]:
        try:
            completion = response.json()
        except ValueError:  # Half a reply, or a proxy's page.
            raise _Transient(f"sent what is not a chat completion: {self._quote(response)}") from None
        with suppress(LookupError, TypeError, AttributeError):
            # Gateways send 200 at once, and so can report the model's fault only in the body.
            if completion.get("error") or completion["choices"][0].get("finish_reason") in _BROKEN_OFF:
                raise _Transient(f"broke off its reply: {self._quote(response)}")
            if isinstance(completion["choices"][0]["message"], dict):
                return completion
        raise Rejected(f"the endpoint's reply is not a chat completion: {self._quote(response)}")

    def _transient_problem(self, response: requests.Response, model: str) -> str:
        """Describes a failure that another try may cure, and raises for any other."""
        status, settings = response.status_code, self._settings
        problem = f"answered {status}: {self._quote(response)}"
        if status in (401, 403):
            state = "was refused" if self._key else "is not set"
            raise ModelError(
                f"the key in {settings.api_key_env} {state}. {settings.url} {problem}. Set it on every node."
            )
        if status in (404, 405) or 300 <= status < 400:
            raise ModelError(
                f"{settings.url} does not serve {model}. It {problem}. "
                "Check reasoning.model, and that reasoning.url is the base URL, which usually ends in /v1."
            )
        if status == _OUT_OF_CREDIT:
            raise SampleError(f"the endpoint {problem}", transient=True)
        if _NO_ROOM_TO_REPLY.search(response.text):
            raise CutOff
        if status == 413 or (status != 429 and _TOO_LONG.search(response.text)):
            raise TooLong(f"the prompt is too long, and the endpoint {problem}")
        if status not in _TRANSIENT or (status == 500 and _UNSUPPORTED.search(response.text)):
            raise Rejected(f"the endpoint {problem}")
        return problem

    def _quote(self, response: requests.Response) -> str:
        """Some servers repeat the key that they refuse."""
        text = response.text.replace(self._key, "(key)") if self._key else response.text
        return " ".join(text.split())[:300]


def delay_in(body: str) -> float:
    """The longest wait that an error's text asks for, in seconds."""
    parts = (re.findall(r"([\d.]+)([a-z]+)", delay.lower()) for delay in _DELAY.findall(body))
    return max((sum(float(count) * _SECONDS[unit] for count, unit in each) for each in parts), default=0)


def retry_after(header: str) -> float:
    """The whole seconds that a Retry-After header asks for, as a number or as a date. Zero if it is neither."""
    try:
        return Retry(retry_after_max=sys.maxsize).parse_retry_after(header.partition(".")[0])
    except InvalidHeader:
        return 0
