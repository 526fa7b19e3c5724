"""SmolVLM and SmolVLM2."""

from collections.abc import Sequence
from typing import Any

import torch

from mmsi.grouping import groups
from operators.quick_layers import Arithmetic, quicken
from operators.reasoning.chat_model import ChatModel, Medium, Span
from operators.reasoning.references import References

_IMAGES_A_PASS = {"cuda": 16, "cpu": 1}  # One picture already fills a CPU's caches.


class SmolVlm(ChatModel):
    def __init__(self, model: Any, processor: Any, references: References) -> None:
        # Tiling would turn each picture into as many as 17, and the vision tower is most of the cost.
        processor.image_processor.do_image_splitting = False
        super().__init__(model, processor, references)

    @property
    def batchable(self) -> bool:
        return self._decoder_is_plain()

    def quicken(self, arithmetic: Arithmetic) -> None:
        tower = self.model.model.vision_model
        if not any("lora_" in name for name, _ in tower.named_parameters()):
            quicken(tower, arithmetic)
            self.arithmetic = arithmetic

    def span(self, medium: Medium) -> Span:
        image = self.picture(medium)
        found = self.processor(
            text=[self.processor.image_token], images=[[image]], add_special_tokens=False, return_tensors="pt"
        )
        return Span(found["input_ids"][0], tensors={key: found[key] for key in found if key.startswith("pixel_")})

    def embed(self, spans: Sequence[Span]) -> list[torch.Tensor]:
        embedded = super().embed(spans)
        pictures = [index for index, span in enumerate(spans) if span.tensors]
        for batch in groups(pictures, _IMAGES_A_PASS[self.model.device.type]):
            pixels = {
                key: torch.cat([spans[index].tensors[key] for index in batch]).to(self.model.device)
                for key in spans[batch[0]].tensors
            }
            for index, features in zip(batch, self.model.model.get_image_features(**pixels).pooler_output, strict=True):
                embedded[index][spans[index].ids == self.model.config.image_token_id] = features
        return embedded
