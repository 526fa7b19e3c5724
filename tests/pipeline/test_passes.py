"""Every pass tries a lost batch again alone, and then fails what is still missing."""

from dataclasses import replace

import pytest

from jobs.evaluation.evaluation import evaluate
from jobs.labelling.labelling import label
from jobs.labelling.preparing import LabellingRequest
from jobs.traces.teaching import make_traces
from mmsi.records import Failure, Result
from operators.execution.batch import Batch
from operators.execution.local import LocalExecutor
from tests.support.runs import DEMO, by_rules, copy_demo, spoken_sample, table, write_corpus
from tests.support.teacher import scripted_teacher, teaching_request

pytestmark = pytest.mark.slow


class Losing(LocalExecutor):
    """Loses every batch that is not sent singly, or every batch, as Ray does when their workers die."""

    def __init__(self, always=False):
        super().__init__()
        self.always, self.passes = always, []

    def stream(self, pipeline, batches, *, samples, singly=False):
        self.passes.append(([pool.stage for pool in pipeline.plan.pools], singly))
        batches = list(batches)
        yield from super().stream(pipeline, batches, samples=samples) if singly and not self.always else ()


def labelling(run):
    quick = {"reasoning.backend": "turn-taking", "people.frames": 1, "asr.model": "openai/whisper-tiny"}
    return LabellingRequest(
        None,
        str(run),
        "portable",
        quick | {"report.faces": False, "faces.enabled": False},
        videos=[str(DEMO / "media")],
    )


def test_labelling_recovers_in_every_pass_and_loads_each_model_once(tmp_path, monkeypatch):
    from operators.execution.in_process import InProcess

    loaded, start = [], InProcess.start
    monkeypatch.setattr(InProcess, "start", lambda self: (loaded.append(self.spec.name), start(self)))
    with Losing() as executor:
        record = label(labelling(tmp_path), executor).record
    passes = [[], ["speaker", "people"], ["asr", "speaker"], ["people", "reasoning"]]
    assert executor.passes == [(stages, singly) for stages in passes for singly in (False, True)]
    assert (record.counts["failed"], record.labelling["labels"] > 0) == (0, True)
    assert [loaded.count(stage) for stage in ("asr", "speaker", "people", "reasoning")] == [1, 1, 1, 1]


def test_a_recording_that_is_always_lost_fails_and_is_tried_by_the_next_job(tmp_path):
    record = label(labelling(tmp_path), Losing(always=True)).record
    [failure] = table(tmp_path, "failures")
    assert (failure["sample_id"], failure["stage"], record.counts["to_retry"]) == ("werewolf.mp4", "worker", 1)


def test_teaching_recovers(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(3)])
    with scripted_teacher() as teacher:
        assert make_traces(teaching_request(corpus, tmp_path / "run", teacher), Losing()).record.counts["kept"] == 3


@pytest.fixture
def unenrolled(tmp_path):
    copy_demo(tmp_path / "corpus")
    (tmp_path / "corpus" / "references.jsonl").unlink()
    return by_rules(tmp_path / "corpus", tmp_path / "run", cues="tools")


def test_a_scene_that_is_always_lost_fails_its_samples(unenrolled):
    outcome = evaluate(unenrolled, Losing(always=True))
    assert {row["stage"] for row in table(outcome.run, "failures")} == {"enrolment"}
    assert outcome.record.counts["to_retry"] == 3


def test_a_scene_whose_recording_is_broken_fails_and_counts_as_done(unenrolled, capsys):
    broken = Result("s0", "sti", failure=Failure("decode", "game.mp4 is empty"))

    class Broken(LocalExecutor):
        def stream(self, pipeline, batches, **_):
            return (replace(Batch((), (broken,)), label=batch.label) for batch in batches)

    outcome = evaluate(unenrolled, Broken())
    assert [row["reason"] for row in table(outcome.run, "failures")] == ["game.mp4 is empty"] * 3
    assert capsys.readouterr().err.splitlines()[-1].startswith("Enrolling: 1/1 scenes")
