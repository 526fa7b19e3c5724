"""TimeChat: a frozen image encoder, the connector and a language model."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import nn
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from operators.timechat.config import TimeChatConfig
from operators.timechat.connector import Connector
from operators.timechat.inputs import Input, Video

_MAX_PATCHES = 96 * 257  # One of the paper's videos: bounds the encoder's memory, whatever the batch.


def image_encoder(config: TimeChatConfig) -> Any:
    """EVA's ViT followed by InstructBLIP's LayerNorm, with weights yet to be loaded."""
    encoder = transformers.InstructBlipVisionModel(
        transformers.InstructBlipVisionConfig(
            **config.vision.for_transformers(),
            image_size=config.image_size,
            patch_size=config.patch_size,
            initializer_range=config.vision.width**-0.5,
        )
    )
    encoder.post_layernorm.eps = 1e-5  # The official one has torch's default, and not that of EVA's own layers.
    return encoder.requires_grad_(False).eval()


class TimeChat(nn.Module):
    def __init__(self, vision: Any, connector: Connector, language: Any) -> None:
        super().__init__()
        self.vision, self.connector, self.language = vision, connector, language

    def video_tokens(self, videos: Sequence[Video]) -> list[torch.Tensor]:
        """Videos of one shape share a pass. None is padded, so its tokens do not depend on the others."""
        device = self.language.device
        found: dict[Video, torch.Tensor] = {}
        for shape in dict.fromkeys(video.time_ids.shape for video in videos):
            alike = [video for video in videos if video.time_ids.shape == shape]
            patches = self._patches(torch.cat([video.pixels for video in alike])).unflatten(0, (len(alike), -1))
            ids = torch.stack([video.time_ids for video in alike]).to(device)
            mask = torch.stack([video.time_mask for video in alike]).to(device)
            found.update(zip(alike, self.connector(patches, ids, mask), strict=True))
        return [found[video] for video in videos]

    def embed(self, asked: Input, video_tokens: torch.Tensor, answer: Sequence[int] = ()) -> torch.Tensor:
        ids = torch.tensor([*asked.before, *asked.after, *answer], device=self.language.device)
        text, cut = self.language.get_input_embeddings()(ids), len(asked.before)
        return torch.cat([text[:cut], video_tokens.to(text.dtype), text[cut:]])

    def forward(self, inputs: Sequence[Input], answers: Sequence[Sequence[int]]) -> torch.Tensor:
        """The cross-entropy of each token of the answers, one answer after another."""
        tokens = self.video_tokens([asked.video for asked in inputs])
        rows = [
            self.embed(asked, video, answer[:-1]) for asked, video, answer in zip(inputs, tokens, answers, strict=True)
        ]
        # Padding comes last, where causal attention keeps it from every real token.
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        states = self.language.get_decoder()(inputs_embeds=padded, use_cache=False).last_hidden_state
        ends = [state[asked.length - 1 : len(row)] for state, asked, row in zip(states, inputs, rows, strict=True)]
        logits = self.language.get_output_embeddings()(torch.cat(ends))
        targets = torch.tensor([token for answer in answers for token in answer], device=logits.device)
        return nn.functional.cross_entropy(logits.float(), targets, reduction="none")

    @torch.no_grad()
    def _patches(self, pixels: torch.Tensor) -> torch.Tensor:
        device = self.language.device
        mean, spread = (torch.tensor(values, device=device) for values in (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))
        chunks = pixels.split(max(1, _MAX_PATCHES // self.vision.embeddings.num_positions))
        images = (((chunk.to(device) / 255 - mean) / spread).permute(0, 3, 1, 2) for chunk in chunks)
        return torch.cat([self.vision(pixel_values=image).last_hidden_state for image in images])
