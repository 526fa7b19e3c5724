import subprocess
import sys

import pytest

from jobs.erasure.erasing import erase
from jobs.score_run import main
from mmsi.errors import Refusal
from mmsi.records import Cues, Player, Utterance
from mmsi.run import fingerprint, lease, parquet
from tests.support.runs import ROOT, TABLES, spoken_sample, stored_json, table, write_corpus
from tests.support.scored_runs import answered, predicted_run, stored_run

SAMPLES = [spoken_sample(number, split="test" if number % 2 else "train", room="hall") for number in range(4)]
RESULTS = [answered(row["answer"], sample_id=row["sample_id"]) for row in SAMPLES]


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", SAMPLES)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def score_file(corpus, run, text, *options, name="answers.csv"):
    (file := run.with_name(name)).write_text(text)
    return main([corpus, "--predictions", str(file), "--output", str(run), *options])


def test_predictions_become_a_full_run_in_which_a_missing_one_is_wrong(corpus, run):
    assert score_file(corpus, run, "Sample ID;Answer;confidence\ns0; ann;0,75\ns1;Zed;NaN\ns2;;\n") == 0
    record = stored_json(run)
    assert stored_json(run, "metrics.json")["accuracy"] == {"sti": 25, "mean": 25}
    assert [(row["answer"], row["confidence"]) for row in table(run, "answers")] == [
        ("Ann", 0.75),
        ("Zed", None),
        (None, None),
    ]
    assert [row["sample_id"] for row in table(run, "failures")] == ["s3"]
    assert [(row["correct"], row["cause"], row["extra"]) for row in table(run, "scores")][::3] == [
        (True, None, [("room", "hall")]),
        (False, "failed", [("room", "hall")]),
    ]
    assert record["status"] == "complete"
    assert "'Zed'" in record["warnings"][0]
    assert {name.split("/")[0] for name in record["files"]} == {
        *TABLES,
        "events",
        "faces",
        "looks",
        "warnings",
        "scores",
        "metrics.json",
        "report.html",
    }
    assert fingerprint.differences(record["fingerprints"], {"reasoning": {"--cues": "gold"}})


def test_every_bad_prediction_is_reported_by_row_and_nothing_is_written(corpus, run):
    rows = ['{"sample_id": "s0", "answer": "Ann"}'] * 2 + ['{"sample_id": "s9"}', '{"answer": "Bo"}', "{oops"]
    rows += ['{"sample_id": "s1", "answer": ["Bo"]}', '{"sample_id": "s2", "answer": "Cy", "confidence": 80}']
    with pytest.raises(Refusal) as refusal:
        score_file(corpus, run, "\n".join(rows), name="answers.jsonl")
    assert [f"answers.jsonl, row {row}:" in str(refusal.value) for row in range(1, 8)] == [False] + [True] * 6
    assert not run.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("sample_id,prediction\ns0,Ann\n", "no row has answer, only 'sample_id', 'prediction'"),
        ("sample_id,answer\ns0,0\ns1,1\n", "no answer names a participant"),
    ],
)
def test_a_table_that_would_score_zero_by_mistake_is_refused(corpus, run, text, message):
    with pytest.raises(Refusal, match=message):
        score_file(corpus, run, text)


def test_a_run_keeps_its_split_and_limit_when_it_is_scored_again(corpus, run):
    score_file(corpus, run, "sample_id,answer\ns0,Ann\ns1,Bo\ns3,Bo\n", "--split", "test", "--limit", "1")
    before = stored_json(run, "metrics.json")
    assert main([corpus, str(run)]) == 0
    assert stored_json(run, "metrics.json") == before
    assert [row["sample_id"] for row in table(run, "scores")] == ["s1"]


def test_predictions_replace_only_their_own_run_unless_told(corpus, run):
    stored_run(corpus, run, RESULTS)
    with pytest.raises(Refusal, match="--overwrite"):
        score_file(corpus, run, "sample_id,answer\ns0,Ann\n")
    assert stored_json(run, "metrics.json")["accuracy"]["sti"] == 100
    score_file(corpus, run, "sample_id,answer\ns0,Ann\n", "--overwrite")
    score_file(corpus, run, "sample_id,answer\ns0,Bo\n")
    main([corpus, str(run)])
    assert stored_json(run, "metrics.json")["accuracy"]["sti"] == 0


def test_new_labels_change_the_metrics_but_not_the_runs_time(corpus, run):
    stored_run(corpus, run, RESULTS)
    write_corpus(corpus, [SAMPLES[0] | {"answer": "Cy"}, *SAMPLES[1:]])
    main([corpus, str(run)])
    assert stored_json(run, "metrics.json")["accuracy"]["sti"] == 75
    assert (stored_json(run)["seconds"], stored_json(run)["warnings"]) == (10, [])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([*SAMPLES, spoken_sample(9)], "no result in the run: s9"),
        (SAMPLES[1:], "no row in the corpus: s0"),
        ([SAMPLES[0] | {"task": "pcr"}, *SAMPLES[1:]], "another task: s0"),
    ],
)
def test_a_corpus_of_other_questions_is_refused_and_the_run_kept(corpus, run, samples, message):
    stored_run(corpus, run, RESULTS)
    before = stored_json(run)
    with pytest.raises(Refusal, match=message):
        main([write_corpus(corpus, samples), str(run)])
    assert stored_json(run) == before


def test_another_span_is_scored_with_one_warning_however_often(corpus, run):
    stored_run(corpus, run, RESULTS)
    write_corpus(corpus, [SAMPLES[0] | {"end": 9}, *SAMPLES[1:]])
    main([corpus, str(run)])
    main([corpus, str(run)])
    [warning] = stored_json(run)["warnings"]
    assert "`start` or `end`: s0" in warning


@pytest.mark.parametrize(
    ("changes", "warned"),
    [
        ({}, True),
        ({"kind": "labelling"}, False),
        ({"fingerprints": {"reasoning": {"--cues": "an earlier run's"}}}, False),
    ],
)
def test_answers_to_another_query_earn_a_warning_where_it_can_be_told(tmp_path, run, changes, warned):
    row = {"sample_id": "q", "scene": "v", "task": "grounding", "query": "sits", "events": [{"start": 1, "end": 2}]}
    corpus = write_corpus(tmp_path / "corpus", [row], references=[])
    assert stored_run(corpus, run, [answered(None, task="grounding", sample_id="q")], **changes).record.warnings == []
    main([write_corpus(corpus, [row | {"query": "stands up"}], references=[]), str(run)])
    assert ["query or given cues: q" in warning for warning in stored_json(run)["warnings"]] == [True] * warned


def test_a_run_that_another_job_is_writing_is_left_alone(corpus, run, monkeypatch):
    stored_run(corpus, run, RESULTS)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    with lease.Lease(str(run)).held(), pytest.raises(Refusal, match="another job"):
        main([corpus, str(run)])


def test_only_the_settings_of_scoring_can_be_set(corpus, run):
    stored_run(corpus, run, RESULTS)
    with pytest.raises(Refusal, match="mmsi eval"):
        main([corpus, str(run), "--set", "asr.model=x"])
    main([corpus, str(run), "--set", "report.samples=1"])
    main([corpus, str(run)])
    assert stored_json(run)["settings"]["report"]["samples"] == 1


def test_a_lost_sentence_model_is_a_warning_until_it_is_mended(corpus, run):
    results = [answered("Ann", Cues((Utterance("Bo", 0, 1, "Hi"),)), sample_id=row["sample_id"]) for row in SAMPLES]
    outcome = stored_run(corpus, run, results, {"metrics.sentence_model": "/no/such/model"})
    assert outcome.record.status == "complete"
    assert "/no/such/model" in outcome.record.warnings[0]
    main([corpus, str(run), "--set", "metrics.sentence_model=null"])
    assert stored_json(run)["warnings"] == []


@pytest.mark.slow
def test_an_enrolled_scene_is_scored_under_the_best_renaming_in_every_figure(tmp_path, run):
    corpus = write_corpus(tmp_path / "corpus", SAMPLES[:1], references=[])
    turns = (Utterance("Player1", 0, 0.4, "I drew card 0."), Utterance("Player0", 0.5, 0.9, "Are you sure?"))
    players = (Player("Player0", "Player0"), Player("Player1", "Player1"))
    outcome = stored_run(corpus, run, [answered("Player1", Cues(turns), sample_id="s0", players=players)])
    assert outcome.metrics["renaming"]["scenes"] == {"game": {"Player0": "Bo", "Player1": "Ann"}}
    assert (
        outcome.metrics["accuracy"]["sti"] == outcome.metrics["attribution"]["last_speaker_accuracy"]["percent"] == 100
    )
    assert (table(run, "answers")[0]["answer"], table(run, "scores")[0]["answer"]) == ("Player1", "Ann")
    assert "best renaming" in (run / "report.html").read_text()


@pytest.mark.slow
def test_erasing_somebody_keeps_the_accuracy_of_a_scene_that_is_scored_under_a_renaming(tmp_path, run):
    corpus = write_corpus(tmp_path / "corpus", SAMPLES[:1], references=[])
    turns = (Utterance("Ann", 0, 0.4, "I drew card 0."), Utterance("Bo", 0.5, 0.9, "Are you sure?"))
    stored_run(corpus, run, [answered("Ann", Cues(turns), sample_id="s0")])
    erase(str(run), "Ann", [])
    metrics = stored_json(run, "metrics.json")
    assert metrics["accuracy"]["sti"] == 100
    assert metrics["renaming"]["scenes"] == {"game": {"Bo": "Bo", "Erased1": "Erased1"}}


@pytest.mark.parametrize(("name", "ids"), [("scores", "s0 s1 s2 s3"), ("answers", "s0 s3"), ("failures", "s1 s2")])
def test_tables_span_several_files_and_stale_ones_go(corpus, run, monkeypatch, name, ids):
    def stored():
        return len(list((run / name).iterdir())), [row["sample_id"] for row in table(run, name)]

    monkeypatch.setattr(parquet, "_BUNDLES_A_GROUP", 1)
    monkeypatch.setattr(parquet, "_GROUPS_A_FILE", 2)
    predicted_run(corpus, run, {"s0": "Ann", "s3": "Ann"})
    assert stored() == (2, ids.split())
    monkeypatch.undo()
    main([corpus, str(run)])
    assert stored() == (1, ids.split())


@pytest.mark.slow
def test_scoring_loads_neither_ray_nor_torch(corpus, run):
    stored_run(corpus, run, RESULTS)
    script = (
        "import sys, jobs.score_run as job; job.main(sys.argv[1:]); sys.exit(bool({'ray', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script, corpus, run], cwd=ROOT, check=True, capture_output=True)
