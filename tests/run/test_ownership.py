"""A command removes or replaces only what a run wrote."""

import json
from dataclasses import replace

import pytest

from jobs.evaluation.evaluation import evaluate
from jobs.evaluation.scoring import score_stored
from jobs.labelling.labelling import label
from jobs.labelling.preparing import LabellingRequest
from jobs.runner.options import Request
from jobs.traces.teaching import make_traces
from mmsi.errors import Refusal
from mmsi.records import Participant
from mmsi.run import enrolled
from operators.execution.local import LocalExecutor
from tests.support.runs import by_rules, spoken_sample, stored_json, write_corpus
from tests.support.scored_runs import predicted_run
from tests.support.stages import operators_replaced
from tests.support.teacher import scripted_teacher, teaching_request

THEIRS = ("transcripts/part-0.parquet", "recordings/part-0.parquet", "notes/part-00000.parquet", "_journal/a.jsonl.gz")
QUIET = {"report.samples": 0, "metrics.sentence_model": None}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(3)])


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def put(run, *names):
    for name in names:
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text("mine")


def kept(run, *names):
    return all((run / name).read_text() == "mine" for name in names)


def names_in(run):
    return {str(path.relative_to(run)) for path in run.rglob("*") if path.parent.name != "_journal" or path.is_dir()}


def evaluated(corpus, run, **changes):
    return evaluate(by_rules(corpus, run, overrides=QUIET, **changes), LocalExecutor())


def taught(corpus, run, **changes):
    with scripted_teacher() as teacher:
        return make_traces(replace(teaching_request(corpus, run, teacher), **changes), LocalExecutor())


def labelled(corpus, run, **changes):
    """Of one broken recording, which needs no model."""
    put(run.parent, "videos/broken.mp4")
    overrides = QUIET | {"reasoning.backend": "openai", "reasoning.url": "http://127.0.0.1:1/v1"}
    asked = {"videos": [str(run.parent / "videos")], "tasks": ["dense_captioning"]} | changes
    return label(LabellingRequest(None, str(run), "portable", overrides, **asked), LocalExecutor())


def predicted(corpus, run, **changes):
    return predicted_run(corpus, run, {"s0": "Ann"}, **changes)


@pytest.mark.parametrize("command", [evaluated, predicted, taught])
def test_a_users_tables_outlive_a_new_run_and_its_overwriting(corpus, run, command):
    put(run, *THEIRS, "transcripts/part-00000.parquet")
    command(corpus, run)
    put(run, "failures/part-0.parquet", "failures/part-00007.parquet")
    command(corpus, run, overwrite=True)
    assert kept(
        run, *THEIRS, "transcripts/part-00000.parquet", "failures/part-0.parquet", "failures/part-00007.parquet"
    )


@pytest.mark.slow
@pytest.mark.parametrize("new", [evaluated, predicted, taught, labelled])
@pytest.mark.parametrize("old", [evaluated, taught, labelled])
def test_overwrite_leaves_nothing_of_the_old_run_but_peoples_work(corpus, run, tmp_path, old, new):
    old_id = old(corpus, run).record.run_id
    put(run, "reviews/s0.json")
    new(corpus, run, overwrite=True)
    new(corpus, tmp_path / "fresh")
    ours = {name for name in names_in(run) if not name.startswith("_journal/attempts/")}
    assert ours == {n for n in names_in(tmp_path / "fresh") if not n.startswith("_journal/attempts/")} | {
        "reviews",
        "reviews/s0.json",
    }
    assert not any(old_id in str(path) for path in run.rglob("*"))


@pytest.mark.parametrize("edited", [False, True])
def test_overwrite_removes_an_enrolment_unless_it_was_edited(corpus, run, edited):
    evaluated(corpus, run)
    voice = enrolled.write_file(enrolled.folder_of(str(run), "other"), "Player0", ".wav", b"sound")
    enrolled.write(str(run), {"other": [Participant("Player0", (voice,))]})
    if edited:
        (run / "references.jsonl").write_text((run / "references.jsonl").read_text().replace('"Player0"', '"Dee"'))
    taught(corpus, run, overwrite=True)
    assert (run / "references.jsonl").exists() == (run / "references").exists() == edited


@pytest.mark.parametrize("name", ["answers/part-00001.parquet", "traces/part-00000.parquet"])
def test_a_users_file_with_a_name_that_the_job_gives_is_refused(corpus, run, name):
    evaluated(corpus, run)
    put(run, name)
    with pytest.raises(Refusal, match=f"holds {name}, which its run did not write"):
        (taught if name.startswith("traces") else evaluated)(corpus, run, overwrite=True)
    if name.startswith("answers"):
        with pytest.raises(Refusal, match="which its run did not write"):
            score_stored(str(run), Request(corpus))
    assert kept(run, name)
    assert stored_json(run)["status"] == "complete"


def test_a_record_cannot_claim_a_file_outside_its_tables(corpus, run, tmp_path):
    evaluated(corpus, run)
    claimed = ["../precious.txt", "notes.txt", "transcripts/part-00000.parquet"]
    put(run, *claimed)
    stored = stored_json(run)
    (run / "run.json").write_text(json.dumps(stored | {"files": stored["files"] + claimed, "plugin_tables": [".."]}))
    evaluated(corpus, run, overwrite=True)
    assert kept(run, *claimed)


def test_overwrite_does_not_remove_the_corpus_that_it_reads(corpus, run):
    labelled(corpus, run)
    write_corpus(run / "corpus", [spoken_sample(0)])
    with pytest.raises(Refusal, match=r"would remove .*which this job reads"):
        evaluated(run / "corpus", run, overwrite=True)


def test_a_damaged_record_is_named(corpus, run):
    evaluated(corpus, run)
    (run / "run.json").write_text(json.dumps(stored_json(run) | {"counts": "many"}))
    with pytest.raises(Refusal, match=r"run\.json is damaged.*counts"):
        evaluated(corpus, run)


def test_overwrite_knows_its_inputs_through_a_link_and_by_their_folder(corpus, run, tmp_path):
    labelled(corpus, run)
    write_corpus(run / "corpus", [spoken_sample(0)])
    (tmp_path / "latest").symlink_to(run)
    for source, changes in ((tmp_path / "latest" / "corpus", {}), (corpus, {"references": str(run / "corpus")})):
        with pytest.raises(Refusal, match="would remove"):
            evaluated(source, run, overwrite=True, **changes)


def test_a_job_that_stored_nothing_owns_no_file(corpus, run):
    with operators_replaced(reasoning="tests.support.faulty:Unloadable"), pytest.raises(Refusal, match="cannot load"):
        evaluated(corpus, run)
    put(run, "metrics.json")
    with pytest.raises(Refusal, match=r"holds metrics\.json, which its run did not write"):
        evaluated(corpus, run)


def test_a_users_references_beside_a_run_are_not_written_over(corpus, run):
    run.mkdir()
    (run / "references.jsonl").write_text('{"scene": "mine", "participant": "Dee", "age": 7}\n')
    evaluated(corpus, run)
    with pytest.raises(Refusal, match=r"holds references\.jsonl, which its run did not write"):
        labelled(corpus, run, overwrite=True)
