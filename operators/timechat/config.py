"""What a TimeChat's config.json says. The defaults are the paper's."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from mmsi.settings import Settings
from mmsi.settings.base import Section

_FRAMES = 96


class Stack(Section):
    layers: PositiveInt
    width: PositiveInt
    heads: PositiveInt
    feed_forward: PositiveInt

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"a width of {self.width} cannot be shared among {self.heads} heads")
        return self

    def for_transformers(self) -> dict[str, int]:
        return {
            "num_hidden_layers": self.layers,
            "hidden_size": self.width,
            "num_attention_heads": self.heads,
            "intermediate_size": self.feed_forward,
        }


class Lora(Section):
    rank: PositiveInt = 32
    alpha: PositiveInt = 32


class TimeChatConfig(Section):
    model_type: Literal["timechat"] = "timechat"
    format_version: Literal[1] = 1

    vision: Stack = Stack(layers=39, width=1408, heads=16, feed_forward=6144)
    image_size: PositiveInt = 224
    patch_size: PositiveInt = 14

    qformer: Stack = Stack(layers=12, width=768, heads=12, feed_forward=3072)
    frame_queries: PositiveInt = 32
    time_vocabulary: PositiveInt = 30_523  # BERT's, and one token that the official code adds.
    time_tokenizer: Literal["bert", "llama"] = "bert"
    dropout: float = Field(default=0.1, ge=0, lt=1)

    frame_positions: PositiveInt = _FRAMES
    video_layers: PositiveInt = 2
    video_queries: PositiveInt = 32
    window: PositiveInt = 32
    stride: PositiveInt = 32

    lora: Lora = Lora()  # The released checkpoint does not say how its LoRA weights are scaled.
    context: PositiveInt = 2048

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls().changed(json.loads(file.read_bytes()))
        except ValueError as error:
            raise ValueError(f"{file.name} does not describe a TimeChat: {error}") from error

    def changed(self, fields: object) -> Self:
        """With some fields replaced, at any depth. Raises ValueError for what is no TimeChat."""
        if not isinstance(fields, dict):
            raise ValueError('it must hold fields by name, such as {"window": 16}')
        values = self.model_dump()
        for name, value in fields.items():
            both_nested = isinstance(value, dict) and isinstance(values.get(name), dict)
            values[name] = values[name] | value if both_nested else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
            raise ValueError("; ".join(problems)) from error

    def write(self, file: Path) -> None:
        file.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def under(self, settings: Settings) -> Self:
        """With what the settings override, and a position for each frame that they ask for."""
        frames = settings.temporal.frames or _FRAMES
        chosen = settings.timechat.model_dump(include={"window", "stride", "time_tokenizer"}, exclude_none=True)
        return self.model_copy(update=chosen | {"frame_positions": max(frames, self.frame_positions)})

    def video_tokens(self, frames: int) -> int:
        return self.video_queries * len(range(0, frames, self.stride))
