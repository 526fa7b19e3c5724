from types import SimpleNamespace

from jobs.runner.enrolment import enrol_scenes
from jobs.runner.options import Request
from jobs.runner.workload import Workload
from mmsi.corpus import open_corpus
from mmsi.records import Failure, Result
from operators.execution.batch import Batch
from tests.support.runs import spoken_sample, write_corpus

BROKEN = Failure("decode", "game.mp4 is empty")


def test_a_scene_whose_recording_is_broken_fails_and_counts_as_done(tmp_path, capsys):
    def stream(batches, **_):
        return (Batch((), (Result("s0", "sti", failure=BROKEN),), label=batch.label) for batch in batches)

    corpus = open_corpus(write_corpus(tmp_path, [spoken_sample(0, video="game.mp4", end=5)], references=[]))
    workload = Workload(corpus, Request(), corpus.samples())
    writer, pipeline = SimpleNamespace(note=lambda _: None), SimpleNamespace(stream=stream, last_error="")
    assert enrol_scenes(["game"], workload, writer, pipeline) == {"game": BROKEN}
    assert capsys.readouterr().err.splitlines()[-1].startswith("Enrolling: 1/1 scenes")
