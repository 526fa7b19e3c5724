import json

from markupsafe import Markup

from jobs.evaluation.scoring import score_stored
from jobs.evaluation.summary import summary
from jobs.runner.options import Request
from mmsi.report.render import render
from tests.support.manifests import sample, write_corpus
from tests.support.scored_runs import predicted_run

BY_A_MODEL = {"label_source": "model-labelled", "label_model": "acme/<teacher>"}


def test_labels_from_a_model_earn_one_warning_for_as_long_as_they_are_there(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [sample("a", answer="Ann", **BY_A_MODEL), sample("b", answer="Ann")])
    run = tmp_path / "run"
    predicted_run(corpus, run, {"a": "Ann", "b": "Ann"})
    outcome = score_stored(str(run), Request(corpus))
    (warning,) = json.loads((run / "run.json").read_text())["warnings"]
    assert "model-labelled samples (1 of 2, by acme/<teacher>)" in warning
    assert warning in summary(outcome)
    assert "by acme/&lt;teacher&gt;" in (run / "report.html").read_text()

    write_corpus(tmp_path / "corpus", [sample("a", answer="Ann"), sample("b", answer="Ann")])
    assert score_stored(str(run), Request(corpus)).record.warnings == []


def test_a_lead_replaces_the_accuracy_only_where_nothing_has_gold_labels(tmp_path):
    for answer in (None, "Ann"):
        corpus = write_corpus(tmp_path / "corpus", [sample("a", answer=answer)])
        outcome = predicted_run(corpus, tmp_path / "run", {"a": "Ann"})
        page = render(outcome.record, outcome.metrics, [], {}, lead=Markup("<p>Ours</p>")).decode()
        assert page.index("<p>Ours</p>") < page.index('id="samples"')
        assert ("STI accuracy" in page) == ("Accuracy and baselines" in page) == (answer is not None)
