"""The back end for an OpenAI-compatible server: vLLM, SGLang, llama.cpp, Gemini."""

import math
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from PIL import Image

from mmsi.errors import ModelError, SampleError
from mmsi.media import SAMPLE_RATE, Frame, Sound
from mmsi.reasoning.conversation import Draft, Footage, Prompt, Request, Response
from mmsi.reasoning.replies import ANSWER_CLOSE, ANSWER_OPEN, before_answer, is_complete
from mmsi.settings.reasoning import ReasoningSettings
from operators.reasoning.chat_client import ChatClient, CutOff, Rejected, TooLong
from operators.reasoning.messages import Json, MessageWriter
from operators.reasoning.references import StoredReferences

_TOP_TOKENS = 20  # The most that vLLM lists by default.
_ONLY_A_TRACE = re.compile(r"(<think>((?!</think>).)*(</think>)?)?", re.S)
_PROBE_PROMPT = Prompt("You are a helpful assistant.", (), ("Say hello.",))


class Endpoint:
    def __init__(self, settings: ReasoningSettings, client: ChatClient | None = None) -> None:
        self._settings = settings
        self._client = client or ChatClient(settings)
        self._messages = MessageWriter(StoredReferences(), "video" in settings.media, settings.cache_gb * 2**30)
        self._can_score = self._takes_seed = False
        self._warnings: list[str] = []
        self._start()

    @property
    def media(self) -> frozenset[str]:
        return frozenset(self._settings.media)

    @property
    def details(self) -> Mapping[str, object]:
        return {"backend": "openai", "scores_candidates": self._can_score, "warnings": self._warnings}

    def __call__(self, requests: Sequence[Request]) -> list[Response | SampleError]:
        with ThreadPoolExecutor(self._settings.concurrency, thread_name_prefix="request") as workers:
            return list(workers.map(self._fitted, requests))

    def _start(self) -> None:
        # A server that refuses the fields of scoring may refuse a seed too.
        self._can_score = self._takes_seed = self._probe()

    def _probe(self) -> bool:
        """Whether the server can score candidates. Raises ModelError for what would fail every request."""
        settings = self._settings
        adapters = sorted(set(filter(None, (settings.adapter, *settings.adapters.values()))))
        try:
            for adapter in adapters:
                self._send_probe(_PROBE_PROMPT, adapter)
            base = self._continuation(self._send_probe(_PROBE_PROMPT))
            self._check_media()
            self._warnings = [
                f"{settings.url} gives the same token probabilities with the adapter {adapter} as without. For vLLM, "
                "serve what `mmsi export ADAPTER --format vllm` writes."
                for adapter in adapters
                if base and _next_tokens(self._continue_probe(adapter)) == base
            ]
        except SampleError as error:
            raise ModelError(f"cannot use {settings.model} at {settings.url} (reasoning.url): {error}") from None
        if not self._client.takes_temperature:
            self._warnings.append(f"{settings.model} takes no temperature, so its replies are sampled at its own.")
        return bool(base)

    def _fitted(self, request: Request) -> Response | SampleError:
        """Only the server can count its tokens, so the frames are halved until it takes the prompt."""
        frames = total = request.prompt.frame_count
        while True:
            try:
                body = self._body(request.prompt.thinned(frames), request.adapter)
                return replace(self._respond(body, request), frames_dropped=total - frames)
            except SampleError as error:
                if not (isinstance(error, TooLong) and frames):
                    return error
            frames //= 2

    def _respond(self, body: Json, request: Request) -> Response:
        direct = self._scores(body, "", request.options) if request.score_directly else None
        drafts, useless = [], 0
        for seed in request.seeds or (() if direct else (None,)):
            draft, is_cut = self._write(body, seed)
            scores = self._scores(body, before_answer(draft.text), request.options) if request.score_drafts else None
            drafts.append(replace(draft, scores=scores))
            # A trace that is cut off can still be scored, and a list of events is still worth its start.
            answers = is_complete(draft.text) if request.options else _ONLY_A_TRACE.fullmatch(draft.text) is None
            useless += is_cut and not (scores or answers)
        if drafts and useless == len(drafts):
            raise CutOff
        return Response(direct, tuple(drafts))

    def _write(self, body: Json, seed: int | None) -> tuple[Draft, bool]:
        """With whether it ended at the limit."""
        settings = self._settings
        body = {
            **body,
            "max_tokens": settings.max_new_tokens,
            "temperature": 0 if seed is None else settings.temperature,
        }
        if seed is not None and self._takes_seed:
            body["seed"] = seed
        completion = self._client.complete(body)
        message, ending = completion["choices"][0]["message"], completion["choices"][0].get("finish_reason")
        if ending == "content_filter":
            raise Rejected("the endpoint's content filter withheld the reply")
        # A server with a reasoning parser returns the trace in a field of its own.
        trace = message.get("reasoning_content") or message.get("reasoning")
        text = (f"<think>{trace}</think>" if trace else "") + str(message.get("content") or "")
        return Draft(text.encode(errors="replace").decode().strip(), None, *_tokens(completion)), ending == "length"

    def _scores(self, body: Json, trace: str, options: Sequence[str]) -> tuple[float, ...] | None:
        """Each option's probability as the answer after `trace`. None if the server lists none of them."""
        if not self._can_score:
            return None
        endings = [option + ANSWER_CLOSE for option in options]
        stem = "Player" if all(option.startswith("Player") for option in options) else ""
        remainders = {index: ending[len(stem) :] for index, ending in enumerate(endings)}
        found = self._continuation_probabilities(body, trace + ANSWER_OPEN + stem, remainders)
        total = sum(found.values())
        return tuple(found.get(index, 0.0) / total for index in range(len(options))) if total else None

    def _continuation_probabilities(self, body: Json, prefix: str, remainders: Mapping[int, str]) -> dict[int, float]:
        """The probability that the reply goes on from `prefix` with each remainder."""
        if len(remainders) == 1:
            return dict.fromkeys(remainders, 1.0)
        found = dict.fromkeys(remainders, 0.0)
        followed: set[frozenset[int]] = set()
        for token, probability in _next_tokens(self._client.complete(_continuing(body, prefix))):
            open_ = {
                index: rest[len(token) :] for index, rest in remainders.items() if token and rest.startswith(token)
            }
            # "Player" and "Play" both leave the choice open. Only the likelier is worth another request.
            if open_ and (len(open_) == 1 or frozenset(open_) not in followed):
                followed.add(frozenset(open_))
                for index, share in self._continuation_probabilities(body, prefix + token, open_).items():
                    found[index] += probability * share
        return found

    def _body(self, prompt: Prompt, adapter: str | None = None) -> Json:
        return {"model": adapter or self._settings.model, **self._messages(prompt)}

    def _send_probe(self, prompt: Prompt, adapter: str | None = None) -> Json:
        try:
            return self._client.complete({**self._body(prompt, adapter), "max_tokens": 16, "temperature": 0})
        except CutOff:  # A model that thinks first.
            return {}

    def _continue_probe(self, adapter: str | None = None) -> Json:
        return self._client.complete(_continuing(self._body(_PROBE_PROMPT, adapter), "Hello"))

    def _continuation(self, probed: Json) -> list[tuple[str, float]]:
        """The likely tokens after a partial reply. None if the server lists none, or starts a new reply instead."""
        try:
            continued = self._continue_probe()
        except Rejected:
            return []
        before, after = ((one.get("usage") or {}).get("prompt_tokens") or 0 for one in (probed, continued))
        # A new turn costs three tokens or more, beside the word.
        return _next_tokens(continued) if 0 < before < after < before + 4 else []

    def _check_media(self) -> None:
        frame = Frame.from_image(Image.new("RGB", (112, 112), "grey"), 0.0)
        sound = Sound(0.0, np.zeros(SAMPLE_RATE, np.int16))
        samples = {
            "pictures": Footage(0, 1, (frame, frame), None) if self.media & {"image", "video"} else None,
            "sound": Footage(0, 1, (), sound) if "audio" in self.media else None,
        }
        for kind, footage in samples.items():
            try:
                if footage:
                    self._send_probe(replace(_PROBE_PROMPT, opening=(footage,)))
            except Rejected as error:
                raise ModelError(
                    f"{self._settings.model} at {self._settings.url} does not take {kind}: {error}. List only what it "
                    "takes, as in `--set 'reasoning.media=[image]'`, or `[]` for a model of text alone."
                ) from None


def _continuing(body: Json, prefix: str) -> Json:
    return {
        **body,
        "messages": [*body["messages"], {"role": "assistant", "content": prefix}],
        "continue_final_message": True,
        "add_generation_prompt": False,
        "max_tokens": 1,
        "temperature": 0,
        "logprobs": True,
        "top_logprobs": _TOP_TOKENS,
    }


def _tokens(completion: Json) -> tuple[int | None, int | None]:
    """Those of the prompt and of the reply. Some servers count hidden thinking only in the total."""
    usage = completion.get("usage")
    counts = {name: value for name, value in usage.items() if isinstance(value, int)} if isinstance(usage, dict) else {}
    prompt, reply = counts.get("prompt_tokens"), counts.get("completion_tokens")
    if prompt is not None and "total_tokens" in counts:
        reply = max(reply or 0, counts["total_tokens"] - prompt)
    return prompt, reply


def _next_tokens(completion: Json) -> list[tuple[str, float]]:
    """The likeliest first tokens of a completion, with their probabilities, best first."""
    positions = (completion["choices"][0].get("logprobs") or {}).get("content") or [{}]
    listed = [(entry["token"], math.exp(entry["logprob"])) for entry in positions[0].get("top_logprobs") or ()]
    return sorted(listed, key=lambda entry: -entry[1])
