"""A batch of prompts in the static cache, ready to read or write replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from operators.reasoning.attention import Extension, Packed, run_decoder
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.engine import LogitsRequest, Sampling, shared_length
from operators.reasoning.stepper import Stepper

# Enough tokens to keep the device busy. More would only take memory, and on a CPU fall out of its caches.
_TOKENS_A_PASS = {"cuda": 16_384, "cpu": 1024}


@dataclass(frozen=True, slots=True, eq=False)
class Tokens:
    embeddings: torch.Tensor
    positions: torch.Tensor  # Axes by tokens.


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    opening: torch.Tensor  # Its keys and values.
    body: Tokens
    last_token: int
    last_position: int

    @property
    def length(self) -> int:
        """Without the last token."""
        return self.opening.shape[-2] + len(self.body.embeddings)


@dataclass(slots=True)
class _Sequence:
    """A row's state. `fed` is what its slot holds after the prompt: the held-back token, then a reply."""

    row: int
    length: int
    last_token: int
    last_position: int
    fed: list[int]


class BatchSession:
    def __init__(self, chat: ChatModel, stepper: Stepper, rows: Sequence[Row], adapter: str | None) -> None:
        self._chat, self._stepper, self._adapter = chat, stepper, adapter
        self._slots = [_Sequence(n, row.length, row.last_token, row.last_position, []) for n, row in enumerate(rows)]
        for slot, row in enumerate(rows):
            stepper.cache[slot, ..., : row.opening.shape[-2], :] = row.opening
        bodies = [
            (Extension(n, row.opening.shape[-2], len(row.body.embeddings)), row.body) for n, row in enumerate(rows)
        ]
        for group in _groups(bodies, _TOKENS_A_PASS[stepper.cache.device.type]):
            self._extend(group)

    def read(self, readings: Sequence[LogitsRequest]) -> list[torch.Tensor]:
        model, work = self._chat.model, []
        slot_of = {sequence.row: slot for slot, sequence in enumerate(self._slots)}
        for reading in readings:
            sequence = self._slots[slot_of[reading.row]]
            wanted = [sequence.last_token, *reading.reply]
            kept = min(shared_length(sequence.fed, wanted), len(wanted) - reading.count)
            sequence.fed = wanted
            positions = torch.arange(kept, len(wanted), device=model.device) + sequence.last_position
            embeddings = model.get_input_embeddings()(torch.tensor(wanted[kept:], device=model.device))
            extension = Extension(slot_of[reading.row], sequence.length + kept, len(wanted) - kept)
            work.append((extension, Tokens(embeddings, positions.expand(self._chat.position_axes, -1))))
        hidden = self._extend(work).split([extension.count for extension, _ in work])
        needed = torch.cat([states[-reading.count :] for states, reading in zip(hidden, readings, strict=True)])
        return list(model.get_output_embeddings()(needed).split([reading.count for reading in readings]))

    def write(self, seeds: dict[int, int | None], writing: Sampling) -> dict[int, list[int]]:
        replies: dict[int, list[int]] = {row: [] for row in seeds}
        chance = {row: np.random.default_rng(seed) for row, seed in seeds.items() if seed is not None}
        for sequence in self._slots:
            sequence.fed = []
        unfinished = set(seeds)
        while unfinished:
            active = self._bring_forward(unfinished)
            tokens = [replies[s.row][-1] if replies.get(s.row) else s.last_token for s in self._slots]
            inputs = [
                (token, sequence.last_position + len(sequence.fed), sequence.length + len(sequence.fed))
                for token, sequence in zip(tokens, self._slots, strict=True)
            ]
            logits = self._stepper(inputs, len(active), self._adapter)
            draws = [chance[sequence.row].random() if sequence.row in chance else None for sequence in active]
            for sequence, fed, token in zip(active, tokens, _choose(logits, draws, writing.temperature), strict=False):
                sequence.fed.append(fed)
                reply = replies[sequence.row]
                if token not in self._chat.stop_ids:
                    reply.append(token)
                if token in self._chat.stop_ids or len(reply) >= writing.limit or writing.is_done(reply):
                    unfinished.remove(sequence.row)
        return replies

    def _bring_forward(self, unfinished: set[int]) -> list[_Sequence]:
        """Move the unfinished sequences into the first slots, so that a step runs over those alone."""
        slots, cache, count = self._slots, self._stepper.cache, len(unfinished)
        vacant = [slot for slot in range(count) if slots[slot].row not in unfinished]
        waiting = [slot for slot in range(count, len(slots)) if slots[slot].row in unfinished]
        for front, back in zip(vacant, waiting, strict=True):
            # A swap, since the finished one has yet to be scored.
            used = max(slots[slot].length + len(slots[slot].fed) for slot in (front, back))
            first, second = cache[front, ..., :used, :], cache[back, ..., :used, :]
            held = first.clone()
            first.copy_(second)
            second.copy_(held)
            slots[front], slots[back] = slots[back], slots[front]
        return slots[:count]

    def _extend(self, work: Sequence[tuple[Extension, Tokens]]) -> torch.Tensor:
        embeddings = torch.cat([tokens.embeddings for _, tokens in work])
        positions = torch.cat([tokens.positions for _, tokens in work], dim=1)
        attend = Packed(self._stepper.cache, [extension for extension, _ in work])
        return run_decoder(self._chat.decoder, embeddings[None], positions[:, None], attend)[0]


def _groups(work: Sequence[tuple[Extension, Tokens]], budget: int) -> Iterator[list[tuple[Extension, Tokens]]]:
    group: list[tuple[Extension, Tokens]] = []
    for item in work:
        if group and sum(extension.count for extension, _ in [*group, item]) > budget:
            yield group
            group = []
        group.append(item)
    if group:
        yield group


def _choose(logits: torch.Tensor, draws: Sequence[float | None], temperature: float) -> list[int]:
    """The likeliest token, or for a row with a draw from 0 to 1, the token at that point of its distribution."""
    greedy = logits.argmax(-1).tolist()
    if all(draw is None for draw in draws):
        return greedy
    cumulative = (logits.float() / temperature).softmax(-1).cumsum(-1)
    points = cumulative.new_tensor([[draw or 0.0] for draw in draws]) * cumulative[:, -1:]
    sampled = torch.searchsorted(cumulative, points)[:, 0].tolist()
    return [best if draw is None else drawn for best, drawn, draw in zip(greedy, sampled, draws, strict=True)]
