"""How a prompt becomes TimeChat's input, in training and at inference alike."""

import hashlib
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from mmsi.errors import SampleError
from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Prompt
from mmsi.settings import Settings
from operators.timechat.config import TimeChatConfig

# The released weights were tuned on this exact text, in LLaMA-2's chat format.
BEFORE_VIDEO = "[INST] <<SYS>>\n{system}\n<</SYS>>\n\n<Video>"
AFTER_VIDEO = "</Video> The video contains {count} frames sampled at {times} seconds. {text} [/INST]"
FRAME_SENTENCE = "This frame is sampled at {time} second."

_MAX_SENTENCE_TOKENS = 32
_CROP_AREAS = (0.5, 1.0)
_CROP_RATIO = 4 / 3


@dataclass(frozen=True, slots=True, eq=False)
class Video:
    pixels: torch.Tensor  # Bytes: frames, height, width, RGB.
    time_ids: torch.Tensor  # Frames by tokens, padded to this video's longest sentence.
    time_mask: torch.Tensor
    digest: bytes  # Of all the above.


@dataclass(frozen=True, slots=True, eq=False)
class Input:
    before: list[int]
    video: Video
    after: list[int]
    length: int  # In tokens, the video's included.
    frames_dropped: int


class InputBuilder:
    def __init__(self, config: TimeChatConfig, settings: Settings, tokenizer: Any, bert_tokenizer: Any) -> None:
        self._config, self.tokenizer, self._bert_tokenizer = config, tokenizer, bert_tokenizer
        self.context, self._reply = min(settings.reasoning.context, config.context), settings.timechat.max_new_tokens
        # The first call may reconfigure a tokenizer, which threads cannot do at once.
        self._encode("")
        if max(self._sentences(["0.123456789"])[0]) >= config.time_vocabulary:
            raise ValueError(f"the frame Q-Former has too few embeddings for the {config.time_tokenizer} tokenizer")

    def __call__(self, prompt: Prompt, crop: random.Random | None = None) -> Input:
        """With as many frames as the context holds. `crop` draws training's random crop, one for all frames."""
        total = prompt.frame_count
        if not total:
            raise SampleError("TimeChat answers from frames, and this sample has none. Give it a video.")
        text = text_of(prompt)
        before = [self.tokenizer.bos_token_id, *self._encode(BEFORE_VIDEO.format(system=prompt.system))]
        for keep in range(min(total, self._config.frame_positions), 0, -1):
            frames, times = _timed_frames(prompt.thinned(keep))
            after = self._encode(AFTER_VIDEO.format(count=keep, times=", ".join(times), text=text))
            length = len(before) + self._config.video_tokens(keep) + len(after)
            if length + self._reply <= self.context:
                return Input(before, self._video(frames, times, crop), after, length, total - keep)
        raise SampleError(
            f"the prompt has {length} tokens with a single frame and the reply needs {self._reply}, but TimeChat's "
            f"context holds {self.context}. Shorten the sample's text, or lower timechat.max_new_tokens."
        )

    def answer(self, asked: Input, text: str) -> list[int]:
        """A training answer with its closing token, cut where the context ends."""
        return [*self._encode(text), self.tokenizer.eos_token_id][: self.context - asked.length]

    def _encode(self, text: str) -> list[int]:
        # "</s>" in a caption must not become a special token.
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def _sentences(self, times: Sequence[str]) -> list[list[int]]:
        sentences = [FRAME_SENTENCE.format(time=time) for time in times]
        if self._config.time_tokenizer == "bert":
            return self._bert_tokenizer(sentences)["input_ids"]
        return [[self.tokenizer.bos_token_id, *self._encode(sentence)] for sentence in sentences]

    def _video(self, frames: Sequence[Frame], times: Sequence[str], crop: random.Random | None) -> Video:
        rows = [torch.tensor(ids[:_MAX_SENTENCE_TOKENS]) for ids in self._sentences(times)]
        # Both BERT's [PAD] and the <unk> with which the official code pads LLaMA's tokens are number 0.
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        box = _random_box(crop) if crop else (0.0, 0.0, 1.0, 1.0)
        pixels = np.stack([_square(frame.image(), box, self._config.image_size) for frame in frames])
        digest = hashlib.sha256(pixels.tobytes() + ids.numpy().tobytes()).digest()
        return Video(torch.from_numpy(pixels), ids, mask.long(), digest)


def text_of(prompt: Prompt) -> str:
    return "".join(part for part in prompt.parts if isinstance(part, str)).strip()


def _timed_frames(prompt: Prompt) -> tuple[list[Frame], list[str]]:
    timed = [(frame, part.start) for part in prompt.body if isinstance(part, Footage) for frame in part.frames]
    return [frame for frame, _ in timed], [f"{max(0.0, frame.time - start):.1f}" for frame, start in timed]


def _random_box(rng: random.Random) -> tuple[float, float, float, float]:
    area, ratio = rng.uniform(*_CROP_AREAS), _CROP_RATIO ** rng.uniform(-1, 1)
    width, height = min(1.0, math.sqrt(area * ratio)), min(1.0, math.sqrt(area / ratio))
    left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
    return left, top, min(1.0, left + width), min(1.0, top + height)


def _square(image: Image.Image, box: tuple[float, float, float, float], size: int) -> np.ndarray:
    left, top, right, bottom = box
    region = (left * image.width, top * image.height, right * image.width, bottom * image.height)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, region))
