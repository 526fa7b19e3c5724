from types import SimpleNamespace

from jobs.steps.enrolment import enrol_scenes
from jobs.steps.options import Request
from jobs.steps.workload import Workload
from mmsi.corpus import open_corpus
from mmsi.records import Failure, Result
from operators.parcel import Parcel
from tests.support.runs import spoken_sample, write_corpus

BROKEN = Failure("decode", "game.mp4 is empty")


def test_a_scene_whose_recording_is_broken_fails_and_counts_as_done(tmp_path, capsys):
    def stream(parcels, **_):
        return (Parcel((), (Result("s0", "sti", failure=BROKEN),), label=parcel.label) for parcel in parcels)

    corpus = open_corpus(write_corpus(tmp_path, [spoken_sample(0, video="game.mp4", end=5)], references=[]))
    workload = Workload(corpus, Request(), corpus.samples())
    writer, pipeline = SimpleNamespace(note=lambda _: None), SimpleNamespace(stream=stream, last_error="")
    assert enrol_scenes(["game"], workload, writer, pipeline) == {"game": BROKEN}
    assert capsys.readouterr().err.splitlines()[-1].startswith("Enrolling: 1/1 scenes")
