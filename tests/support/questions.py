"""One-line builders of what a reasoner is asked."""

import wave

import numpy as np
from PIL import Image

from mmsi.chunking.chunk import Question
from mmsi.media import SAMPLE_RATE, Frame, Sound
from mmsi.reasoning.players import number_players
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Clip, Cues, Participant, Person, Utterance
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings

ALL_MEDIA = frozenset({"image", "audio", "video"})


def settings(**reasoning):
    return Settings(reasoning=ReasoningSettings(**reasoning))


def turns(*said):
    """From (speaker, text) pairs, a second each."""
    return tuple(Utterance(speaker, float(n), n + 1.0, text) for n, (speaker, text) in enumerate(said))


def picture(seed, size=(112, 84)):
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST)


def tone(seed, seconds):
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    waveform = 0.3 * np.sin(2 * np.pi * random.uniform(100, 3000) * time) + random.normal(0, 0.01, len(time))
    return Sound.from_waveform(waveform.astype(np.float32))


def write_voice(path, seed, seconds=1.0):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(tone(seed, seconds).samples.tobytes())
    return str(path)


def enrol(folder, name, seed):
    picture(seed, (56, 84)).save(image := folder / f"{name}-{seed}.png")
    return Participant(name, (write_voice(folder / f"{name}-{seed}.wav", seed, 1 + seed % 3 / 10),), (str(image),))


def question(participants=("Ann", "Bob", "Cy"), said=None, *, seed=0, frames=0, seconds=0, people=None, **clip):
    """With `frames` pictures and `seconds` of sound, which differ by `seed`."""
    cast = tuple(one if isinstance(one, Participant) else Participant(one) for one in participants)
    if said is None:
        said = [(cast[-1].name, "I saw the card" + " and more" * seed), (cast[0].name, "Did you really?")]
    if people is None:
        people = [Person(one.name, (n / 20, 0.1, n / 20 + 0.04, 0.9)) for n, one in enumerate(cast)]
    end = float(seconds or 4)
    clip = {"sample_id": f"s{seed}", "scene": "game", "task": "sti", "video": None, "end": end} | clip
    return Question(
        Clip(**clip),
        cast,
        Cues(turns(*said), tuple(people)),
        tuple(Frame.from_image(picture(100 * seed + n + 50), (n + 1) * end / frames - 0.04) for n in range(frames)),
        tone(seed + 50, seconds) if seconds else None,
    )


def prompt_of(asked, media=ALL_MEDIA, **reasoning):
    players = number_players(asked.participants, asked.cues.people)
    return PromptWriter(ReasoningSettings(**reasoning))(asked, players, media)


def probabilities(result):
    assert result.failure is None, result.failure
    return np.array([candidate.probability for candidate in result.answer.candidates])


def logits_of(backend, questions, adapter=None, reply=(40, 41, 42), engine=None):
    """The logits after the prompt and after each token of `reply`, for one batch: questions, tokens, vocabulary."""
    import torch

    from operators.reasoning.engine import LogitsRequest

    engine = engine or backend.engine
    with torch.inference_mode():
        backend.adapters.use(adapter)
        prompts = [engine.prepare(prompt_of(asked, backend.media)) for asked in questions]
        session = engine.open(prompts, adapter, room=len(reply))
        readings = [LogitsRequest(row, reply, len(reply) + 1) for row in range(len(questions))]
        return torch.stack(session.read(readings)).float().cpu().numpy()
