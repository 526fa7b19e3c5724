"""Sharing the sound's keys and values between passes changes nothing."""

import numpy as np
import pytest

from mmsi.settings.asr import AsrSettings
from operators.runtime import Runtime
from tests.support import tiny_speech

pytestmark = pytest.mark.slow


def test_each_window_gets_the_words_and_times_of_the_librarys_own_passes(tmp_path):
    whisper = pytest.importorskip("whisper")
    from operators.asr import openai_whisper_backend as backend

    folder = tiny_speech.tiny_whisper(tmp_path)
    settings = AsrSettings(model=str(folder), dtype="float32")
    ours, plain = backend.load(settings, Runtime()), backend.load(settings, Runtime())
    plain._model = backend.from_transformers(folder).to(plain._model.device)
    steps = np.arange(48_000, dtype=np.float32)
    waveforms = [np.sin(steps / 9), np.sin(steps**2 / 1e5)[:32_000]]
    for waveform, found in zip(waveforms, ours(waveforms), strict=True):
        mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(waveform), 128, device=plain._model.device)
        wanted = plain._timed(whisper.decode(plain._model, mel, plain._options), len(waveform))
        assert timed_words(found) == timed_words(wanted) != []
        assert found.languages == pytest.approx(wanted.languages, rel=1e-3)


def timed_words(transcript):
    return [(word.text, word.start, word.end) for segment in transcript.segments for word in segment]
