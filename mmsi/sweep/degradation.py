"""Noisy copies of reference voices, and masked copies of reference images."""

import hashlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from mmsi import storage
from mmsi.corpus.writing import write_references
from mmsi.enrolment.reference_files import png, wav
from mmsi.errors import SampleError
from mmsi.media import Waveform
from mmsi.records import Participant

_HEADROOM = 0.999
_MAX_ASPECT = 2.0


@dataclass(frozen=True, slots=True)
class Degradation:
    noise: float | None = None  # The SNR, in dB.
    occlusion: float = 0.0  # A share of the area.
    seed: int = 0

    @property
    def name(self) -> str | None:
        """None if it changes nothing."""
        parts = [f"noise{self.noise:.10g}"] if self.noise is not None else []
        parts += [f"occlusion{self.occlusion:.10g}"] if self.occlusion else []
        return "_".join([*parts, f"seed{self.seed}"]) if parts else None


def with_noise(waveform: Waveform, snr: float, random: np.random.Generator) -> Waveform:
    """White noise whose power, as drawn, is `snr` dB under that of the whole waveform."""
    voice = waveform.astype(np.float64)
    noise = random.standard_normal(len(voice))
    # The variance, since a microphone's constant offset is no signal.
    mixed = voice + noise * math.sqrt(voice.var() / np.mean(noise**2) / 10 ** (snr / 10))
    # Clipping would add noise of its own. Turning both down keeps the ratio.
    return (mixed / max(1.0, np.abs(mixed).max() / _HEADROOM)).astype(np.float32)


def with_mask(image: Image.Image, share: float, random: np.random.Generator) -> Image.Image:
    """A black rectangle, grown from a random point until it covers `share` of the pixels."""
    (x, y), aspect = random.random(2), _MAX_ASPECT ** random.uniform(-1, 1)
    across = np.abs((np.arange(image.width) + 0.5) / image.width - x)
    down = np.abs((np.arange(image.height) + 0.5) / image.height - y)
    nearest = np.argsort(np.maximum(across, aspect * down[:, None]), axis=None, kind="stable")
    pixels = np.array(image.convert("RGB"))
    pixels.reshape(-1, 3)[nearest[: round(share * len(nearest))]] = 0
    return Image.fromarray(pixels)


@dataclass(frozen=True, slots=True)
class Degrader:
    degradation: Degradation
    folder: str
    load_voice: Callable[[str], Waveform]
    load_image: Callable[[str], Image.Image]

    def write(self, scenes: Mapping[str, Sequence[Participant]], selected: Collection[str]) -> str:
        """Write the copies for the selected scenes, and a references table of all. Returns the table."""
        degraded = {scene: [self._participant(who) for who in scenes[scene]] for scene in selected}
        return write_references(self.folder, {**scenes, **degraded})

    def _participant(self, who: Participant) -> Participant:
        snr, share = self.degradation.noise, self.degradation.occlusion
        if snr is not None:
            noisy = partial(self._noisy, snr)
            who = replace(who, voices=tuple(self._copy(voice, ".wav", noisy) for voice in who.voices))
        if share:
            masked = partial(self._masked, share)
            who = replace(who, images=tuple(self._copy(image, ".png", masked) for image in who.images))
        return who

    def _noisy(self, snr: float, voice: str, random: np.random.Generator) -> bytes:
        return wav(with_noise(self.load_voice(voice), snr, random))

    def _masked(self, share: float, image: str, random: np.random.Generator) -> bytes:
        return png(with_mask(self.load_image(image), share, random))

    def _copy(self, original: str, suffix: str, degrade: Callable[[str, np.random.Generator], bytes]) -> str:
        """Seeded by the seed and the file's content only, so that all levels of a curve use the same random values."""
        digest = hashlib.sha256(storage.read(original)).hexdigest()[:32]
        copy = storage.join(self.folder, digest + suffix)
        # A copy is never made twice: another release of NumPy might make another, and the run could not resume.
        if not storage.exists(copy):
            try:
                storage.write(copy, degrade(original, np.random.default_rng([self.degradation.seed, int(digest, 16)])))
            except SampleError:
                return original  # Its samples fail for the same reason in every cell, and say why.
        return copy
