"""SpeechBrain's ECAPA-TDNN.

SpeechBrain's own loader runs whatever Python a checkpoint's hyperparams.yaml names, and downloads what it points to.
Here that file is read as data: it gives the sizes of three known classes and nothing else.
"""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from numpy.typing import NDArray
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.processing.features import InputNormalization
from speechbrain.utils.importutils import LazyModule

from mmsi.attribution.voice_prints import ECAPA_SCALE, Floats, unit
from mmsi.media import Waveform, sample_count
from operators import hardware
from operators.speaker.encoder import passes

_SHORTEST = sample_count(0.5)
_LONGEST = sample_count(30)  # Longer sound is embedded in parts, which bounds memory.
_LENGTHS_PER_OCTAVE = 3

# SpeechBrain registers its former module names as stand-ins that import optional packages as soon as they are looked
# at. That breaks every library which walks through sys.modules, and nothing here uses those names.
for _name in [name for name, module in sys.modules.items() if issubclass(type(module), LazyModule)]:
    del sys.modules[_name]


def load(folder: Path, dtype: str, samples_per_pass: int) -> "Ecapa":
    return Ecapa(folder, dtype, samples_per_pass)


class Ecapa:
    scale = ECAPA_SCALE

    def __init__(self, folder: Path, dtype: str, samples_per_pass: int) -> None:
        described = yaml.compose((folder / "hyperparams.yaml").read_text(), yaml.SafeLoader)
        entries = {key.value: value for key, value in described.value} if described else {}
        self._device, self._dtype = hardware.device(), hardware.number_type(dtype)
        self._features = _build(Fbank, "compute_features", entries).to(self._device).eval()
        self._normalise = _build(InputNormalization, "mean_var_norm", entries).to(self._device).eval()
        if self._normalise.norm_type != "sentence":
            raise ValueError("hyperparams.yaml must normalise each sentence by itself (norm_type: sentence)")
        self._model = _build(ECAPA_TDNN, "embedding_model", entries)
        self._model.load_state_dict(torch.load(folder / "embedding_model.ckpt", map_location="cpu", weights_only=True))
        self._model.to(self._device).eval()
        self._size = self._model.fc.conv.out_channels
        self._samples_per_pass = samples_per_pass
        self.details: Mapping[str, object] = {
            "backend": "speechbrain-ecapa",
            "device": self._device.type,
            "dtype": str(self._dtype).removeprefix("torch."),
        }

    def __call__(self, waveforms: Sequence[Waveform]) -> Floats:
        # Zero padding leaks through the convolutions, whatever lengths the model is told. So each waveform is
        # repeated up to the next of a few standard lengths, and only equal lengths share a pass.
        by_length: defaultdict[int, list[tuple[int, Waveform]]] = defaultdict(list)
        for owner, waveform in enumerate(waveforms):
            for part in np.array_split(waveform, max(1, math.ceil(len(waveform) / _LONGEST))):
                by_length[_standard_length(len(part))].append((owner, part))
        sums = np.zeros((len(waveforms), self._size), np.float32)
        for length, parts in by_length.items():
            for chosen in passes([length] * len(parts), self._samples_per_pass):
                batch = np.stack([np.resize(parts[index][1], length) for index in chosen])
                np.add.at(sums, [parts[index][0] for index in chosen], self._embed(batch))
        return unit(sums)

    def views(self, reference: Waveform) -> list[Waveform]:
        return [reference]  # The model removes each band's mean, and with it the microphone and the level.

    def _embed(self, batch: NDArray[np.float32]) -> Floats:
        with torch.inference_mode():
            whole = torch.ones(len(batch), device=self._device)
            features = self._normalise(self._features(torch.from_numpy(batch).to(self._device)), whole)
            with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
                return unit(self._model(features)[:, 0].float().cpu().numpy())


def _standard_length(samples: int) -> int:
    steps = math.ceil(_LENGTHS_PER_OCTAVE * math.log2(max(samples, _SHORTEST) / _SHORTEST))
    return round(_SHORTEST * 2 ** (steps / _LENGTHS_PER_OCTAVE))


def _build(kind: type, key: str, entries: Mapping[str, yaml.Node]) -> Any:
    node = entries.get(key)
    if node is None or node.tag != f"!new:{kind.__module__}.{kind.__name__}":
        raise ValueError(f"hyperparams.yaml must make `{key}` a {kind.__module__}.{kind.__name__}")
    return kind(**{name.value: _plain(value, entries) for name, value in node.value or ()})


def _plain(node: yaml.Node, entries: Mapping[str, yaml.Node]) -> object:
    if node.tag == "!ref" and (match := re.fullmatch(r"<(\w+)>", node.value)):
        return _plain(entries[match[1]], entries)
    if isinstance(node, yaml.SequenceNode) and node.tag == yaml.SafeLoader.DEFAULT_SEQUENCE_TAG:
        return [_plain(item, entries) for item in node.value]
    if node.tag.startswith("!"):
        raise ValueError(f"hyperparams.yaml may give the model only plain values, not {node.tag}")
    return yaml.SafeLoader("").construct_document(node)
