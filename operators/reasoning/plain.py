"""The engine for any architecture: the model's own forward pass and `generate`, one sample at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from mmsi.reasoning.conversation import Prompt
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.engine import LogitsRequest, Sampling


@dataclass(frozen=True, slots=True, eq=False)
class ModelInputs:
    arguments: Mapping[str, Any]

    @property
    def length(self) -> int:
        return self.arguments["input_ids"].shape[1]


class PlainEngine:
    def __init__(self, chat: ChatModel) -> None:
        self._chat = chat

    def prepare(self, prompt: Prompt) -> ModelInputs:
        return ModelInputs(self._chat.inputs(prompt))

    def open(self, prompts: Iterable[ModelInputs], adapter: str | None, room: int) -> "PlainSession":
        return PlainSession(self._chat, list(prompts))

    def release(self) -> None:
        """Nothing is kept between batches."""


class PlainSession:
    def __init__(self, chat: ChatModel, prompts: Sequence[ModelInputs]) -> None:
        self._chat, self._prompts = chat, prompts

    def read(self, readings: Sequence[LogitsRequest]) -> list[torch.Tensor]:
        return [self._read(reading) for reading in readings]

    def write(self, seeds: dict[int, int | None], writing: Sampling) -> dict[int, list[int]]:
        return {row: self._write(row, seed, writing) for row, seed in seeds.items()}

    def _read(self, reading: LogitsRequest) -> torch.Tensor:
        arguments = self._on_device(reading.row)
        reply = arguments["input_ids"].new_tensor([reading.reply])
        additions = {"input_ids": reply, "attention_mask": torch.ones_like(reply)}
        additions |= {key: torch.zeros_like(reply) for key in arguments if key.endswith("token_type_ids")}
        arguments |= {key: torch.cat([arguments[key], added], dim=1) for key, added in additions.items()}
        logits = self._chat.model(**arguments, use_cache=False, logits_to_keep=reading.count).logits
        return logits[0, -reading.count :].clone()

    def _write(self, row: int, seed: int | None, writing: Sampling) -> list[int]:
        start, stops = self._prompts[row].length, self._chat.stop_ids

        def is_done(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
            return torch.tensor([writing.is_done(ids[0, start:].tolist())], device=ids.device)

        # The checkpoint's own sampling settings would make this engine differ from the other.
        sampling = {"temperature": writing.temperature, "top_k": 0, "top_p": 1.0} if seed is not None else {}
        torch.manual_seed(seed or 0)
        written = self._chat.model.generate(
            **self._on_device(row),
            **sampling,
            do_sample=seed is not None,
            repetition_penalty=1.0,
            max_new_tokens=writing.limit,
            eos_token_id=sorted(stops),
            pad_token_id=min(stops),
            stopping_criteria=[is_done],
            use_cache=True,
        )
        return [token for token in written[0, start:].tolist() if token not in stops]

    def _on_device(self, row: int) -> dict[str, Any]:
        model, arguments = self._chat.model, dict(self._prompts[row].arguments)
        for key, value in arguments.items():
            if isinstance(value, torch.Tensor):
                arguments[key] = value.to(model.device, model.dtype if key.startswith("pixel_values") else None)
        return arguments
