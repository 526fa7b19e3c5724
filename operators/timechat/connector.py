"""The trained parts between the image encoder and the language model."""

from collections.abc import Mapping

import torch
import transformers
from torch import nn

from operators.timechat.config import TimeChatConfig
from operators.timechat.weights import place


class Connector(nn.Module):
    """The timestamp-aware frame Q-Former, frame positions, the sliding video Q-Former and the projection."""

    def __init__(self, config: TimeChatConfig, language_width: int) -> None:
        super().__init__()
        self.config, width = config, config.qformer.width
        shared = config.qformer.for_transformers() | {
            "hidden_dropout_prob": config.dropout,
            "attention_probs_dropout_prob": config.dropout,
            "initializer_range": width**-0.5,  # BERT's fixed 0.02 is too small for a narrow model.
        }
        self.frame_queries = nn.Parameter(torch.randn(1, config.frame_queries, width) * width**-0.5)
        self.frame_qformer = transformers.InstructBlipQFormerModel(
            transformers.InstructBlipQFormerConfig(
                **shared,
                vocab_size=config.time_vocabulary,
                encoder_hidden_size=config.vision.width,
                cross_attention_frequency=2,
            )
        )
        self.frame_positions = nn.Embedding(config.frame_positions, width)
        self.video_queries = nn.Parameter(torch.randn(1, config.video_queries, width) * width**-0.5)
        self.video_qformer = transformers.Blip2QFormerModel(
            transformers.Blip2QFormerConfig(
                **shared | {"num_hidden_layers": config.video_layers},
                encoder_hidden_size=width,
                cross_attention_frequency=1,
                use_qformer_text_input=False,
            )
        )
        self.projection = nn.Linear(width, language_width)

    def load(self, weights: Mapping[str, torch.Tensor]) -> None:
        """Raises ValueError unless `weights` fill the connector exactly. The frame positions may be of any number."""
        place(self, resized(weights, "frame_positions.weight", self.config.frame_positions))

    def forward(self, patches: torch.Tensor, time_ids: torch.Tensor, time_mask: torch.Tensor) -> torch.Tensor:
        """From [videos, frames, patches, width] and [videos, frames, text] to [videos, tokens, language width]."""
        videos, frames = patches.shape[:2]
        queries = self.frame_queries.expand(videos * frames, -1, -1)
        mask = torch.cat([time_mask.new_ones(queries.shape[:2]), time_mask.flatten(0, 1)], dim=1)
        states = self.frame_qformer(
            time_ids.flatten(0, 1),
            attention_mask=mask,
            query_embeds=queries,
            encoder_hidden_states=patches.flatten(0, 1).to(queries.dtype),
        ).last_hidden_state
        # As the released weights were trained: the text outputs, padding included, are kept with the queries'.
        states = states.unflatten(0, (videos, frames)) + self.frame_positions.weight[:frames, None]
        starts = range(0, frames, self.config.stride)
        windows = [self._summary(states[:, start : start + self.config.window]) for start in starts]
        return self.projection(torch.cat(windows, dim=1))

    def _summary(self, window: torch.Tensor) -> torch.Tensor:
        queries = self.video_queries.expand(len(window), -1, -1)
        return self.video_qformer(query_embeds=queries, encoder_hidden_states=window.flatten(1, 2)).last_hidden_state


def resized(weights: Mapping[str, torch.Tensor], name: str, count: int) -> dict[str, torch.Tensor]:
    """`weights` with the table of frame positions, `name`, resized by nearest neighbour."""
    table = weights.get(name)
    if table is None or table.ndim != 2 or not len(table):
        return dict(weights)
    return {**weights, name: table[torch.arange(count) * len(table) // count]}
