"""GE2E, the small LSTM voice model of Resemblyzer (Wan et al., 2018)."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from mmsi.attribution.speech import SNIPPET_SECONDS
from mmsi.attribution.voice_prints import GE2E_SCALE, Floats, unit
from mmsi.media import SAMPLE_RATE, Waveform, sample_count
from operators import hardware
from operators.speaker.encoder import passes
from operators.speaker.resemblyzer_weights import FILE
from operators.speaker.spectra import FRAME_RATE, coloured, mel_filters, power_spectra

_BANDS = 40
_LAYERS = 3
_TRAINED_FRAMES = 160  # Longer sound is embedded in overlapping parts of this length, and averaged.
_LEVEL = 10 ** (-19 / 20)  # Its input is power, not its logarithm, so the model is sensitive to loudness.
_VIEWS_PER_SECOND = 5
_FEWEST_VIEWS, _MOST_VIEWS = 16, 64
_COLOUR_POINTS, _COLOUR_DECIBELS = 10, 4.5


def load(path: Path, dtype: str, samples_per_pass: int) -> "Ge2e":
    return Ge2e(path if path.is_file() else path / FILE, dtype, samples_per_pass)


class Ge2e:
    scale = GE2E_SCALE

    def __init__(self, file: Path, dtype: str, samples_per_pass: int) -> None:
        weights = torch.load(file, map_location="cpu", weights_only=True)["model_state"]
        self._size, width = weights["linear.weight"].shape
        lstm = torch.nn.LSTM(_BANDS, width, _LAYERS, batch_first=True)
        self._model = torch.nn.ModuleDict({"lstm": lstm, "linear": torch.nn.Linear(width, self._size)})
        self._model.load_state_dict({name: weights[name] for name in self._model.state_dict()})
        self._device, self._dtype = hardware.device(), hardware.number_type(dtype)
        self._model.to(self._device, self._dtype).eval()
        self._frames_per_pass = samples_per_pass * FRAME_RATE // SAMPLE_RATE
        self.details: Mapping[str, object] = {
            "backend": "ge2e",
            "device": self._device.type,
            "dtype": str(self._dtype).removeprefix("torch."),
        }

    def __call__(self, waveforms: Sequence[Waveform]) -> Floats:
        parts = [(owner, part) for owner, waveform in enumerate(waveforms) for part in _parts(waveform)]
        embedded = np.zeros((len(parts), self._size), np.float32)
        for chosen in passes([len(part) for _, part in parts], self._frames_per_pass):
            embedded[chosen] = self._embed([parts[index][1] for index in chosen])
        sums = np.zeros((len(waveforms), self._size), np.float32)
        np.add.at(sums, [owner for owner, _ in parts], embedded)
        return unit(sums)

    def views(self, reference: Waveform) -> list[Waveform]:
        # The model hears both a sound's length and its microphone. So it gets snippets as long as the words' own,
        # through a fixed set of microphones whose effects average out.
        count = min(max(_VIEWS_PER_SECOND * len(reference) // SAMPLE_RATE, _FEWEST_VIEWS), _MOST_VIEWS)
        length = sample_count(SNIPPET_SECONDS)
        starts = np.linspace(0, max(0, len(reference) - length), count).astype(int)
        colours = np.random.RandomState(0).normal(0, _COLOUR_DECIBELS, (count, _COLOUR_POINTS))
        colours -= colours.mean(axis=0)
        return [coloured(reference[at : at + length], colour) for at, colour in zip(starts, colours, strict=True)]

    def _embed(self, mels: Sequence[NDArray[np.float32]]) -> Floats:
        padded = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(mel) for mel in mels], batch_first=True)
        with torch.inference_mode():
            states, _ = self._model["lstm"](padded.to(self._device, self._dtype))
            # The LSTM runs forwards, so its state at each input's own last frame has seen no padding.
            last = states[range(len(mels)), [len(mel) - 1 for mel in mels]]
            return unit(self._model["linear"](last).relu().float().cpu().numpy())


def _parts(waveform: Waveform) -> list[NDArray[np.float32]]:
    waveform = waveform - waveform.sum() / max(1, len(waveform))
    level = float(np.linalg.norm(waveform)) / math.sqrt(max(1, len(waveform)))
    mel = power_spectra(waveform * np.float32(_LEVEL / max(level, 1e-6))) @ mel_filters(_BANDS)
    spare = max(0, len(mel) - _TRAINED_FRAMES)
    starts = np.linspace(0, spare, 1 + math.ceil(2 * spare / _TRAINED_FRAMES)).astype(int)
    return [mel[start : start + _TRAINED_FRAMES] for start in starts]
