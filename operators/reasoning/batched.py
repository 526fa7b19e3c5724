"""The fast engine: a scene's opening and each picture are encoded once, and a batch shares every pass."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import torch

from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Prompt
from operators.reasoning.attention import Extension, Packed, new_cache, run_decoder
from operators.reasoning.chat_model import ChatModel, Medium, Span
from operators.reasoning.engine import shared_length
from operators.reasoning.memory import BoundedCache
from operators.reasoning.session import BatchSession, Row, Tokens
from operators.reasoning.stepper import CudaGraphs, Recorder, Stepper

_MEDIUM = "\ue000"  # Holds a medium's place in the chat text. Prompts never contain it.


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    span: Span
    key: Hashable | None = None  # What it holds, if another prompt may hold the same.


@dataclass(frozen=True, slots=True, eq=False)
class Pieces:
    """A prompt in tokens. Its last token is held back: feeding it is how every reply begins."""

    opening: tuple[Piece, ...]
    body: tuple[Piece, ...]
    last_token: int

    @property
    def length(self) -> int:
        return sum(len(piece.span.ids) for piece in self.opening + self.body) + 1


class BatchedEngine:
    def __init__(self, chat: ChatModel, cache_bytes: float, graphs: bool) -> None:
        self._chat = chat
        self._graphs = graphs and chat.model.device.type == "cuda"
        self._stepper: Stepper | None = None
        self._spans = BoundedCache[Span](cache_bytes / 4, lambda span: sum(t.nbytes for t in span.tensors.values()))
        self._embeddings = BoundedCache[torch.Tensor](cache_bytes / 4, lambda tensor: tensor.nbytes)
        self._openings = BoundedCache[torch.Tensor](cache_bytes / 2, lambda tensor: tensor.nbytes)

    def prepare(self, prompt: Prompt) -> Pieces:
        opening, body = self._chat.flatten(prompt.opening), self._chat.flatten(prompt.body)
        marked = ["".join(item if isinstance(item, str) else _MEDIUM for item in items) for items in (opening, body)]
        text = self._chat.chat_text(prompt.system, "".join(marked))
        runs = [self._chat.encode(run) for run in text.split(_MEDIUM)]
        media = [self._medium(item) for item in opening + body if not isinstance(item, str)]
        last_token = runs[-1].pop()
        # The opening ends inside a run of text. Cutting its tokens, not its letters, keeps them as the model expects.
        seam = marked[0].count(_MEDIUM)
        opening_text = text[: text.rfind(marked[1].strip()) if marked[1].strip() else None].split(_MEDIUM)[seam]
        cut = shared_length(self._chat.encode(opening_text), runs[seam][:-1])
        return Pieces(
            _interleave([*runs[:seam], runs[seam][:cut]], media[:seam]),
            _interleave([runs[seam][cut:], *runs[seam + 1 :]], media[seam:]),
            last_token,
        )

    def open(self, prompts: Iterable[Pieces], adapter: str | None, room: int) -> BatchSession:
        # Each prompt's media is encoded as it arrives, while those after it are still being preprocessed.
        rows = []
        for prompt in prompts:
            start = self._positions(prompt.opening, 0)[1]
            positions, end = self._positions(prompt.body, start)
            body = Tokens(self._embed(prompt.body, adapter), positions)
            rows.append(Row(self._opening(prompt.opening, adapter), body, prompt.last_token, end))
        capacity = max((row.length for row in rows), default=0) + room + 1
        return BatchSession(self._chat, self._stepper_for(len(rows), capacity), rows, adapter)

    def tokens(self, prompt: Pieces, reply: Sequence[int]) -> Tokens:
        """The whole prompt and then `reply`, as the decoder takes them: the input of a training step."""
        pieces = (*prompt.opening, *prompt.body, Piece(Span(torch.tensor([prompt.last_token, *reply]))))
        return Tokens(self._embed(pieces, None), self._positions(pieces, 0)[0])

    def release(self) -> None:
        self._stepper = None
        self._embeddings.clear()
        self._openings.clear()

    def new_recorder(self) -> Recorder | None:
        return CudaGraphs() if self._graphs else None

    def _stepper_for(self, slots: int, capacity: int) -> Stepper:
        """The cache is kept from batch to batch, and with it the graphs."""
        if self._stepper is None or self._stepper.slots < slots or self._stepper.capacity < capacity:
            if self._stepper is not None:
                slots, capacity = max(slots, self._stepper.slots), max(capacity, self._stepper.capacity)
            self._stepper = None  # Free the old one first.
            self._stepper = Stepper(self._chat, slots, capacity, self.new_recorder())
        return self._stepper

    def _medium(self, medium: Medium) -> Piece:
        if isinstance(medium, Footage):
            if medium.sound is not None:
                return Piece(self._chat.span(medium))
            # Several queries may show the same silent video.
            key: Hashable = (medium.end - medium.start, *(hashlib.sha256(one.jpeg).digest() for one in medium.frames))
        elif isinstance(medium, Frame):
            # Its features are kept. Its pixels are twenty times as large, and quick to make again.
            return Piece(self._chat.span(medium), hashlib.sha256(medium.jpeg).digest())
        else:
            key = (medium, self._chat.references.version(medium.location))
        return Piece(self._spans.get_or_make(key, lambda: self._chat.span(medium)), key)

    def _opening(self, pieces: Sequence[Piece], adapter: str | None) -> torch.Tensor:
        def encode() -> torch.Tensor:
            embeddings, positions = self._embed(pieces, adapter), self._positions(pieces, 0)[0]
            cache = new_cache(self._chat.decoder, 1, len(embeddings))
            attend = Packed(cache, [Extension(slot=0, past=0, count=len(embeddings))])
            run_decoder(self._chat.decoder, embeddings[None], positions[:, None], attend)
            return cache[0]

        if any(piece.span.tensors and piece.key is None for piece in pieces):
            return encode()
        content = tuple(piece.key or piece.span.ids.numpy().tobytes() for piece in pieces)
        return self._openings.get_or_make((adapter, content), encode)

    def _embed(self, pieces: Sequence[Piece], adapter: str | None) -> torch.Tensor:
        # An adapter may tune the towers too, so its features are its own.
        names = [piece.key or piece for piece in pieces]
        found = {piece.key: self._embeddings.get((adapter, piece.key)) for piece in pieces if piece.key}
        missing = {name: piece for name, piece in zip(names, pieces, strict=True) if found.get(name) is None}
        embedded = self._chat.embed([piece.span for piece in missing.values()])
        for (name, piece), rows in zip(missing.items(), embedded, strict=True):
            found[name] = self._embeddings.put((adapter, name), rows) if piece.key else rows
        return torch.cat([found[name] for name in names])

    def _positions(self, pieces: Sequence[Piece], start: int) -> tuple[torch.Tensor, int]:
        """The rotary positions, axes by tokens, and the position that follows them."""
        runs = []
        for piece in pieces:
            span = piece.span
            relative = torch.arange(len(span.ids)) if span.positions is None else span.positions
            runs.append(relative.expand(self._chat.position_axes, -1) + start)
            start = int(runs[-1][:, -1].max()) + 1
        return torch.cat(runs, dim=1).to(self._chat.model.device), start


def _interleave(runs: Sequence[list[int]], media: Sequence[Piece]) -> tuple[Piece, ...]:
    texts = [Piece(Span(torch.tensor(run, dtype=torch.long))) for run in runs]
    pieces = [texts[0], *(piece for pair in zip(media, texts[1:], strict=True) for piece in pair)]
    return tuple(piece for piece in pieces if len(piece.span.ids))
