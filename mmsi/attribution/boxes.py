"""Boxes around people, and their geometry."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL import Image

from mmsi.records import Box


@dataclass(frozen=True, slots=True)
class Detection:
    box: Box
    confidence: float


def detections(corners: Iterable[Sequence[float]], confidences: Iterable[float]) -> list[Detection]:
    """A detector's output, cut to the picture and ordered left to right. Boxes with no area are dropped."""
    found = [Detection(inside(box), confidence) for box, confidence in zip(corners, confidences, strict=True)]
    return sorted((one for one in found if area(one.box) > 0), key=lambda one: centre(one.box))


def inside(corners: Sequence[float]) -> Box:
    """The part of a box that lies on the picture."""
    left, top, right, bottom = (min(1.0, max(0.0, float(value))) for value in corners)
    return left, top, right, bottom


def in_pixels(box: Box, size: tuple[int, int]) -> Box:
    return box[0] * size[0], box[1] * size[1], box[2] * size[0], box[3] * size[1]


def crop(image: Image.Image, box: Box) -> Image.Image:
    """Rounded outwards, so that it is never empty."""
    left, top, right, bottom = in_pixels(box, image.size)
    return image.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def area(box: Box) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def shared_area(one: Box, other: Box) -> float:
    return area((max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])))


def iou(one: Box, other: Box) -> float:
    shared = shared_area(one, other)
    return shared / (area(one) + area(other) - shared) if shared else 0.0
