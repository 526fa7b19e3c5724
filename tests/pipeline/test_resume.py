import json
import os
import shutil

import duckdb
import pytest

from jobs.evaluation.evaluation import evaluate
from mmsi.errors import Refusal
from mmsi.records import Participant
from mmsi.run import enrolled
from mmsi.run.lease import Lease
from tests.support.runs import NAMES, TABLES, all_tables, by_rules, spoken_sample, stored_json, table, write_corpus

SAMPLES = [spoken_sample(number, split="test" if number % 2 else "train") for number in range(8)]


class NoCluster:
    """Fails the test if the job so much as looks at Ray."""


@pytest.fixture(scope="module")
def finished(local, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    evaluate(by_rules(write_corpus(folder / "corpus", SAMPLES), folder / "run"), local)
    return folder


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", SAMPLES)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished / "run", tmp_path / "run")


def snapshot(run):
    return {path: path.stat().st_mtime_ns for path in run.rglob("*") if path.is_file()}


def test_a_run_holds_every_sample_once_and_says_so(run):
    assert [row["sample_id"] for row in table(run, "answers")] == [f"s{number}" for number in range(8)]
    assert stored_json(run, "metrics.json")["accuracy"] == {"sti": 100.0, "mean": 100.0}
    record = stored_json(run)
    assert (record["status"], record["format_version"], record["counts"]["answered"]) == ("complete", 1, 8)


def test_duckdb_reads_every_table_also_the_empty_ones(run):
    counts = {
        name: duckdb.sql(f"SELECT count(sample_id) FROM '{run}/{name}/*.parquet'").fetchall()[0][0] for name in TABLES
    }
    assert counts == {"answers": 8, "utterances": 16, "people": 0, "failures": 0}


def test_a_finished_run_is_left_as_it_is_without_starting_ray(corpus, run):
    before = snapshot(run)
    assert evaluate(by_rules(corpus, run), NoCluster()).metrics["accuracy"]["sti"] == 100
    assert snapshot(run) == before


def test_a_finished_run_is_published_again_when_a_setting_of_the_report_changes(corpus, run):
    before = snapshot(run)
    evaluate(by_rules(corpus, run, overrides={"report.faces": "false"}), NoCluster())
    assert snapshot(run)[run / "report.html"] != before[run / "report.html"]


def test_a_stop_between_the_journal_and_the_tables_loses_and_doubles_nothing(corpus, run):
    expected = all_tables(run)
    [journal] = (run / "_journal").glob("*.gz")
    shutil.copy(journal, str(journal).replace("-00000000-", "-00000001-"))
    shutil.rmtree(run / "utterances")
    shutil.copy(run / "answers/part-00000.parquet", run / "answers/part-00001.parquet")
    (run / "run.json").write_text(json.dumps(stored_json(run) | {"status": "running"}))
    evaluate(by_rules(corpus, run), NoCluster())
    assert all_tables(run) == expected


def test_new_labels_are_scored_without_inference(corpus, run):
    write_corpus(corpus, [SAMPLES[0] | {"answer": "Cy"}, *SAMPLES[1:]])
    assert evaluate(by_rules(corpus, run), NoCluster()).metrics["accuracy"]["sti"] == 87.5


def test_a_narrower_selection_keeps_the_rest_stored(corpus, run):
    narrow = evaluate(by_rules(corpus, run, split="test", limit=3), NoCluster())
    assert [row["sample_id"] for row in table(run, "answers")] == ["s1", "s3", "s5"]
    assert narrow.record.counts["stored_but_not_selected"] == 5
    evaluate(by_rules(corpus, run), NoCluster())
    assert len(table(run, "answers")) == 8


def test_a_grown_corpus_adds_only_its_new_samples_on_any_pool_size(corpus, run, local):
    write_corpus(corpus, [spoken_sample(20, scene="later"), *SAMPLES])
    before = set((run / "_journal").glob("*.gz"))
    evaluate(by_rules(corpus, run, overrides={"reasoning.actors": 2, "reasoning.batch_size": 3}), local)
    [added] = set((run / "_journal").glob("*.gz")) - before
    assert duckdb.sql(f"SELECT result.sample_id FROM read_ndjson('{added}')").fetchall() == [("s20",)]
    assert len(table(run, "answers")) == 9


@pytest.mark.parametrize(
    ("samples", "overrides", "told"),
    [
        (SAMPLES, {"reasoning.nobody": True}, "reasoning.nobody was false, now true"),
        (
            [SAMPLES[0] | {"task": "pcr"}, *SAMPLES[1:]],
            {},
            "has another task, pronoun, query or given cues: s0",
        ),
        ([SAMPLES[0] | {"end": 9}, *SAMPLES[1:]], {}, "another recording, `start` or `end`: s0"),
        (SAMPLES[2:], {}, "2 samples have no row in the corpus any more: s0, s1"),
    ],
)
def test_a_change_is_refused_with_what_differs(corpus, run, samples, overrides, told):
    write_corpus(corpus, samples)
    before = snapshot(run)
    with pytest.raises(Refusal, match="--overwrite") as refusal:
        evaluate(by_rules(corpus, run, overrides=overrides), NoCluster())
    assert told in str(refusal.value)
    assert snapshot(run) == before


def test_overwrite_removes_only_the_runs_own_files(corpus, run, local):
    for name in ("notes.txt", "answers/_notes.txt"):
        (run / name).write_text("mine")
    old_journal = set((run / "_journal").glob("*.gz"))
    write_corpus(corpus, SAMPLES[:2])
    evaluate(by_rules(corpus, run, overwrite=True), local)
    assert len(table(run, "answers")) == 2
    assert (run / "notes.txt").read_text() == (run / "answers/_notes.txt").read_text() == "mine"
    assert not any(path.exists() for path in old_journal)


def test_a_refused_plan_overwrites_nothing(corpus, run, cluster):
    before = snapshot(run)
    with pytest.raises(Refusal, match="need 2 CPUs and 0 GPUs, and the cluster has 2 CPUs"):
        evaluate(by_rules(corpus, run, overwrite=True, overrides={"reasoning.cpus": 2}), cluster)
    assert snapshot(run) == before


def test_a_second_job_on_a_live_output_is_refused(corpus, run, monkeypatch):
    monkeypatch.setattr("mmsi.run.lease.RENEW_SECONDS", 0.5)
    with Lease(str(run)).held(), pytest.raises(Refusal, match=f"another job .process {os.getpid()}"):
        evaluate(by_rules(corpus, run, overwrite=True), NoCluster())
    assert len(table(run, "answers")) == 8


def test_a_damaged_journal_file_is_named(corpus, run):
    [journal] = (run / "_journal").glob("*.gz")
    journal.write_bytes(journal.read_bytes()[:40])
    with pytest.raises(Refusal, match=f"{journal.name} is damaged"):
        evaluate(by_rules(corpus, run, limit=2), NoCluster())


def test_a_run_that_lost_its_journal_is_not_written_over(corpus, run):
    shutil.rmtree(run / "_journal")
    with pytest.raises(Refusal, match="lost its _journal/ folder"):
        evaluate(by_rules(corpus, run, limit=2), NoCluster())
    assert len(table(run, "answers")) == 8


def test_overwrite_keeps_enrolled_files_that_the_command_itself_uses(corpus, run, local):
    voice = enrolled.write_file(enrolled.folder_of(str(run), "game"), "Ann", ".wav", b"sound")
    enrolled.write(str(run), {"game": [Participant(name, (voice,)) for name in NAMES]})
    evaluate(by_rules(corpus, run, overwrite=True, references=str(run)), local)
    assert os.path.exists(voice)


def test_a_run_from_a_later_format_is_refused(corpus, run):
    (run / "run.json").write_text(json.dumps(stored_json(run) | {"format_version": 99}))
    with pytest.raises(Refusal, match="Upgrade"):
        evaluate(by_rules(corpus, run, overwrite=True), NoCluster())


def test_somebody_elses_files_are_never_written_over(corpus, tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(Refusal, match=r"holds metrics\.json"):
        evaluate(by_rules(corpus, tmp_path, overwrite=True), NoCluster())
    assert (tmp_path / "metrics.json").read_text() == "mine"
