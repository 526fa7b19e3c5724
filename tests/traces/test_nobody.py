"""Teaching that nobody is meant: from a teacher's trace to a student's reply."""

from dataclasses import replace

from jobs.traces.teaching import make_traces
from jobs.training.data import gather
from jobs.training.options import TrainingRequest
from jobs.training.selection import select
from mmsi.chunking.chunk import Question
from mmsi.training.examples import ExampleWriter
from tests.support.runs import spoken_sample, table, write_corpus
from tests.support.teacher import scripted_teacher, teaching_request, trace_for

NOBODY = {"reasoning.nobody": True}


def replies(request, executor):
    selection = select(request, executor)
    write = ExampleWriter(selection.settings, frozenset())
    samples = gather(selection, "", executor).samples
    return [write(one, Question(one.clip, one.participants, one.clip.cues), None).reply for one in samples]


def test_a_trace_that_ends_in_nobody_is_kept_only_where_nobody_is_meant(local, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(0), spoken_sample(1, answer=None, means="generic")])
    with scripted_teacher(lambda _: trace_for("nobody")) as teacher:
        request = teaching_request(corpus, tmp_path / "traces", teacher)
        done = make_traces(replace(request, overrides=request.overrides | NOBODY | {"traces.tries": 1}), local)
    assert [(row["sample_id"], row["outcome"]) for row in table(done.run, "attempts")] == [
        ("s0", "wrong"),
        ("s1", "kept"),
    ]
    [reply] = replies(TrainingRequest(corpus, None, "portable", NOBODY, cues="gold", traces=done.run), local)
    assert reply.endswith("</think>\n<answer>nobody</answer>")


def test_a_student_learns_nobody_only_if_its_prompt_offers_it(local, tmp_path, capsys):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(0), spoken_sample(1, answer=None, means="generic")])
    request = TrainingRequest(corpus, None, "portable", NOBODY, cues="gold")
    assert replies(request, local) == ["<answer>Player0</answer>", "<answer>nobody</answer>"]
    assert replies(replace(request, overrides={}), local) == ["<answer>Player0</answer>"]
    assert "nobody is meant in 1 samples" in capsys.readouterr().err
