"""The ASR stage: the words of every window that a chunk's clips touch, and warnings of speech that gave none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module

from mmsi.chunking.chunk import Chunk
from mmsi.chunking.windows import GRID_SECONDS, windows_of
from mmsi.grouping import groups
from mmsi.media import Sound, sample_count
from mmsi.settings import Settings
from mmsi.settings.asr import AsrSettings
from operators.asr import cleaning
from operators.asr.checkpoint import SETTING, fetch_whisper
from operators.asr.hearing import Hearing, Steps
from operators.asr.transcript import Recogniser, Request, Transcript
from operators.asr.voice_activity import VoiceActivity
from operators.runtime import Runtime, loading

_SHORTEST_WORD = 0.25  # Seconds.


class Transcribe:
    def __init__(self, settings: Settings, runtime: Runtime, recogniser: Recogniser | None = None) -> None:
        self._settings = settings
        self._batch_size = runtime.batch_size
        self._recogniser = recogniser or load_recogniser(settings.asr, runtime)
        self._find_speech = VoiceActivity(settings.asr.voice_threshold)
        self._checks = bool(settings.asr.voice_threshold)
        self.details = dict(self._recogniser.details)

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        by_chunk = [self._windows(chunk) for chunk in chunks]
        self._run([each.steps() if self._checks else each.once() for own in by_chunk for each in own])
        return [self._heard(chunk, own) for chunk, own in zip(chunks, by_chunk, strict=True)]

    def _windows(self, chunk: Chunk) -> list[Hearing]:
        # Enrolment needs no words: the speaker stage finds the speech by itself.
        if chunk.sound is None or chunk.enrolling:
            return []
        windows = windows_of(chunk.sound, chunk.clips, self._settings)
        return [Hearing(window, chunk.sound, self._find_speech) for window in windows]

    def _run(self, windows: Sequence[Steps]) -> None:
        asked = {steps: wanted for steps in windows if (wanted := next(steps, None))}
        while asked:
            heard = self._transcribed([request for wanted in asked.values() for request in wanted])
            answered, asked = asked, {}
            for steps, wanted in answered.items():
                with suppress(StopIteration):
                    asked[steps] = steps.send([heard[request] for request in wanted])

    def _transcribed(self, requests: Sequence[Request]) -> dict[Request, Transcript]:
        heard: dict[Request, Transcript] = {}
        for language in dict.fromkeys(request.language for request in requests):
            recognise = partial(self._recogniser, language=language) if language else self._recogniser
            for batch in groups([each for each in requests if each.language == language], self._batch_size):
                heard.update(zip(batch, recognise([request.waveform for request in batch]), strict=True))
        return heard

    def _heard(self, chunk: Chunk, windows: Sequence[Hearing]) -> Chunk:
        if (mix := chunk.sound) is None or not windows:
            return chunk
        for start, end in (span for each in windows if self._checks for span in each.unheard()):
            message = f"The sound from {start:.1f} to {end:.1f} s seems to hold speech, but gave no words."
            chunk = chunk.with_warning("asr", f"{message} Listen to it; a larger asr.model may help.", start, end)
        early = mix.before_zero
        if early and (seconds := cleaning.seconds(self._find_speech(early.waveform()))) >= _SHORTEST_WORD:
            message = (
                f"{seconds:.1f} s of speech were left out, in the {early.end:.1f} s of sound before the first picture, "
                "where the clock starts. `--set decode.zero=sound` starts it at the sound."
            )
            chunk = chunk.with_warning("asr", message, 0.0, GRID_SECONDS)
        sound = _overlaid(mix, [part for each in windows for part in each.from_channels])
        return replace(chunk, sound=sound, transcriptions=tuple(t for each in windows for t in each.transcriptions()))


def _overlaid(mix: Sound, parts: Sequence[Sound]) -> Sound:
    """Later stages must hear the voice that the words came from."""
    samples = mix.samples.copy() if parts else mix.samples
    for part in parts:
        samples[sample_count(part.start) - sample_count(mix.start) :][: len(part.samples)] = part.samples
    return Sound(mix.start, samples)


def load_recogniser(settings: AsrSettings, runtime: Runtime) -> Recogniser:
    with loading(settings.model, SETTING):
        backend = settings.backend
        if backend == "auto":
            backend = "openai-whisper" if fetch_whisper(settings.model, runtime)[1] == "openai" else "faster-whisper"
        return import_module(f"operators.asr.{backend.replace('-', '_')}_backend").load(settings, runtime)
