"""Which of a recording's sound tracks to hear: those of other microphones, and not dubs or copies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from mmsi.errors import SampleError
from mmsi.media import Waveform, sample_count
from mmsi.settings import DecodeSettings
from operators.decode.demuxer import Demuxer

_ALTERNATIVES = {
    Disposition.dub: "a dub",
    Disposition.comment: "a commentary",
    Disposition.visual_impaired | Disposition.descriptions: "a description",
    Disposition.hearing_impaired: "for the hard of hearing",
}
_STEP = sample_count(0.1)
_VOICE_THRESHOLD = 0.5
_QUIETEST_DECIBELS = 20  # A voice's quiet syllables are within this of its loud ones.
_NEARER_DECIBELS = 6
_AUDIBLE = 0.003  # -50 dB.
_PAUSE_STEPS = 2  # On either side of a sound.
_FEWEST_STEPS = 5
_SAME_SOURCE = 0.7  # Correlation.
_LONGEST_DELAY = sample_count(0.25)
_OWN_SHARE = 0.4  # People take turns, and a dub speaks when the original does.


@dataclass(frozen=True, slots=True)
class Choice:
    """Tracks are numbered from 1."""

    heard: tuple[int, ...]
    left_out: dict[int, str]  # With the reason. Empty if the user chose.
    spare: tuple[int, ...] = ()  # Not mixed, though ASR listens to them where it finds no words.


def candidates(demuxer: Demuxer, settings: DecodeSettings) -> Choice:
    """By the setting and the file's labels. The default track comes first."""
    streams, default = dict(enumerate(demuxer.sound_tracks(), start=1)), demuxer.track
    wanted = settings.tracks
    if isinstance(wanted, int | tuple):
        numbers = (wanted,) if isinstance(wanted, int) else tuple(dict.fromkeys(wanted))
        if len(streams) > 1 and max(numbers) > len(streams):
            raise demuxer.source.error(f"has {len(streams)} sound tracks, and decode.tracks asks for {max(numbers)}.")
        return Choice(numbers if len(streams) > 1 else (default,), {})
    left_out = {}
    for number, stream in streams.items():
        if number == default:
            continue
        marked = next((what for marks, what in _ALTERNATIVES.items() if stream.disposition & marks), None)
        languages = {stream.language, streams[default].language} - {None, "und"}
        if stream.codec_context is None:
            left_out[number] = "its codec cannot be decoded"
        elif wanted == "default":
            left_out[number] = "it is not the default"
        elif wanted == "auto" and (marked or len(languages) > 1):
            left_out[number] = f"it is marked as {marked or f'another language, {stream.language}'}"
        elif wanted == "auto" and demuxer.format == "mpegts" and len(demuxer.container.streams.video) > 1:
            left_out[number] = "it may belong to another programme"
    return Choice((default, *(number for number in streams if number != default and number not in left_out)), left_out)


def by_sound(choice: Choice, excerpts: Callable[[int], Waveform]) -> Choice:
    """Narrows the candidates by the same stretches of each track."""
    left_out, tracks = dict(choice.left_out), {}
    for number in choice.heard:
        try:
            tracks[number] = _Excerpts.of(excerpts(number))
        except SampleError:
            left_out[number] = "it cannot be decoded"
    if not any(each.has_speech for each in tracks.values()):
        return choice
    spare = tuple(number for number, each in tracks.items() if each.is_audible and not each.has_speech)
    heard: dict[int, _Excerpts] = {}
    for number, own in tracks.items():
        shared = [other for other, each in heard.items() if own.shares_source(each)]
        alone = own.steps_above(heard.values())
        if number in spare:
            left_out[number] = "no speech was found in it"
        elif shared and alone < _FEWEST_STEPS:
            left_out[number] = f"it repeats track {shared[0]}"
        elif not shared and own.has_speech and alone < _OWN_SHARE * own.speaking.sum():
            left_out[number] = f"it speaks at the same times as track {next(iter(heard))}, as a dub does"
        else:
            for other in shared:  # A mix of several microphones takes the place of one of them.
                if heard[other].steps_above([own]) < _FEWEST_STEPS:
                    del heard[other]
                    left_out[other] = f"track {number} holds it too"
            heard[number] = own
    return Choice(tuple(heard), left_out, spare)


def in_words(choice: Choice) -> str:
    reasons = "; ".join(f"track {number} was left out, since {why}" for number, why in sorted(choice.left_out.items()))
    return f"Sound {reasons}. decode.tracks chooses, as in `--set decode.tracks={min(choice.left_out)}` or `all`."


@dataclass(frozen=True, slots=True, eq=False)
class _Excerpts:
    steps: Waveform  # One row each.
    level: NDArray[np.float32]  # In decibels from the track's loud speech, and -inf where nobody speaks.

    @classmethod
    def of(cls, sound: Waveform) -> "_Excerpts":
        from operators.asr.voice_activity import VoiceActivity  # Slow to import, and few files have several tracks.

        steps = sound[: len(sound) // _STEP * _STEP].reshape(-1, _STEP)
        level = np.full(len(steps), -np.inf, np.float32)
        for span in VoiceActivity(_VOICE_THRESHOLD)(sound):
            within = slice(*(sample_count(time) // _STEP for time in span))
            level[within] = 10 * np.log10(steps[within].var(axis=1) + 1e-12)
        spoken = level[np.isfinite(level)]
        return cls(steps, level - (np.percentile(spoken, 95) if len(spoken) else 0))

    @property
    def speaking(self) -> NDArray[np.bool_]:
        return self.level > -_QUIETEST_DECIBELS

    @property
    def has_speech(self) -> bool:
        return bool(self.speaking.sum() >= _FEWEST_STEPS)

    @property
    def is_audible(self) -> bool:
        return bool(self.steps.any() and self.steps.std() > _AUDIBLE)

    def steps_above(self, others: Iterable["_Excerpts"]) -> int:
        """The steps of speech that the others lack, or only pick up from afar."""
        near = range(-_PAUSE_STEPS, _PAUSE_STEPS + 1)
        theirs = np.max([np.roll(each.level, by) for each in others for by in near], axis=0, initial=-np.inf)
        return int((self.speaking & (self.level > theirs + _NEARER_DECIBELS)).sum())

    def shares_source(self, other: "_Excerpts") -> bool:
        both = self.speaking & other.speaking
        if both.sum() < _FEWEST_STEPS:
            return False
        first, second = self.steps[both].ravel(), other.steps[both].ravel()
        size = 1 << (len(first) + _LONGEST_DELAY).bit_length()
        products = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj())
        best = np.abs(np.roll(products, _LONGEST_DELAY)[: 2 * _LONGEST_DELAY]).max()
        return bool(best > _SAME_SOURCE * np.linalg.norm(first) * np.linalg.norm(second))
