"""`score`, `compare` and the sweep's table, on a corpus that mixes temporal tasks with STI."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from jobs.compare_runs import main as compare
from jobs.score_run import main as score
from mmsi.errors import Refusal
from mmsi.metrics.temporal.java_meteor import JAR_VARIABLE
from mmsi.sweep import table
from tests.support.manifests import sample, write_corpus
from tests.support.temporal import row, scored

pytestmark = pytest.mark.slow

CAPTIONED = [(0, 10, "cut the onion"), (10, 20, "stir")]
SAMPLES = [
    sample("who", answer="Ann", video=None),
    *(row(f"g{n}", scene=f"video{n // 2}", light="day" if n < 10 else "night") for n in range(20)),
    row("dense", "dense_captioning", CAPTIONED, scene="v_kitchen"),
    row("best", "highlights", [(4, 6, 4)], start=2, end=10),
    row("unlabelled", "summarization", []),
]
OTHERS = [
    {"sample_id": "who", "answer": "Ann"},
    {"video": "clips/kitchen.mp4", "events": [{"timestamp": [10, 0], "caption": "Cut the onion."}]},
    {"qid": "best", "answer": "At 3 seconds, score 4."},
]
GOOD = [*OTHERS, *({"id": f"g{n}", "span": [0, 10]} for n in range(20))]
BAD = [*OTHERS, *({"id": f"g{n}", "span": [0, 10] if n < 4 else [0, 4] if n < 17 else None} for n in range(19))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("temporal")
    write_corpus(folder / "corpus", SAMPLES)
    scored(folder / "corpus", folder / "runs/2030-01-01", GOOD)
    scored(folder / "corpus", folder / "runs/2030-01-02", BAD)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder / "runs/2030-01-02", tmp_path / "copy")


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def test_each_task_has_its_own_figures(folder):
    metrics = metrics_of(folder / "runs/2030-01-02")
    assert metrics["accuracy"] == {"sti": 100, "mean": 100}
    found = metrics["temporal"]["grounding"]
    assert found["figures"] == {"r1_at_0.3": 85, "r1_at_0.5": 20, "r1_at_0.7": 20, "mean_iou": 46}
    assert [found[name] for name in ("scored", "scored_videos", "unparsed", "failed")] == [20, 10, 2, 1]
    assert found["intervals"]["r1_at_0.5"][0] < 20 < found["intervals"]["r1_at_0.5"][1]
    assert {value: each["value"] for value, each in found["breakdowns"]["light"].items()} == {"day": 40, "night": 0}
    assert metrics["temporal"]["dense_captioning"]["figures"]["soda_c"] == pytest.approx(200 / 3)
    assert metrics["temporal"]["highlights"]["figures"]["map"] == 100
    assert metrics["temporal"]["summarization"]["figures"] == {}


def test_scoring_again_gives_the_same_and_labels_the_substitute_everywhere(folder, copy, capsys):
    before = metrics_of(copy)
    score([str(folder / "corpus"), str(copy)])
    assert metrics_of(copy) == before
    assert before["temporal"]["dense_captioning"]["meteor"] == "substitute"
    assert "SODA_c (substitute METEOR) 66.67" in capsys.readouterr().out
    assert "SODA_c (substitute METEOR)" in (copy / "report.html").read_text()
    (warning,) = json.loads((copy / "run.json").read_text())["warnings"]
    assert "substitute" in warning
    rows = [table.Row("cell", "cells/cell", {}, "complete", figures=table.figures_of(before))]
    swept = table.Table("title", "label", "corpus", "portable", 0, [], rows)
    assert "dense_captioning_soda_c_substitute_meteor," in swept.csv()
    assert "SODA_c (substitute METEOR)" in swept.plot()
    assert all(
        text in swept.markdown() for text in ("SODA_c (substitute METEOR)", "grounding R@1 at IoU 0.5", "20.00 (")
    )


def test_the_gate_fires_on_the_task_that_fell(folder, capsys):
    old, new = (str(folder / "runs" / name) for name in ("2030-01-01", "2030-01-02"))
    assert compare([old, new, "--format", "json"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert found["reasons"] == ["grounding R@1 at IoU 0.5 fell by 80.00 points, beyond noise"]
    assert [found["temporal"]["grounding"][key] for key in ("old", "new", "worse", "scenes")] == [100, 20, 16, 10]
    assert found["accuracy"]["mean"]["difference"] == found["temporal"]["highlights"]["difference"] == 0
    assert compare([new, old]) == 0
    assert "grounding R@1 at IoU 0.5 rose by 80.00 points, beyond noise" in capsys.readouterr().out
    assert compare([str(folder / "runs"), "--gate"]) == 1
    assert "grounding R@1 at IoU 0.5 of 2 runs" in capsys.readouterr().out
    assert "grounding R@1 at IoU 0.5, 2030-01-02: 20" in (folder / "runs/trend.svg").read_text()


def test_max_drop_and_a_trend_need_no_accuracy(tmp_path, capsys):
    corpus = write_corpus(tmp_path / "corpus", SAMPLES[1:21], None)
    scored(corpus, tmp_path / "runs/a", GOOD[3:])
    scored(corpus, tmp_path / "runs/b", GOOD[4:])
    assert compare([str(tmp_path / "runs"), "--gate"]) == 0
    assert compare([str(tmp_path / "runs/a"), str(tmp_path / "runs/b"), "--max-drop", "4"]) == 1
    assert "ccuracy" not in capsys.readouterr().out.replace(str(tmp_path), "")


def test_other_gold_events_are_not_compared(folder, copy, tmp_path):
    changed = write_corpus(
        tmp_path / "corpus", [SAMPLES[0], SAMPLES[1] | {"events": [{"start": 0, "end": 9}]}, *SAMPLES[2:]]
    )
    digest = json.loads((copy / "run.json").read_text())["samples_digest"]
    score([changed, str(copy)])
    assert json.loads((copy / "run.json").read_text())["samples_digest"] != digest
    with pytest.raises(Refusal, match="other gold events: 'g0'"):
        compare([str(folder / "runs/2030-01-01"), str(copy)])


def test_different_meteors_are_not_compared(folder, copy):
    (part,) = (copy / "scores").iterdir()
    stored = pq.read_table(part)
    rows = [each | {"meteor": each["meteor"] and "java"} for each in stored.to_pylist()]
    pq.write_table(stored.from_pylist(rows, stored.schema), part)
    with pytest.raises(Refusal, match="different METEORs"):
        compare([str(folder / "runs/2030-01-01"), str(copy)])


def test_a_missing_meteor_is_replaced_only_if_the_setting_allows(folder, copy, tmp_path, monkeypatch):
    monkeypatch.setenv(JAR_VARIABLE, str(tmp_path / "none.jar"))
    with pytest.raises(Refusal, match=r"none\.jar does not exist"):
        score([str(folder / "corpus"), str(copy), "--set", "metrics.meteor=java"])
    score([str(folder / "corpus"), str(copy), "--set", "metrics.meteor=auto"])
    assert metrics_of(copy)["temporal"]["dense_captioning"]["meteor"] == "substitute"


@pytest.mark.skipif(not shutil.which("java"), reason="Java is not on the PATH")
def test_a_broken_meteor_costs_only_its_own_figures(folder, copy, tmp_path, monkeypatch, capsys):
    (tmp_path / "data").mkdir()
    for name in ("broken.jar", "data/paraphrase-en.gz"):
        (tmp_path / name).write_text("junk")
    monkeypatch.setenv(JAR_VARIABLE, str(tmp_path / "broken.jar"))
    assert score([str(folder / "corpus"), str(copy), "--set", "metrics.meteor=auto"]) == 0
    figures = metrics_of(copy)["temporal"]["dense_captioning"]["figures"]
    assert (figures["soda_c"], figures["precision"]) == (None, 100)
    assert "SODA_c were not measured: the Java program failed" in capsys.readouterr().out
    with pytest.raises(Refusal, match="has no SODA_c"):
        compare([str(folder / "runs/2030-01-01"), str(copy)])


def test_a_run_from_before_the_temporal_tasks_still_compares(tmp_path, capsys):
    corpus = write_corpus(tmp_path / "corpus", SAMPLES[:1])
    for name in ("a", "b"):
        metrics = scored(corpus, tmp_path / "runs" / name, OTHERS[:1])
    del metrics["temporal"]
    (tmp_path / "runs/a/metrics.json").write_text(json.dumps(metrics))
    (part,) = (tmp_path / "runs/a/scores").iterdir()
    pq.write_table(pq.read_table(part).drop_columns(["score", "figures", "meteor", "gold_digest"]), part)
    assert compare([str(tmp_path / "runs"), "--gate"]) == 0
    assert "No regression: mean accuracy is unchanged." in capsys.readouterr().out


def test_every_bad_prediction_is_named(folder, tmp_path):
    rows = [
        {"id": "g0", "span": [1]},
        {"id": "g1", "span": [0, "soon"]},
        {"id": "g2", "video": "video5", "span": None},
        {"video": "video3", "span": None},
        {"id": "dense", "span": [0, 1]},
        '{"qid": "best", "pred_saliency_scores": [NaN]}',
        {"id": "g99", "span": None},
    ]
    with pytest.raises(Refusal) as refused:
        scored(folder / "corpus", tmp_path / "run", rows)
    faults = ["no span", "not a time", "not of video", "has 2 samples", "does not answer", "not a number", "not in the"]
    for number, (line, fault) in enumerate(zip(str(refused.value).splitlines()[1:], faults, strict=True), start=1):
        assert f"row {number}:" in line and fault in line
    assert not (tmp_path / "run").exists()


def test_predictions_may_be_a_spreadsheet(folder, tmp_path):
    (tmp_path / "answers.csv").write_text('ID;Span;Answer\ng0;[0, 10];\ng1;;"From 0:00 to 0:05."\ng2;;\n')
    found = scored(folder / "corpus", tmp_path / "run", tmp_path / "answers.csv")["temporal"]["grounding"]
    assert (found["figures"]["mean_iou"], found["unparsed"], found["failed"]) == (7.5, 1, 17)
