"""A teacher's run keeps only the right replies, so no command may take it for a run's answers."""

import pytest

from jobs import compare_runs, export_run, score_run
from mmsi import storage
from mmsi.errors import Refusal
from tests.support.runs import spoken_sample, write_corpus


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (score_run, ["CORPUS", "TRACES"]),
        (compare_runs, ["TRACES", "TRACES"]),
        (export_run, ["TRACES", "--format", "csv"]),
    ],
    ids=["score", "compare", "export"],
)
def test_a_teachers_run_is_refused_and_left_as_it_is(tmp_path, stored_traces, command, arguments):
    corpus = str(write_corpus(tmp_path / "corpus", [spoken_sample(0)]))
    run = stored_traces(corpus, tmp_path / "traces")
    before = storage.read(f"{run}/run.json"), storage.files_under(run)
    with pytest.raises(Refusal, match="holds a teacher's traces"):
        command.main([{"CORPUS": corpus, "TRACES": run}.get(word, word) for word in arguments])
    assert (storage.read(f"{run}/run.json"), storage.files_under(run)) == before
