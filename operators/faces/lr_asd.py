"""LR-ASD (Liao et al., 2025), an active speaker model, run from its published weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.fft
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional

from mmsi.faces.tracks import Floats, Track, box_of
from mmsi.media import SAMPLE_RATE, Sound, Waveform
from mmsi.settings.faces import FacesSettings
from operators import hardware
from operators.decode.recording import Recording
from operators.faces.patches import Region
from operators.runtime import Runtime, loading

_FRAME, _SIZE = 0.04, 112  # It was trained on 25 frames a second, with four cepstra to each.
_WINDOW = 50  # Frames that it judges together.
_SHORTEST = 5


class LrAsd:
    def __init__(self, settings: FacesSettings, runtime: Runtime) -> None:
        name, self._device, self._size = settings.active_speaker, hardware.device(), settings.frame_size
        file = runtime.fetch(name, "faces.active_speaker")
        with loading(name, "faces.active_speaker"):
            stored = torch.load(file, self._device, weights_only=True)
            self._weights = {key.removeprefix("model."): value for key, value in stored.items()}
            self._grus = [self._gru(f"detector.gru_{way}.") for way in ("forward", "backward")]
            self.log_odds(np.zeros((_SHORTEST, _SIZE, _SIZE)), np.zeros(SAMPLE_RATE, np.float32))

    def __call__(self, tracks: Sequence[Track], recording: Recording, sound: Sound) -> list[Track]:
        """Only windows with speech are judged. They lie on a grid, and end with the track."""
        windows = {
            (track, window): frames
            for track in tracks
            if not track.is_still
            for window in np.unique(track.times[track.speech > 0] // (_WINDOW * _FRAME)).astype(int)
            for every in [np.arange(window * _WINDOW, (window + 1) * _WINDOW)]
            if len(frames := every[(track.start <= every * _FRAME) & (every * _FRAME <= track.end)]) >= _SHORTEST
        }
        wanted = np.unique(np.concatenate([[], *windows.values()]))
        crops: dict[Track, list[tuple[float, Floats]]] = {track: [] for track, _ in windows}
        for time, image in recording.pictures((wanted + 0.5) * _FRAME, self._size):
            for track, own in crops.items():
                if track.start - _FRAME <= time <= track.end + _FRAME:
                    own.append((time, np.asarray(_mouth(track, time, image.size).cut(image, _SIZE).convert("L"))))
        talking = {track: track.talking.copy() for track in tracks}
        for (track, _), frames in windows.items():
            if not crops[track]:
                continue
            times, (shown, pixels) = frames * _FRAME, zip(*crops[track], strict=True)
            faces = np.array(pixels)[np.abs(np.array(shown) - times[:, None]).argmin(axis=1)]
            odds = self.log_odds(faces, sound.cut(times[0], times[-1] + 2 * _FRAME).waveform())
            inside = (times[0] <= track.times) & (track.times < times[-1] + _FRAME)
            talking[track][inside] = np.interp(track.times[inside], times, odds)
        return [replace(track, talking=talking[track]) for track in tracks]

    @torch.inference_mode()
    def log_odds(self, faces: Floats, waveform: Waveform) -> Floats:
        """One for each grey picture."""
        seen = torch.tensor((faces / 255 - 0.4161) / 0.1688, dtype=torch.float32, device=self._device)[None, None]
        heard = torch.tensor(cepstra(waveform, 4 * len(faces)).T, dtype=torch.float32, device=self._device)[None, None]
        for block in (1, 2, 3):
            for layer in ("s_1", "s_2", "t_1", "t_2"):
                stride = (1, 2, 2) if (block, layer) == (1, "s_1") else 1
                seen = self._layer(seen, f"visualEncoder.block{block}.{layer}", stride)
            for layer in ("m_1", "m_2", "t_1", "t_2"):
                heard = self._layer(heard, f"audioEncoder.block{block}.{layer}", 1)
            if block < 3:
                seen = functional.max_pool3d(seen, (1, 3, 3), (1, 2, 2), (0, 1, 1))
                heard = functional.max_pool2d(heard, (1, 3), (1, 2), (0, 1))
        both = self._gated(torch.cat([heard.mean(2), seen.amax((3, 4))], 1), "fusion")[0].T
        ways = [self._grus[0](both)[0], self._grus[1](both.flip(0))[0].flip(0)]
        features = self._gated(torch.cat(ways, 1).T[None], "detector.attention")[0].T
        logits = functional.linear(features, self._weights["lossAV.FC.weight"], self._weights["lossAV.FC.bias"])
        return (logits[:, 1] - logits[:, 0]).cpu().numpy()

    def _layer(self, x: torch.Tensor, name: str, stride: int | tuple[int, ...]) -> torch.Tensor:
        weight = self._weights[f"{name}.weight"]
        convolve = functional.conv3d if weight.ndim == 5 else functional.conv2d
        x = convolve(x, weight, stride=stride, padding=[side // 2 for side in weight.shape[2:]])
        return self._normalised(x, f"{name[:-2]}_norm{name[-2:]}").relu()

    def _gated(self, x: torch.Tensor, name: str) -> torch.Tensor:
        gates = functional.conv1d(x, self._weights[f"{name}.attention.weight"])
        return x * self._normalised(gates, f"{name}.bn").sigmoid()

    def _normalised(self, x: torch.Tensor, name: str) -> torch.Tensor:
        parts = (self._weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *parts, eps=1e-3)

    def _gru(self, prefix: str) -> torch.nn.GRU:
        gru = torch.nn.GRU(256, 64, device=self._device)
        gru.load_state_dict({name: self._weights[prefix + name] for name in gru.state_dict()})
        return gru


def _mouth(track: Track, time: float, size: tuple[int, int]) -> Region:
    """The lower face, framed as in training. The box is a median, which steadies it."""
    near = np.argsort(np.abs(track.times - time))[:5]
    left, top, right, bottom = np.array(box_of(np.median(track.boxes[near], axis=0))) * (size * 2)
    side = 1.1 * max(right - left, bottom - top)
    return Region(complex((left + right) / 2, (top + bottom) / 2 + 0.15 * side), complex(0.7 * side))


def cepstra(waveform: Waveform, count: int) -> Floats:
    """The 13 MFCCs, a hundred times a second, that python_speech_features gives for 16-bit sound."""
    samples = np.pad(waveform.astype(np.float64) * 32768, (0, 160 * count + 400))
    frames = sliding_window_view(np.r_[samples[0], samples[1:] - 0.97 * samples[:-1]], 400)[::160][:count]
    power = np.abs(np.fft.rfft(frames, 512)) ** 2 / 512
    mels = np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), 28)
    edges = np.floor(513 * 700 * np.expm1(mels) / SAMPLE_RATE)
    filters = np.array([np.interp(np.arange(257), edges[band : band + 3], (0, 1, 0)) for band in range(26)])
    tiny = np.finfo(float).eps
    found = scipy.fft.dct(np.log(np.maximum(power @ filters.T, tiny)), norm="ortho")[:, :13]
    found *= 1 + 11 * np.sin(np.pi * np.arange(13) / 22)
    found[:, 0] = np.log(np.maximum(power.sum(axis=1), tiny))
    return found
