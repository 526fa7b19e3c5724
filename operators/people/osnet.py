"""Appearance from OSNet x1.0, through torchreid."""

import pickle
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import normalize

from mmsi.settings.people import PeopleSettings
from operators import hardware
from operators.people.pixels import stacked, standardised

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Cython evaluation")
    from torchreid.reid.models import build_model

_SIZE = (128, 256)
_IMAGENET_CLASSES = 1000
# torchreid's trainer stores its rank-1 score as a NumPy number, under the name that NumPy 1 or 2 gives it.
_SCALAR = np.float64(0).__reduce__()[0]
_NUMBERS = [
    (_SCALAR, "numpy.core.multiarray.scalar"),
    _SCALAR,
    np.dtype,
    np.dtypes.Float32DType,
    np.dtypes.Float64DType,
]


def load(file: Path, settings: PeopleSettings) -> "Osnet":
    return Osnet(file, settings.dtype)


class Osnet:
    def __init__(self, file: Path, dtype: str) -> None:
        self.device, self.dtype = hardware.device(), hardware.number_type(dtype)
        weights = _read_weights(file)
        # torchreid's own loaders fetch ImageNet weights, and pass over every weight that does not fit.
        model = build_model("osnet_x1_0", _identities(weights), pretrained=False)
        wanted = model.state_dict()
        unfit = [name for name in weights if name not in wanted or weights[name].shape != wanted[name].shape]
        unfit += [name for name in wanted if name not in weights and not name.endswith("num_batches_tracked")]
        if unfit:
            raise ValueError(
                f"it is not OSNet x1.0: {len(unfit)} weights are missing or do not fit, such as {unfit[0]}"
            )
        model.load_state_dict(weights)
        self._model = model.to(self.device, self.dtype).eval()

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Image.Image]) -> NDArray[np.float32]:
        pixels = standardised(stacked(crops, _SIZE, Image.Resampling.BILINEAR)).to(self.device, self.dtype)
        return normalize(self._model(pixels).float(), dim=-1).cpu().numpy()


def _read_weights(file: Path) -> dict[str, torch.Tensor]:
    try:
        with torch.serialization.safe_globals(_NUMBERS):
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError("it is damaged, or holds objects other than weights, which could run code") from error
    return {name.removeprefix("module."): weight for name, weight in saved.get("state_dict", saved).items()}


def _identities(weights: dict[str, torch.Tensor]) -> int:
    """The number of people in the training set. Only the classifier's size tells ReID weights from ImageNet ones."""
    if "classifier.weight" not in weights:
        raise ValueError("it has no OSNet classifier, so nothing shows that these are person-ReID weights")
    classes = len(weights["classifier.weight"])
    if classes == _IMAGENET_CLASSES:
        raise ValueError("these are ImageNet weights (1000 classes), and naming people needs person-ReID weights")
    return classes
