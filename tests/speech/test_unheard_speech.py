"""Speech that could vanish is heard, or gets a warning."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from mmsi.chunking.chunk import Chunk
from mmsi.media import SAMPLE_RATE, Sound, sample_count
from mmsi.records import Clip, Word
from mmsi.settings import Settings
from operators.asr.transcript import Transcript
from operators.decode.operator import DecodeForCues
from operators.runtime import Runtime
from tests.support.media_files import Track, write
from tests.support.speech import (
    DEMO,
    cast_of,
    chunk_of,
    demo_turn,
    demo_turns,
    silence,
    spoken,
    turns_of,
    words_of,
)

pytestmark = pytest.mark.slow


def plain(text):
    return re.findall(r"[\w']+", text.lower())


def heard_by(recognise, chunk):
    from operators.asr.operator import Transcribe

    class Recogniser:
        details = {}  # noqa: RUF012

        def __call__(self, waveforms, **language):
            return [recognise(waveform, len(waveform) / SAMPLE_RATE, **language) for waveform in waveforms]

    return Transcribe(Settings(), Runtime(), Recogniser())([chunk])[0]


def filled(word, seconds):
    return (spoken(f"{word}a {word}b " * round(seconds / 0.6), score=0.9),)


def messages(chunk):
    return [warning.message for warning in chunk.warnings_of(chunk.clips[0])]


def test_each_language_is_heard_alone_though_the_whole_gives_a_fluent_translation():
    # The stand-in knows the second language by an offset in its samples.
    first, second = (np.concatenate([demo_turn(0), silence(0.2), demo_turn(2)]) + offset for offset in (0, 0.01))

    def recognise(waveform, seconds, language=None):
        [words] = filled("", seconds)
        german = [waveform[sample_count(word.start) : sample_count(word.end)].sum() > 24 for word in words]
        language = language or ("de" if np.mean(german) > 0.4 else "en")
        words = tuple(
            replace(word, text=f" {language}{at}", score=0.9 if is_german == (language == "de") else 0.6)
            for at, (word, is_german) in enumerate(zip(words, german, strict=True))
        )
        return Transcript(language, (words,), {"de": np.mean(german), "en": 1 - np.mean(german)})

    heard = heard_by(recognise, chunk_of(np.concatenate([first, silence(0.6), second])))
    english, german = heard.transcriptions
    assert (english.language, german.language, messages(heard)) == ("en", "de", [])
    assert english.end == german.start == pytest.approx(len(first) / SAMPLE_RATE + 0.3, abs=0.4)
    assert {word.text[1:3] for segment in english.segments for word in segment} == {"en"}


def test_a_word_that_lasts_seconds_is_heard_again():
    speech = np.concatenate([demo_turn(0), demo_turn(2), demo_turn(0)])

    def recognise(_, seconds):
        if seconds < len(speech) / SAMPLE_RATE - 0.8:
            return Transcript("en", filled("again", seconds))
        return Transcript("en", ((Word(0, seconds - 1.2, " Ah", score=0.9), *spoken("the end", seconds - 1.2, 0.6)),))

    words = [word.text for word in words_of(heard_by(recognise, chunk_of(speech)))]
    assert " Ah" not in words and len(words) > 10 and words[-2:] == [" the", " end"]


def test_speech_that_never_gives_words_gets_a_warning_with_its_times():
    heard = heard_by(lambda *_: Transcript("en", ()), chunk_of(np.concatenate([silence(3), demo_turn(0)])))
    [message] = messages(heard)
    assert re.match(r"The sound from 3\.\d to [45]\.\d s seems to hold speech", message)


@pytest.mark.parametrize("speaks", [True, False])
def test_only_speech_before_the_first_picture_gets_a_warning(speaks):
    chunk, early = chunk_of(silence(2)), Sound.from_waveform(demo_turn(0) * speaks)
    heard = heard_by(None, replace(chunk, sound=replace(chunk.sound, before_zero=early)))
    assert [bool(re.match(r"[12]\.\d s of speech.*decode.zero=sound", each)) for each in messages(heard)] == [
        True
    ] * speaks


def test_a_tune_that_voice_activity_takes_for_speech_gives_no_turn(transcribe):
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    tunes = (
        np.concatenate([
            0.2 * sum(np.sin(2 * np.pi * pitch * harmonic * time) / harmonic for harmonic in range(1, harmonics))
            for pitch in base * 2 ** (np.array([0, 4, 7, 5, 2, 9, 12, 7]) / 12)
        ]).astype(np.float32)
        for base in (110, 165, 220, 330)
        for harmonics in (4, 7, 13)
    )  # fmt: skip
    [heard] = transcribe([chunk_of(next(filter(transcribe._find_speech, tunes)))])
    assert (turns_of(heard), messages(heard)) == ((), [])


HOST = np.concatenate([demo_turn(0), silence(0.5), 0 * demo_turn(2)])
GUEST = np.concatenate([0 * demo_turn(0), silence(0.5), demo_turn(2)])
LAYOUTS = {  # Each track's layout, and its channels' gains for the host and the guest.
    "mono": [("mono", [(1, 1)])],
    "inverted": [("stereo", [(1, 1), (-1, -1)])],
    "a faint channel": [("stereo", [(1, 0), (0, 0.01)])],
    "centre": [("5.1", [(0, 0), (0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])],
    "a track each": [("mono", [(1, 0)]), ("mono", [(0, 1)])],
}
CONTAINERS = {"a.mkv": "flac", "a.mov": "pcm_s24le", "a.mp4": "aac", "a.ts": "aac"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_how_it_was_recorded_leaves_words_and_names_as_they_were(transcribe, name_speakers, tmp_path, layout):
    draw = random.Random(layout)
    name, rate = draw.choice(list(CONTAINERS)), draw.choice([16_000, 22_050, 44_100, 48_000])
    before, after, shift, gain = draw.uniform(0, 12), draw.uniform(0, 4), draw.uniform(0, 500), draw.uniform(0.1, 1)
    voices = gain * np.stack([np.concatenate([silence(before), each, silence(after)]) for each in (HOST, GUEST)])
    tracks = (Track(np.float32(gains) @ voices, kind, CONTAINERS[name], rate, shift) for kind, gains in LAYOUTS[layout])
    file = str(write(tmp_path / name, *tracks))
    chunks = [Chunk(file, "scene", cast_of(DEMO), (Clip("clip", "scene", "sti", file),))]
    [heard] = name_speakers(transcribe(DecodeForCues(Settings(), Runtime())(chunks)))

    found = [(turn.speaker, word) for turn in turns_of(heard) for word in plain(turn.text)]
    said = [(turn["speaker"], word) for turn in (demo_turns()[0], demo_turns()[2]) for word in plain(turn["text"])]
    assert Levenshtein.distance(found, said) <= 1, found
    assert turns_of(heard)[0].start == pytest.approx(before, abs=0.4)
    assert messages(heard) == []
