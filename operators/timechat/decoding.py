"""Writing a batch of replies, each from a seed of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from mmsi.errors import SampleError
from mmsi.settings.temporal import TimeChatSettings


def write(
    language: Any,
    prompts: Sequence[torch.Tensor],
    seeds: Sequence[int | None],
    settings: TimeChatSettings,
    stop: int,
) -> list[list[int]]:
    """The tokens that follow each prompt's embeddings: sampled, or for a seed of None the likeliest."""
    ones = [torch.ones(len(prompt), dtype=torch.long, device=prompt.device) for prompt in prompts]
    written = language.generate(
        inputs_embeds=torch.nn.utils.rnn.pad_sequence(prompts, batch_first=True, padding_side="left"),
        attention_mask=torch.nn.utils.rnn.pad_sequence(ones, batch_first=True, padding_side="left"),
        logits_processor=transformers.LogitsProcessorList([SeededSampler(seeds, settings)]),
        do_sample=False,
        max_new_tokens=settings.max_new_tokens,
        eos_token_id=stop,
        pad_token_id=stop,
    )
    return [row[: row.index(stop)] if stop in row else row for row in written.tolist()]


class SeededSampler:
    """Samples each row with its own generator and masks all other tokens. `generate` has one generator per batch."""

    def __init__(self, seeds: Sequence[int | None], settings: TimeChatSettings) -> None:
        self._generators = {row: np.random.default_rng(seed) for row, seed in enumerate(seeds) if seed is not None}
        self._temperature, self._nucleus = settings.temperature, transformers.TopPLogitsWarper(settings.top_p)

    def __call__(self, written: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        if logits.isnan().any():
            raise SampleError("the model's scores are not numbers. If it overflowed, set reasoning.dtype=float32.")
        if not self._generators:
            return logits
        rows = list(self._generators)
        cumulative = self._nucleus(written, logits[rows].float() / self._temperature).softmax(-1).cumsum(-1)
        # Above 0, so that the draw never lands on a token that the nucleus has left out.
        points = cumulative.new_tensor([[1 - rng.random()] for rng in self._generators.values()])
        drawn = torch.searchsorted(cumulative, points * cumulative[:, -1:])
        logits = logits.clone()
        logits[rows] = torch.full_like(logits[rows], -torch.inf).scatter(1, drawn, 0.0)
        return logits
