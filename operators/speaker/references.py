"""The voice prints of participants' references, cached."""

import functools
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mmsi.attribution.voice_prints import VoicePrints, unit
from mmsi.media import SAMPLE_RATE, Waveform, sample_count
from mmsi.records import Participant
from operators.decode.references import load_voice
from operators.speaker.cepstra import timbre_of_reference
from operators.speaker.encoder import VoiceEncoder
from operators.speaker.spectra import is_narrow, narrowed

_CACHE_SIZE = 2048  # Files; a print takes about 6 kB.
_STEP = sample_count(0.01)
_MIN_RELATIVE_POWER = 10 ** (-25 / 10)
_KEPT_AROUND_SPEECH = 15  # Steps.
_CLEAN_SNR = 10 ** (18 / 10)  # Speech this far above its quietest moments loses nothing to noise.


@dataclass(frozen=True, slots=True)
class Speakers:
    """The participants who have a reference voice."""

    participants: tuple[Participant, ...]
    narrow: bool = False  # They are to be compared in the telephone's band.


_Key = tuple[str, bool]  # A file, and whether it is narrowed.


class ReferenceVoices:
    def __init__(self, encoder: VoiceEncoder, *, as_recorded: bool, cache_size: int = _CACHE_SIZE) -> None:
        """`as_recorded` embeds each file just as it is, as the paper does."""
        self._encoder = encoder
        self._as_recorded = as_recorded
        self._cache_size = cache_size
        self._prints: OrderedDict[_Key, VoicePrints] = OrderedDict()
        self.is_narrow = functools.lru_cache(cache_size)(lambda location: is_narrow(load_voice(location)))

    def __call__(self, scenes: Sequence[Speakers]) -> list[VoicePrints]:
        """For each scene, one voice print a participant, pooled over their files."""
        wanted = dict.fromkeys(
            (file, speakers.narrow) for speakers in scenes for who in speakers.participants for file in who.voices
        )
        self._prints.update(self._made(key for key in wanted if key not in self._prints))
        prints = [
            VoicePrints.joined([self._pooled(who, speakers.narrow) for who in speakers.participants])
            for speakers in scenes
        ]
        for key in wanted:
            self._prints.move_to_end(key)
        while len(self._prints) > self._cache_size:
            self._prints.popitem(last=False)
        return prints

    def _pooled(self, participant: Participant, narrow: bool) -> VoicePrints:
        files = VoicePrints.joined([self._prints[file, narrow] for file in participant.voices])
        return files.pooled(np.ones((1, len(files))))

    def _made(self, keys: Iterable[_Key]) -> Mapping[_Key, VoicePrints]:
        sounds = {(file, narrow): narrowed(load_voice(file)) if narrow else load_voice(file) for file, narrow in keys}
        views = {
            key: [sound] if self._as_recorded else self._encoder.views(_without_pauses(sound))
            for key, sound in sounds.items()
        }
        embeddings = iter(self._encoder([view for own in views.values() for view in own]))
        return {
            key: VoicePrints(
                unit(np.mean([next(embeddings) for _ in views[key]], axis=0))[None],
                np.array([_clean_seconds(sound)]),
                timbre_of_reference(sound),
            )
            for key, sound in sounds.items()
        }


def _steps(sound: Waveform) -> Waveform:
    return sound[: len(sound) // _STEP * _STEP].reshape(-1, _STEP)


def _without_pauses(sound: Waveform) -> Waveform:
    power = _steps(sound).var(axis=1)
    kept = ndimage.maximum_filter1d(power, _KEPT_AROUND_SPEECH) >= _MIN_RELATIVE_POWER * np.percentile(power, 95)
    return _steps(sound)[kept].ravel()


def _clean_seconds(sound: Waveform) -> float:
    """The equivalent length of clean speech: noise lowers a reference's similarity as a shorter length does."""
    power = _steps(sound).var(axis=1) + 1e-12
    clarity = min(1.0, float(power.mean() / np.percentile(power, 5)) / _CLEAN_SNR)
    return clarity * len(_without_pauses(sound)) / SAMPLE_RATE
