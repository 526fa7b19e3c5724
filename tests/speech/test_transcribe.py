"""The ASR stage, with Whisper base."""

import re
from dataclasses import replace

import numpy as np
import pytest

from mmsi.chunking.windows import sound_span
from mmsi.errors import ModelError, Refusal
from mmsi.media import SAMPLE_RATE, sample_count
from mmsi.settings import Settings
from operators.runtime import Runtime
from tests.support import speech
from tests.support.speech import chunk_of, clip, demo_sound, demo_turn, demo_turns, silence, turns_of, words_of

pytestmark = pytest.mark.slow


def operator(recogniser=None, attribution="joint", batch_size=4, **asr):
    from operators.asr.operator import Transcribe

    return Transcribe(Settings(attribution=attribution, asr=asr), Runtime(batch_size), recogniser)


def plain(text):
    return re.findall(r"[\w']+", text.lower())


def text_of(chunk):
    return plain("".join(word.text for word in words_of(chunk)))


def test_the_demo_is_heard_with_its_language_and_word_times(heard_demo):
    assert [transcription.language for transcription in heard_demo.transcriptions] == ["en"]
    for turn in demo_turns():
        inside = [w for w in words_of(heard_demo) if turn["start"] - 0.2 <= w.start <= w.end <= turn["end"] + 0.2]
        assert plain("".join(word.text for word in inside)) == plain(turn["text"])


@pytest.mark.parametrize("attribution", ["joint", "paper"])
def test_silence_noise_and_music_give_no_words(recogniser, attribution):
    noise = np.random.default_rng(0).normal(0, 0.05, sample_count(8)).astype(np.float32)
    sounds = [silence(8), noise, speech.music(8), silence(0.001)]
    for chunk in operator(recogniser, attribution)([chunk_of(sound) for sound in sounds]):
        assert turns_of(chunk) == ()


def test_quiet_speech_between_music_and_silence_gives_only_its_own_words(transcribe):
    (heard,) = transcribe([chunk_of(0.02 * np.concatenate([speech.music(6), demo_turn(0), silence(12)]))])
    assert text_of(heard) == plain(demo_turns()[0]["text"])
    assert words_of(heard)[0].start == pytest.approx(6, abs=0.3)


def test_a_chunk_without_sound_passes_through_and_enrolment_is_not_transcribed(transcribe):
    mute, enrolling = replace(chunk_of(silence(1)), sound=None), chunk_of(demo_turn(0), enrolling=True)
    assert transcribe([mute, enrolling]) == [mute, enrolling]


def test_a_windows_words_do_not_depend_on_its_chunk_or_batch(transcribe, recogniser):
    late = clip(25, 30)
    whole = chunk_of(np.concatenate([silence(19), demo_turn(0), silence(5), demo_turn(2)]), clips=(clip(0, 30), late))
    together, _ = transcribe([whole, chunk_of(demo_turn(1))])
    part = replace(whole, clips=(late,), sound=whole.sound.cut(*sound_span(late.start, late.end, Settings())))
    (alone,) = operator(recogniser, batch_size=1)([part])
    assert len(together.transcriptions) == 2 and alone.transcriptions == together.transcriptions[1:]
    assert text_of(alone) == plain(demo_turns()[2]["text"])


def test_under_the_papers_rule_each_sample_is_heard_alone(recogniser):
    turn = demo_turns()[2]
    chunk = chunk_of(demo_sound().waveform(), clips=(clip(turn["start"] - 0.2, turn["end"] + 0.2, "own"),))
    (heard,) = operator(recogniser, "paper")([chunk])
    assert [transcription.sample_id for transcription in heard.transcriptions] == ["own"]
    assert text_of(heard) == plain(turn["text"])


def test_speech_that_the_model_skips_is_heard_again():
    from operators.asr.transcript import Transcript

    class StopsEarly:
        """Gives one word for the first second and a half of whatever it hears."""

        details = {}  # noqa: RUF012

        def __call__(self, waveforms):
            return [Transcript("en", (speech.spoken("word", each=min(1.5, len(w) / SAMPLE_RATE)),)) for w in waveforms]

    (heard,) = operator(StopsEarly())([chunk_of(np.concatenate([demo_turn(2), silence(3), demo_turn(2)]))])
    first, second = words_of(heard)
    assert first.end < 2 and second.start > 4


def test_a_converted_folder_and_a_set_language_are_used():
    from operators.asr.checkpoint import fetch_whisper
    from operators.asr.faster_whisper_backend import converted

    name = Settings().asr.model
    folder = str(converted(fetch_whisper(name, Runtime())[0], name))
    (heard,) = operator(model=folder, language="de")([chunk_of(demo_turn(0))])
    assert heard.transcriptions[0].language == "de"
    with pytest.raises(Refusal, match=r"`xx` \(asr.language\).* de, "):
        operator(model=folder, language="xx")
    with pytest.raises(ModelError, match=r"asr\.backend=faster-whisper"):
        operator(model=folder, backend="openai-whisper")


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"asr\.model.*no Whisper weights"):
        operator(model=str(tmp_path))


def test_openai_whisper_hears_the_same_from_renamed_weights_in_one_batch(heard_demo):
    pytest.importorskip("whisper")
    turns = [demo_turns()[0], demo_turns()[2]]
    clips = tuple(clip(turn["start"] - 0.2, turn["end"] + 0.2, turn["text"]) for turn in turns)
    transcribe = operator(attribution="paper", backend="openai-whisper")
    batches = []
    transcribe._recogniser._model.encoder.register_forward_hook(lambda _, inputs, __: batches.append(len(inputs[0])))
    (heard,) = transcribe([chunk_of(demo_sound().waveform(), clips=clips)])
    assert batches == [2]
    for at, own in enumerate(clips):
        found = [word for turn in turns_of(heard, at) for word in turn.words]
        expected = [word for word in words_of(heard_demo) if own.start <= word.start < own.end]
        assert plain("".join(word.text for word in found)) == plain(own.sample_id)
        assert [word.end for word in found] == pytest.approx([word.end for word in expected], abs=0.2)


def test_a_pt_file_picks_openai_whisper_and_gives_what_its_transformers_form_gives(tmp_path):
    pytest.importorskip("whisper")
    import torch

    from operators.asr.openai_whisper_backend import from_transformers
    from tests.support.tiny_speech import tiny_whisper

    folder = tiny_whisper(tmp_path / "whisper")
    model = from_transformers(folder)
    torch.save({"dims": vars(model.dims), "model_state_dict": model.state_dict()}, tmp_path / "model.pt")
    from_file = operator(model=str(tmp_path / "model.pt"))
    assert from_file.details["backend"] == "openai-whisper"
    sound = [demo_turn(1)]
    (one,), (other,) = (
        from_file._recogniser(sound),
        operator(model=str(folder), backend="openai-whisper")._recogniser(sound),
    )
    assert [w.text for s in one.segments for w in s] == [w.text for s in other.segments for w in s] != []
    with pytest.raises(ModelError, match=r"asr\.backend=openai-whisper"):
        operator(model=str(tmp_path / "model.pt"), backend="faster-whisper")
