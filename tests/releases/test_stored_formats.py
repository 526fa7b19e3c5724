"""What a release stored must open in every later one. Each folder here was written by one, and is never edited."""

import shutil
from pathlib import Path

import pytest

from jobs import compare_runs, export_run, score_run
from jobs.evaluation.evaluation import evaluate
from tests.releases.reading import like
from tests.support.runs import all_tables, by_rules, jsonl, spoken_sample, stored_json, table

pytestmark = pytest.mark.slow


@pytest.fixture(params=["format-1"])
def stored(request, tmp_path):
    shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "old")
    return tmp_path / "old" / "corpus", tmp_path / "old" / "run"


def test_a_finished_run_is_left_as_it_is(stored):
    corpus, run = stored
    before = stored_json(run)
    assert evaluate(by_rules(corpus, run), executor=None).record.run_id == before["run_id"]
    assert stored_json(run) == before


def test_a_run_is_scored_compared_and_exported(stored, tmp_path):
    corpus, run = stored
    again = shutil.copytree(run, tmp_path / "again")
    assert score_run.main([str(corpus), str(again)]) == 0
    assert like(all_tables(again), all_tables(run)) == all_tables(run)
    assert stored_json(again, "metrics.json")["accuracy"] == stored_json(run, "metrics.json")["accuracy"]
    assert compare_runs.main([str(run), str(again)]) == 0
    assert export_run.main([str(run), "--format", "csv", "--corpus", str(corpus)]) == 0
    assert "I drew card 5." in next(run.rglob("turns.csv")).read_text()


def test_a_run_takes_in_a_new_sample(stored, local):
    corpus, run = stored
    before = table(run, "answers")
    with (corpus / "samples.jsonl").open("ab") as manifest:
        manifest.write(jsonl([spoken_sample(6, scene="game0")]))
    record = evaluate(by_rules(corpus, run), local).record
    assert (like(table(run, "answers")[:-1], before), record.counts["answered"]) == (before, 7)
    assert (record.stages["reasoning"]["prior"], record.settings["reasoning"]["looks"]) == ("rules", False)
