"""The back end for a model in this process: batching, adapters, the context limit and memory."""

import gc
import logging
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Draft, Footage, Request, Response
from mmsi.reasoning.replies import ANSWER_CLOSE, is_complete
from mmsi.settings.reasoning import ReasoningSettings
from operators.reasoning.adapters import Adapters
from operators.reasoning.batched import BatchedEngine
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.engine import Engine, Prepared, Sampling, Session
from operators.reasoning.plain import PlainEngine
from operators.reasoning.scoring import endings, score
from operators.runtime import Runtime

_ANSWER_ROOM = 48  # Tokens for closing a trace and naming a player, even at one a letter.
_MOST_WORKERS = 8

logger = logging.getLogger(__name__)


class InProcess:
    def __init__(self, chat: ChatModel, adapters: Adapters, settings: ReasoningSettings, runtime: Runtime) -> None:
        self.chat, self.adapters, self._settings = chat, adapters, settings
        self.engine: Engine[Any] = PlainEngine(chat)
        if chat.batchable:
            self.engine = BatchedEngine(chat, settings.cache_gb * 2**30, settings.cuda_graphs)
        self.batch_size = runtime.batch_size
        self._context = min(settings.context, chat.context or settings.context)
        self._writing = Sampling(settings.max_new_tokens, settings.temperature, self._has_answered)
        self._workers = min(runtime.threads, _MOST_WORKERS)

    @property
    def media(self) -> frozenset[str]:
        return self.chat.media

    @property
    def details(self) -> Mapping[str, object]:
        model = self.chat.model
        return {
            "backend": "model",
            "model_type": model.config.model_type,
            "device": model.device.type,
            "dtype": str(model.dtype).removeprefix("torch."),
            "quick_arithmetic": self.chat.arithmetic,
            "engine": "batched" if self.chat.batchable else "plain",
            "context": self._context,
        }

    def __call__(self, requests: Sequence[Request]) -> list[Response | SampleError]:
        waiting = deque(sorted(range(len(requests)), key=lambda n: (requests[n].adapter or "", _size(requests[n]))))
        prepared: dict[int, Future[tuple[Prepared, int]]] = {}
        done: dict[int, Response | SampleError] = {}
        with ThreadPoolExecutor(self._workers, thread_name_prefix="preprocess") as workers:
            while waiting:
                # The next batch is preprocessed while this one runs, and no more than that is held.
                ahead = list(waiting)[: 2 * self.batch_size]
                prepared |= {n: workers.submit(self._fit, requests[n]) for n in ahead if n not in prepared}
                adapter = requests[ahead[0]].adapter
                batch = [n for n in ahead[: self.batch_size] if requests[n].adapter == adapter]
                outcomes = self._within_memory([(requests[n], prepared[n]) for n in batch])
                for outcome in outcomes:
                    done[waiting[0]] = outcome
                    del prepared[waiting.popleft()]
        return [done[n] for n in range(len(requests))]

    def _fit(self, request: Request) -> tuple[Prepared, int]:
        """The prompt with as many frames as the context holds, and how many that leaves out."""
        limit, total = self._context - self._room(request), request.prompt.frame_count
        whole = self.engine.prepare(request.prompt)
        if whole.length <= limit:
            return whole, 0
        best = self.engine.prepare(request.prompt.thinned(0)) if total else whole
        if best.length > limit:
            raise SampleError(
                f"the prompt has {best.length} tokens without any frame and the reply needs {self._room(request)}, "
                f"but the context holds {self._context}. Shorten the sample, or raise reasoning.context."
            )
        fits, too_many = 0, total
        while too_many - fits > 1:
            keep = (fits + too_many) // 2
            tried = self.engine.prepare(request.prompt.thinned(keep))
            best, fits, too_many = (tried, keep, too_many) if tried.length <= limit else (best, fits, keep)
        return best, total - fits

    def _room(self, request: Request) -> int:
        return _ANSWER_ROOM + (self._writing.limit if request.seeds else 0)

    def _within_memory(
        self, batch: Sequence[tuple[Request, Future[tuple[Prepared, int]]]]
    ) -> list[Response | SampleError]:
        """The batch's outcomes, or none if it must be tried again in halves."""
        for may_retry in (True, False):
            try:
                return self._run(batch)
            except (MemoryError, RuntimeError) as error:
                if not _is_out_of_memory(error):
                    raise
            # Only outside the handler does the traceback let go of the tensors.
            self.engine.release()
            gc.collect()
            torch.cuda.empty_cache()
            if len(batch) > 1 and may_retry:
                self.batch_size = len(batch) // 2
                logger.warning("Reasoning ran out of memory, and goes on in batches of %d.", self.batch_size)
                return []
        return [SampleError("the model ran out of memory on this sample alone. Lower reasoning.max_frames.")]

    @torch.inference_mode()
    def _run(self, batch: Sequence[tuple[Request, Future[tuple[Prepared, int]]]]) -> list[Response | SampleError]:
        def usable() -> Iterator[Prepared]:
            return (future.result()[0] for _, future in batch if not isinstance(future.exception(), SampleError))

        adapter = batch[0][0].adapter
        self.adapters.use(adapter)
        session = self.engine.open(usable(), adapter, max(self._room(request) for request, _ in batch))
        rows = [(request, future.result()[1]) for request, future in batch if future.exception() is None]
        responses = iter(self._respond(session, rows))
        errors = [future.exception() for _, future in batch]
        return [error if isinstance(error, SampleError) else next(responses) for error in errors]

    def _respond(self, session: Session, rows: Sequence[tuple[Request, int]]) -> list[Response | SampleError]:
        requests = dict(enumerate(request for request, _ in rows))
        asked = {row: endings(self.chat, (), one.options) for row, one in requests.items() if one.score_directly}
        direct = score(session, asked)
        drafts: dict[int, list[Draft]] = {row: [] for row in requests}
        for turn in range(max((len(request.seeds) for request in requests.values()), default=0)):
            seeds = {row: request.seeds[turn] for row, request in requests.items() if turn < len(request.seeds)}
            written = session.write(seeds, self._writing)
            scored = [row for row in written if requests[row].score_drafts]
            scores = score(session, {row: endings(self.chat, written[row], requests[row].options) for row in scored})
            for row, tokens in written.items():
                drafts[row].append(Draft(self.chat.decode(tokens).strip(), scores.get(row)))
        return [_checked(Response(direct.get(n), tuple(drafts[n]), dropped)) for n, (_, dropped) in enumerate(rows)]

    def _has_answered(self, tokens: Sequence[int]) -> bool:
        tail = tokens[-len(ANSWER_CLOSE) :]
        return ANSWER_CLOSE in self.chat.decode(tail) and is_complete(self.chat.decode(tokens))


def _size(request: Request) -> float:
    """Roughly a prompt's tokens, known before it is preprocessed."""
    size = 0.0
    for part in request.prompt.parts:
        if isinstance(part, Footage):
            size += 50 * len(part.frames) + (25 * (part.end - part.start) if part.sound else 0)
        else:
            size += len(part) / 4 if isinstance(part, str) else 150
    return size


def _checked(response: Response) -> Response | SampleError:
    scores = [*(response.direct or ()), *(value for draft in response.drafts for value in draft.scores or ())]
    if all(map(math.isfinite, scores)):
        return response
    return SampleError("the model's scores are not numbers. If it overflowed, set reasoning.dtype=float32.")


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)
