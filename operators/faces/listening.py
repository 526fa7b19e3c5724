"""The sound of one cell, as the lips are compared with it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

from mmsi.faces.tracks import STEP, Floats, Track
from mmsi.media import SAMPLE_RATE, Sound, sample_count
from operators.asr.voice_activity import VoiceActivity

_VOWELS = butter(2, (300, 3000), "bandpass", fs=SAMPLE_RATE, output="sos")  # The band that an open mouth lets out.
_LIPS_LEAD = 0.02  # Seconds.


class Heard:
    def __init__(self, sound: Sound | None, find_speech: VoiceActivity) -> None:
        self.sound = sound if sound is not None and len(sound.samples) else Sound(0.0, np.zeros(1, np.int16))
        waveform = self.sound.waveform()
        self._spans = np.array(find_speech(waveform)).reshape(-1, 2) + self.sound.start
        self._loudness = uniform_filter1d(sosfilt(_VOWELS, waveform) ** 2, sample_count(STEP)).clip(0) ** 0.25

    def speech_near(self, times: Floats, seconds: float = 0.0) -> NDArray[np.bool_]:
        starts, ends = self._spans.T
        return ((starts - seconds <= times[:, None]) & (times[:, None] <= ends + seconds)).any(axis=1)

    def added_to(self, track: Track) -> Track:
        at = ((track.times + _LIPS_LEAD - self.sound.start) * SAMPLE_RATE).astype(int).clip(0, len(self._loudness) - 1)
        speech = self.speech_near(track.times).astype(np.float32)
        return replace(track, loudness=self._loudness[at].astype(np.float32), speech=speech)
