"""Chunks and words for the speech tests. Real speech comes from the bundled demo."""

import functools
import json
import wave
from pathlib import Path

import numpy as np

import mmsi
from mmsi.attribution.turns import utterances_of
from mmsi.chunking.chunk import Chunk
from mmsi.media import SAMPLE_RATE, Sound, sample_count
from mmsi.records import Clip, Participant, Word
from operators.decode.recording import open_recording

DEMO = Path(mmsi.__file__).parent / "demo"


def rows(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def clip(start, end, name="clip"):
    return Clip(name, "scene", "sti", "recording", start, end)


def spoken(text, start=0.0, each=0.3, speaker=None, score=0.0):
    """Words of equal length, one after another."""
    return tuple(
        Word(round(start + at * each, 3), round(start + (at + 1) * each, 3), f" {word}", speaker, score)
        for at, word in enumerate(text.split())
    )


def chunk_of(waveform, participants=(), clips=None, **fields):
    sound = Sound.from_waveform(waveform)
    return Chunk("recording", "scene", tuple(participants), clips or (clip(0, sound.end),), sound=sound, **fields)


def turns_of(chunk, which=0):
    return utterances_of(chunk.transcriptions, chunk.clips[which])


def words_of(chunk):
    return [word for transcription in chunk.transcriptions for segment in transcription.segments for word in segment]


def silence(seconds):
    return np.zeros(sample_count(seconds), np.float32)


def music(seconds):
    """Plucked chords over a drum."""
    time = np.arange(sample_count(0.5)) / SAMPLE_RATE
    rng = np.random.default_rng(0)
    beats = []
    for root in rng.choice([196, 220, 262, 294, 330], int(seconds * 2)):
        chord = sum(np.sin(2 * np.pi * root * note * n * time) / n for note in (1, 1.26, 1.5) for n in (1, 2, 3))
        beats.append(0.1 * chord * np.exp(-3 * time) + 0.1 * rng.normal(size=len(time)) * np.exp(-40 * time))
    return np.concatenate(beats).astype(np.float32)


def write_wav(file, waveform):
    with wave.open(str(file), "wb") as out:
        out.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        out.writeframes(Sound.from_waveform(waveform).samples.tobytes())
    return str(file)


def cast_of(corpus, scene=None):
    return tuple(
        Participant(row["participant"], (str(corpus / row["voice"]),))
        for row in rows(corpus / "references.jsonl")
        if scene in (None, row["scene"])
    )


def sound_of(file):
    with open_recording(str(file)) as recording:
        return recording.sound(0, recording.duration)


@functools.cache
def demo_sound():
    return sound_of(DEMO / rows(DEMO / "samples.jsonl")[0]["video"])


@functools.cache
def demo_turns():
    """The demo's gold turns, in time order."""
    turns = {turn["start"]: turn for sample in rows(DEMO / "samples.jsonl") for turn in sample["utterances"]}
    return [turns[start] for start in sorted(turns)]


def demo_turn(index):
    turn = demo_turns()[index]
    return demo_sound().cut(turn["start"], turn["end"]).waveform()


def demo_speaker_at(time):
    return min(demo_turns(), key=lambda turn: max(turn["start"] - time, time - turn["end"]))["speaker"]
