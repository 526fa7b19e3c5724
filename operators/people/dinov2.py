"""Appearance from DINOv2 patches and colours, in horizontal stripes, with the background masked out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import interpolate, normalize
from transformers import Dinov2Model

from mmsi.settings.people import PeopleSettings
from operators import hardware
from operators.people.colours import colour_bins
from operators.people.pixels import stacked, standardised
from operators.people.pretrained import load_whole
from operators.quick_layers import quicken

_ROWS, _COLUMNS = 14, 7  # Of patches.
_DEPTHS = (0.5, 0.75, 1.0)  # The middle layers keep the cloth's pattern, the last ones its kind.
_PATCH_STRIPES, _COLOUR_STRIPES = 4, 6
_COLOUR_SIZE = (24, 48)
_MASK_SHARPNESS = 12


def load(folder: Path, settings: PeopleSettings) -> "Dinov2":
    return Dinov2(folder, settings.dtype)


class Dinov2:
    def __init__(self, folder: Path, dtype: str) -> None:
        self.device, self.dtype = hardware.device(), hardware.number_type(dtype)
        self._model = load_whole(Dinov2Model, folder, self.dtype).to(self.device)
        self.arithmetic = hardware.quick_arithmetic(dtype)
        if self.arithmetic:
            quicken(self._model, self.arithmetic)
        config = self._model.config
        self._size = (_COLUMNS * config.patch_size, _ROWS * config.patch_size)
        self._layers = [round(depth * config.num_hidden_layers) for depth in _DEPTHS]

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Image.Image]) -> NDArray[np.float32]:
        pixels = standardised(stacked(crops, self._size, Image.Resampling.BICUBIC)).to(self.device, self.dtype)
        states = self._model(pixel_values=pixels, output_hidden_states=True).hidden_states
        layers = [self._model.layernorm(states[n])[:, 1:].float().unflatten(1, (_ROWS, _COLUMNS)) for n in self._layers]
        mask = _person_mask(layers[-1])
        colours = colour_bins(stacked(crops, _COLOUR_SIZE, Image.Resampling.BILINEAR).to(self.device))
        fine_mask = interpolate(mask[:, None], colours.shape[1:3], mode="bilinear")[:, 0]
        parts = [_stripes(patches, mask, _PATCH_STRIPES) for patches in layers]
        parts.append(_stripes(colours, fine_mask, _COLOUR_STRIPES).sqrt())  # So that small patches of colour count.
        joined = torch.cat([normalize(normalize(part, dim=-1).flatten(1), dim=-1) for part in parts], dim=-1)
        return normalize(joined, dim=-1).cpu().numpy()


def _person_mask(patches: torch.Tensor) -> torch.Tensor:
    """How much each patch belongs to the person, who fills the crop's middle and leaves the corners by the head."""
    patches = normalize(patches, dim=-1)
    middle = _bell(_COLUMNS, 0.5, 0.12).expand(_ROWS, _COLUMNS)
    sides = torch.zeros(_ROWS, _COLUMNS)
    sides[:, [0, -1]] = 1
    sides[:2, [0, -1]] = 7
    person, background = (
        normalize(torch.einsum("nyxd,yx->nd", patches, weights.to(patches)), dim=-1) for weights in (middle, sides)
    )
    lead = torch.einsum("nyxd,nd->nyx", patches, person - background)
    return torch.sigmoid(_MASK_SHARPNESS * lead) * _bell(_COLUMNS, 0.5, 0.3).to(patches)


def _stripes(features: torch.Tensor, mask: torch.Tensor, count: int) -> torch.Tensor:
    """Masked sums over stripes that overlap, so that a box a little too tall changes little."""
    rows = torch.einsum("nyxd,nyx->nyd", features, mask)
    weights = torch.stack([_bell(rows.shape[1], (stripe + 0.5) / count, 0.5 / count) for stripe in range(count)])
    return weights.to(rows) @ rows


def _bell(cells: int, middle: float, width: float) -> torch.Tensor:
    return torch.exp(-((((torch.arange(cells) + 0.5) / cells - middle) / width) ** 2) / 2)
