"""People found by YOLO, through ultralytics."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from mmsi.attribution.boxes import Detection, detections
from mmsi.checkpoints import cached
from mmsi.errors import Refusal
from mmsi.settings.people import PeopleSettings
from operators import hardware


def load(file: Path, settings: PeopleSettings) -> "Yolo":
    return Yolo(file, settings.dtype, settings.confidence)


class Yolo:
    def __init__(self, file: Path, dtype: str, min_confidence: float) -> None:
        self.device, self.dtype = hardware.device(), hardware.number_type(dtype, on_gpu=torch.float16)
        if self.dtype != torch.float32 and (self.dtype, self.device.type) != (torch.float16, "cuda"):
            raise Refusal(f"YOLO cannot run with people.dtype={dtype} here. Use auto, float32, or float16 on a GPU.")
        self._min_confidence = min_confidence
        self._model = import_ultralytics().YOLO(file)
        self._people = [index for index, label in self._model.names.items() if label.lower() == "person"]
        if not self._people:
            raise ValueError("it has no class named `person`")

    def __call__(self, images: Sequence[Image.Image]) -> list[list[Detection]]:
        threads = torch.get_num_threads()
        results = self._model.predict(
            [np.ascontiguousarray(np.asarray(image)[..., ::-1]) for image in images],  # It reads arrays as BGR.
            classes=self._people,
            conf=self._min_confidence,
            device=self.device,
            quantize=self.dtype.itemsize * 8,
            verbose=False,
        )
        torch.set_num_threads(threads)  # Its first call may choose a number of its own.
        return [detections(result.boxes.xyxyn.tolist(), result.boxes.conf.tolist()) for result in results]


def import_ultralytics() -> Any:
    """The library, kept offline and made to read checkpoints with `weights_only` and its list of known layers."""
    # Read once, on import. Without them it probes the network, sends analytics, runs pip and unpickles anything.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ULTRALYTICS_SAFE_LOAD="1")
    os.environ.setdefault("YOLO_CONFIG_DIR", str(cached("ultralytics", lambda _: None)))
    open_image = Image.open
    import ultralytics
    from ultralytics.nn import tasks

    Image.open = open_image  # Its replacement answers any unreadable image by trying to install a plug-in.
    if not getattr(tasks, "SAFE_LOAD", False):
        raise ValueError(
            "ultralytics would unpickle it without an allow-list. Install ultralytics 8.4.190 or later, "
            "and set ULTRALYTICS_SAFE_LOAD=1 if your own code imports it first"
        )
    return ultralytics
