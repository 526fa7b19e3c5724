"""Answers scored as labels, on corpora that say where nobody is meant."""

import json
import subprocess
import sys

import numpy as np
import pytest

from jobs.evaluation.evaluation import evaluate
from jobs.evaluation.scoring import score_stored
from jobs.evaluation.summary import summary
from jobs.runner.options import Request
from mmsi.comparison.comparison import compare
from mmsi.comparison.layout import Heading
from mmsi.comparison.runs import read_run
from mmsi.comparison.wording import comparison_blocks
from mmsi.errors import Refusal
from mmsi.labelling.precision import graded_answers
from mmsi.metrics.labels import in_percent, outcome
from mmsi.sweep.table import figures_of
from tests.support.runs import by_rules, spoken_sample, table, write_corpus
from tests.support.scored_runs import predicted_run
from tests.support.shared_data import shared_corpus

LOOKS = [{"participant": who, "target": whom, "start": 0, "end": 0.9} for who, whom in (("Bo", "Cy"), ("Cy", "Bo"))]


def test_each_figure_on_a_case_worked_by_hand():
    given = [("A", 0.9, "A"), ("A", 0.8, "A"), ("A", 0.6, None), ("A", 0.6, "A"), ("B", 0.3, "A")]
    outcomes = np.array([outcome(*each) for each in [*given, (None, 0.9, "A"), (None, 0.9, None)]])
    assert in_percent(outcomes) == {
        "precision": 60,
        "recall": 60,
        "f1": 60,
        "labels": 5,
        "answerable": 5,
        "average_precision": 55,  # (1 + 1 + 3/4) / 5
        "yield_at_80": 40,
        "calibration_gap": 32,  # (0.1 + 0.2 + 0.6 + 0.4 + 0.3) / 5
    }
    assert in_percent(outcomes[-2:])["precision"] is None


def test_naming_somebody_is_wrong_where_nobody_is_meant(tmp_path):
    samples = [spoken_sample(n, scene=f"game{n % 2}", answer=None if n > 1 else "Ann") for n in range(5)]
    corpus = write_corpus(
        tmp_path / "corpus", [one | {"means": "group"} if one in samples[2:4] else one for one in samples]
    )
    done = predicted_run(
        corpus, tmp_path / "run", {"s0": "Ann", "s1": "nobody", "s2": "Bo", "s3": "Generic", "s4": "Bo"}
    )
    assert [row["correct"] for row in table(done.run, "scores")] == [True, False, False, True, None]
    assert [row["means"] for row in table(done.run, "answers")] == [None, "nobody", None, "generic", None]
    labels = done.metrics["labels"]["sti"]
    assert (done.metrics["accuracy"]["sti"], labels["precision"], labels["recall"]) == (50, 50, 50)
    assert labels["intervals"]["recall"] == [0, 100]
    assert figures_of(done.metrics)["sti_label_f1"] == 50
    assert "precision 50.0" in summary(done)
    assert "Answers as labels" in (tmp_path / "run" / "report.html").read_text()


def test_new_means_are_scored_again_and_count_against_a_target_precision(local, tmp_path):
    request = by_rules(write_corpus(tmp_path / "corpus", [spoken_sample(0, answer=None)]), tmp_path / "run")
    assert evaluate(request, local).metrics["labels"] == {}
    write_corpus(tmp_path / "corpus", [spoken_sample(0, answer=None, means="absent")])
    done = evaluate(request, local)
    assert done.metrics["labels"]["sti"]["precision"] == 0
    assert [right for _, right in graded_answers(done.run, done.record)["sti"]] == [False]


@pytest.mark.parametrize("given", [True, False])
def test_gold_looks_are_part_of_the_question_only_where_they_are_given(local, tmp_path, given):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(0, looks=LOOKS)])
    request = by_rules(corpus, tmp_path / "run", overrides={"reasoning.looks": given})
    done = evaluate(request, local)
    assert (table(done.run, "answers")[0]["candidates"][2]["probability"] > 0.25) == given
    assert score_stored(done.run, Request(corpus)).record.warnings == []
    write_corpus(corpus, [spoken_sample(0)])
    if given:
        with pytest.raises(Refusal, match="given cues"):
            evaluate(request, local)
    else:
        assert evaluate(request, local).record.run_id == done.record.run_id


def test_the_figures_equal_an_independent_scorers(local, tmp_path):
    corpus = shared_corpus("gaze")
    overrides = {"reasoning.nobody": True, "report.samples": 0}
    done = evaluate(by_rules(corpus, tmp_path, split="test", overrides=overrides), local)
    scorer = [sys.executable, corpus.parents[1] / "bin" / "score_labels.py", corpus, tmp_path, "test"]
    theirs = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)["sti"]
    names = {"ap": "average_precision", "yield80": "yield_at_80", "calibration": "calibration_gap"}
    ours = {name: done.metrics["labels"]["sti"][names.get(name, name)] for name in theirs}
    assert ours == pytest.approx(theirs, abs=0.056)


def test_the_gate_fires_when_abstaining_raises_accuracy_but_loses_the_labels(tmp_path):
    samples = [spoken_sample(n, scene=f"game{n // 4}", answer="Ann") for n in range(24)]
    corpus = write_corpus(
        tmp_path / "corpus",
        [one | {"answer": None, "means": "group"} if n % 4 else one for n, one in enumerate(samples)],
    )
    old, new = (
        read_run(predicted_run(corpus, tmp_path / name, {f"s{n}": name for n in range(24)}).run)
        for name in ("Ann", "nobody")
    )
    found = compare(old, new)
    assert (found["accuracy"]["mean"]["difference"], found["labels"]["sti"]["f1"]["interval"]) == (50, [-40, -40])
    assert found["reasons"] == ["STI label F1 fell by 40.0 points, beyond noise"]
    assert Heading("STI answers as labels, %") in list(comparison_blocks(found))
    assert compare(old, old)["reasons"] == []
