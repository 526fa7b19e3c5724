"""The paper's recipe as a plain script: one sample at a time, on all cores, with each model loaded once.

It borrows the product's decoder, loaders and prompt, which can only make it quicker.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from benchmarks.speed.entrant import CORES, Stopwatch, enter
from mmsi.chunking.chunk import Question, end_of
from mmsi.corpus import Corpus
from mmsi.media import FrameRequest, Sound
from mmsi.records import Box, Clip, Cues, Participant, Person, Result, Utterance
from mmsi.settings import Settings
from mmsi.stages.reasoner_inputs import clip_frames
from operators import hardware
from operators.asr.checkpoint import fetch_whisper
from operators.asr.openai_whisper_backend import from_openai_file, from_transformers
from operators.decode.recording import open_recording
from operators.decode.references import load_image, load_voice
from operators.people.models import load_detector, load_embedder
from operators.reasoning.loading import load_model
from operators.reasoning.operator import Reason
from operators.reasoning.plain import PlainEngine
from operators.runtime import Runtime
from operators.speaker.encoder import load_encoder

References = list[tuple[str, NDArray[np.float32]]]


class Recipe:
    def __init__(self, settings: Settings, timed: Stopwatch) -> None:
        runtime = Runtime(batch_size=1, threads=CORES)
        self.settings, self.timed = settings, timed
        path, form = fetch_whisper(settings.asr.model, runtime)
        self.whisper = (from_openai_file if form == "openai" else from_transformers)(path).to(hardware.device())
        self.embed_voices = load_encoder(settings.speaker, runtime)
        self.detect, self.embed_crops = load_detector(settings.people, runtime), load_embedder(settings.people, runtime)
        self.voice_of = cache(lambda file: self.embed_voices([load_voice(file)])[0])
        self.look_of = cache(lambda file: self.embed_crops([load_image(file)])[0])
        model = load_model(settings.reasoning, runtime)
        model.engine = PlainEngine(model.chat)  # Transformers' own processor and forward pass.
        self.reason = Reason(settings, runtime, model)

    def __call__(self, clip: Clip, cast: tuple[Participant, ...]) -> Result:
        with self.timed("decode"), open_recording(clip.video or "") as recording:
            clip = replace(clip, end=clip.end or recording.duration)
            sound = recording.sound(clip.start, end_of(clip))
            last, shown = FrameRequest(end_of(clip), self.settings.people.frame_size), clip_frames(clip, self.settings)
            frames = recording.frames([last, *shown])
        cues = Cues(self.hear(sound, cast) if sound else (), self.look(frames[last].image(), cast) if frames else ())
        with self.timed("reasoning"):
            return self.reason([Question(clip, cast, cues, tuple(frames[one] for one in shown if frames), sound)])[0]

    def hear(self, sound: Sound, cast: Sequence[Participant]) -> tuple[Utterance, ...]:
        with self.timed("asr"):
            segments = self.whisper.transcribe(sound.waveform(), fp16=torch.cuda.is_available())["segments"]
        turns = []
        with self.timed("speaker"):
            voices = [(who.name, self.voice_of(file)) for who in cast for file in who.voices]
            for segment in segments:
                start, end = (min(sound.start + segment[edge], sound.end) for edge in ("start", "end"))
                if start < end:
                    (heard,) = self.embed_voices([sound.cut(start, end).waveform()])
                    turns.append(Utterance(_nearest(heard, voices), start, end, segment["text"].strip()))
        return tuple(turns)

    def look(self, image: Image.Image, cast: Sequence[Participant]) -> tuple[Person, ...]:
        with self.timed("people"):
            looks = [(who.name, self.look_of(file)) for who in cast for file in who.images]
            boxes = [found.box for found in self.detect([image])[0]]
            seen = list(self.embed_crops([_crop(image, box) for box in boxes])) if boxes else []
            return tuple(Person(_nearest(look, looks), box) for box, look in zip(boxes, seen, strict=True))


def _crop(image: Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = (int(share * side) for share, side in zip(box, image.size * 2, strict=True))
    return image.crop((left, top, right + 1, bottom + 1))


def _nearest(embedding: NDArray[np.float32], references: References) -> str | None:
    return max(references, key=lambda reference: float(embedding @ reference[1]))[0] if references else None


def one_at_a_time(corpus: Corpus, clips: list[Clip], settings: Settings, timed: Stopwatch) -> list[Result]:
    torch.manual_seed(0)  # Whisper samples when it doubts a transcript.
    recipe = Recipe(settings, timed)
    return [recipe(clip, corpus.participants(clip.scene)) for clip in clips]


if __name__ == "__main__":
    enter(one_at_a_time)
