"""The objects in a frame, of any class that a DETR checkpoint knows."""

from pathlib import Path

import torch
from transformers import AutoImageProcessor, DetrForObjectDetection

from mmsi.media import Frame
from mmsi.reasoning.temporal_prompts import DetectedObject
from operators import hardware
from operators.people.pretrained import load_whole

_LEAST_CONFIDENCE = 0.8
_MOST_OBJECTS = 5  # In one frame. Each costs the language model about twenty tokens.


class FindObjects:
    def __init__(self, folder: Path, dtype: str) -> None:
        self._processor = AutoImageProcessor.from_pretrained(folder)
        self._model = load_whole(DetrForObjectDetection, folder, hardware.number_type(dtype)).to(hardware.device())

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> tuple[DetectedObject, ...]:
        """The surest first."""
        # The frame has its size already, and the processor would enlarge it to several times the cost.
        pixels = self._processor(images=[frame.image()], do_resize=False, return_tensors="pt")["pixel_values"]
        output = self._model(pixel_values=pixels.to(self._model.device, self._model.dtype))
        (found,) = self._processor.post_process_object_detection(output, threshold=_LEAST_CONFIDENCE)
        labels, boxes = found["labels"].tolist(), found["boxes"].float().clamp(0, 1).tolist()
        surest = found["scores"].argsort(descending=True)[:_MOST_OBJECTS].tolist()
        return tuple(DetectedObject(self._model.config.id2label[labels[n]], tuple(boxes[n])) for n in surest)
