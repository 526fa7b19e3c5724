import fsspec
import pytest

from jobs import compare_runs, fit_prior, run_sweep, score_run
from mmsi.errors import Refusal
from mmsi.run.lease import Lease
from tests.support.runs import spoken_sample, write_corpus
from tests.support.scored_runs import predicted_run

fsspec.register_implementation("uninstalled", "no_such_library.Store", clobber=True, errtxt="Install the library")


@pytest.mark.parametrize(
    ("job", "arguments"),
    [
        (score_run, "corpus --predictions uninstalled://a/answers.csv --output run"),
        (compare_runs, "runs --plot uninstalled://a/trend.svg"),
        (run_sweep, "corpus --grid uninstalled://a/grid.yaml"),
        (fit_prior, "corpus --output uninstalled://a/prior.json"),
    ],
)
def test_a_store_without_its_library_is_refused_with_the_cause(tmp_path, monkeypatch, job, arguments):
    monkeypatch.chdir(tmp_path)
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(0)])
    predicted_run(corpus, tmp_path / "runs" / "first", {"s0": "Ann"})
    with pytest.raises(Refusal, match=r"uninstalled://a/.*Install the library"):
        job.main(arguments.split())


def test_an_output_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match=r"cannot write to .*file/run"), Lease(str(tmp_path / "file" / "run")).held():
        pass


def test_a_trend_is_still_shown_where_its_plot_cannot_go(tmp_path, capsys):
    predicted_run(write_corpus(tmp_path / "corpus", [spoken_sample(0)]), tmp_path / "runs" / "first", {"s0": "Ann"})
    (tmp_path / "runs" / "trend.svg").mkdir()
    assert compare_runs.main([str(tmp_path / "runs")]) == 0
    assert "Warning: cannot write the plot" in capsys.readouterr().out
