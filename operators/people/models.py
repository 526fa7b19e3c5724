"""The two kinds of model in this stage, and the choice of their back ends."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from mmsi.attribution.boxes import Detection
from mmsi.settings.people import PeopleSettings
from operators.runtime import Runtime, loading


class Detector(Protocol):
    device: torch.device
    dtype: torch.dtype

    def __call__(self, images: Sequence[Image.Image]) -> list[list[Detection]]:
        """The people in RGB pictures of one size."""


class Embedder(Protocol):
    def __call__(self, crops: Sequence[Image.Image]) -> NDArray[np.float32]:
        """A unit vector for each RGB crop."""


def load_detector(settings: PeopleSettings, runtime: Runtime) -> Detector:
    return _load(settings.detector_backend, "people.detector", settings, runtime)


def load_embedder(settings: PeopleSettings, runtime: Runtime) -> Embedder:
    return _load(settings.appearance_backend, "people.appearance", settings, runtime)


def _load(backend: str, setting: str, settings: PeopleSettings, runtime: Runtime) -> Any:
    name = settings.checkpoints()[setting]
    path = runtime.fetch(name, setting)
    with loading(name, setting):
        return import_module(f"operators.people.{backend}").load(path, settings)
