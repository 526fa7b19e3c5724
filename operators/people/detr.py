"""People found by DETR, through Transformers."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from PIL import Image
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import box_convert, nms
from transformers import AutoImageProcessor, DetrForObjectDetection
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

from mmsi.attribution.boxes import Detection, detections
from mmsi.settings.people import PeopleSettings
from operators import hardware
from operators.people.convolutions import fuse_blocks
from operators.people.pretrained import load_whole
from operators.quick_layers import quicken

_SAME_PERSON_IOU = 0.75  # Two of DETR's queries sometimes settle on one person.
_NORM_EPSILON = 1e-5  # Written into the layer's forward pass.


def load(folder: Path, settings: PeopleSettings) -> "Detr":
    return Detr(folder, settings.dtype, settings.frame_size, settings.confidence)


class Detr:
    def __init__(self, folder: Path, dtype: str, size: int, min_confidence: float) -> None:
        self.device, self.dtype = hardware.device(), hardware.number_type(dtype)
        self._size, self._min_confidence = size, min_confidence
        model = load_whole(DetrForObjectDetection, folder, self.dtype)
        self._processor = AutoImageProcessor.from_pretrained(folder)
        people = [index for index, label in model.config.id2label.items() if label.lower() == "person"]
        if not people:
            raise ValueError("it has no class named `person`")
        self._person = people[0]
        _fold_norms(model.model.backbone)
        self._model = model.to(self.device, memory_format=torch.channels_last)
        # Its heads stay in float32, or boxes would move in steps of 3 pixels.
        self.arithmetic = hardware.quick_arithmetic(dtype)
        if self.arithmetic == "bfloat16":
            _in_bfloat16(model.model.backbone.model, model.model.input_projection)
            quicken(model.model, "bfloat16")
        elif self.dtype == torch.float32 and hardware.quick_arithmetic("auto"):
            # The transformer takes a tenth of the time, and in int8 would move boxes several times as far.
            fuse_blocks(model.model.backbone, int8=self.arithmetic == "int8")

    def __call__(self, images: Sequence[Image.Image]) -> list[list[Detection]]:
        # A CPU gains nothing from a batch but memory, and in int8 its frames would share their scales.
        batches = [[image] for image in images] if self.device.type == "cpu" else [list(images)]
        return [people for batch in batches for people in self._detect(batch)]

    @torch.inference_mode()
    def _detect(self, images: list[Image.Image]) -> list[list[Detection]]:
        size = {"max_height": self._size, "max_width": self._size}
        pixels = self._processor(images=images, size=size, return_tensors="pt")["pixel_values"]
        output = self._model(pixel_values=pixels.to(self.device, self.dtype, memory_format=torch.channels_last))
        confidences = output.logits.float().softmax(-1)[..., self._person].cpu()
        corners = box_convert(output.pred_boxes.float(), "cxcywh", "xyxy").clamp(0, 1).cpu()
        return [self._people(*found) for found in zip(corners, confidences, strict=True)]

    def _people(self, corners: torch.Tensor, confidences: torch.Tensor) -> list[Detection]:
        kept = nms(corners, confidences, _SAME_PERSON_IOU)
        kept = kept[confidences[kept] >= self._min_confidence]
        return detections(corners[kept].tolist(), confidences[kept].tolist())


def _fold_norms(backbone: nn.Module) -> None:
    """A frozen norm only scales and shifts, which the convolution before it does for nothing."""
    for parent in list(backbone.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, DetrFrozenBatchNorm2d):
                statistics = norm.running_mean, norm.running_var, _NORM_EPSILON, norm.weight, norm.bias
                conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
                setattr(parent, name, nn.Identity())


def _in_bfloat16(backbone: nn.Module, projection: nn.Module) -> None:
    backbone.bfloat16().register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
    projection.bfloat16().register_forward_hook(lambda _, inputs, features: features.float())
