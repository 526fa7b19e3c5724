"""Operators that only take time, and a pass that sends samples through them."""

import json
import time
from dataclasses import replace
from unittest import mock

from jobs.runner.passes import Pass, SamplePass
from mmsi.chunking.chunk import Chunk
from mmsi.records import Answer, Clip, Cues, Result
from mmsi.settings import loading
from operators.execution.batch import Batch
from operators.execution.pipeline import Pipeline


class Hear:
    STAGE = "asr"

    def __init__(self, settings, runtime):
        pass

    def __call__(self, chunks):
        self.wait([clip for chunk in chunks for clip in chunk.clips])
        return list(chunks)

    def wait(self, clips):
        time.sleep(sum(json.loads(clip.scene).get(self.STAGE, 0) for clip in clips))


class Name(Hear):
    STAGE = "speaker"


class Reply(Hear):
    """Each answer is the size of its batch."""

    STAGE = "reasoning"

    def __call__(self, questions):
        self.wait([each.clip for each in questions])
        return [Result(each.clip.sample_id, "sti", answer=Answer(str(len(questions)))) for each in questions]


OPERATORS = {each.STAGE: f"{__name__}:{each.__name__}" for each in (Hear, Name, Reply)}


class TimedPass(Pass):
    """`seconds` is each stage's time a sample, and names the stages. `chunks` is the number of samples in each."""

    TITLE, UNIT = "Answering", "sample"
    POOL_CHANGES = SamplePass.POOL_CHANGES

    def __init__(self, executor, seconds, chunks, overrides=None):
        settings = loading.load("portable", {"cluster.pretend_gpus": True} | (overrides or {}))
        clip = Clip("", json.dumps(seconds), "sti", None, 0, 1, cues=Cues())
        self._chunks = [[replace(clip, sample_id=f"{n}-{m}") for m in range(size)] for n, size in enumerate(chunks)]
        self._total, self.answers, self.times = sum(chunks), {}, []
        plan = executor.plan(list(seconds), settings, self._total)
        super().__init__(mock.Mock(), executor, Pipeline(settings, plan, decoder=None, operators=OPERATORS))

    def count_pending(self):
        return self._total - len(self.answers)

    def batches(self, singly):
        for chunk in self._chunks:
            if clips := tuple(clip for clip in chunk if clip.sample_id not in self.answers):
                yield Batch((Chunk(None, clips[0].scene, (), clips),))

    def take(self, batch):
        self.answers |= {result.sample_id: result.answer.answer for result in batch.results}
        self.times += [time.monotonic()] * (len(self.answers) - len(self.times))
        self.progress.done = len(self.answers)
        return True

    def give_up(self, reason):
        assert not self.count_pending(), reason
