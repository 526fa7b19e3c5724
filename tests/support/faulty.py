"""The real operators, made to misbehave on samples whose id asks for it."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

from mmsi.errors import ModelError, SampleError
from mmsi.run.fingerprint import digest
from operators.reasoning.operator import Reason


def misbehave(sample_id):
    """An id such as `crash-once:/some/file` misbehaves only until that file exists."""
    fault, _, marker = sample_id.partition(":")
    if marker:
        if Path(marker).exists():
            return
        Path(marker).touch()
    if fault.startswith("raise"):
        raise SampleError(f"cannot use {sample_id}")
    if fault.startswith("offline"):
        raise ConnectionResetError("the store went away")
    if fault.startswith("crash"):
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault.startswith("kill-actor"):
        os.kill(os.getppid(), signal.SIGKILL)
    if fault.startswith(("hang", "kill-actor")):
        time.sleep(600)
    if fault.startswith("stall"):
        time.sleep(75)
    if fault.startswith("slow"):
        time.sleep(0.3)


class FaultyReason(Reason):
    def __call__(self, questions):
        for question in questions:
            misbehave(question.clip.sample_id)
        return super().__call__(questions)


class RecordingReason:
    """Answers by turn-taking, and puts a digest of all that it was given in `raw`."""

    def __init__(self, settings, runtime):
        rules = settings.reasoning.model_copy(update={"backend": "turn-taking"})
        self._reason = Reason(settings.model_copy(update={"reasoning": rules}), runtime)
        self.details = {}

    def __call__(self, questions):
        for question in questions:
            misbehave(question.clip.sample_id)
        return [
            replace(result, answer=replace(result.answer, raw=self._describe(question)))
            for question, result in zip(questions, self._reason(questions), strict=True)
        ]

    @staticmethod
    def _describe(question):
        sound = question.sound.samples.tobytes() if question.sound else b""
        content = question.cues, question.participants, question.frames, sound, replace(question.clip, cues=None)
        return f"{len(question.frames)} frames, {len(sound)} bytes of sound, {digest(*content)}"


class FaultyChunks:
    def __init__(self, settings, runtime):
        self.details = {"pid": os.getpid()}

    def __call__(self, chunks):
        for clip in (clip for chunk in chunks for clip in chunk.clips):
            misbehave(clip.sample_id)
        return list(chunks)


class Unloadable:
    def __init__(self, settings, runtime):
        raise ModelError("cannot load the-model: get it from the-hub")


class SeenGpus:
    def __init__(self, settings, runtime):
        self.details = {"visible": os.environ.get("CUDA_VISIBLE_DEVICES")}
