"""The cascade's benchmark chooses and judges its threshold as it says."""

import pytest

from benchmarks import cascade
from benchmarks.cascade import Cascade, Trial
from mmsi.corpus import open_corpus
from mmsi.settings import loading
from tests.support.runs import DEMO

TRIALS = [Trial(0.3, 0, 0.75), Trial(0.5, 0, 0.75), Trial(0.8, 1, 0.75), Trial(0.9, 0, 0.75)]


def test_the_model_answers_only_below_the_threshold():
    assert cascade.at(0.8, TRIALS) == Cascade(4, 50, 25, 62.5, 75, gain_kept=75)
    assert cascade.at(1, TRIALS).gain_kept == 100


@pytest.mark.parametrize(("share", "asked"), [(0, 25), (50, 50), (51, 75), (100, 100)])
def test_a_threshold_asks_at_least_its_share_and_never_nothing(share, asked):
    assert cascade.at(cascade.threshold_for(share, [one.confidence for one in TRIALS]), TRIALS).asked == asked


def test_where_the_prior_is_unsure_the_scripted_reasoner_decides():
    corpus = open_corpus(str(DEMO))
    tried = cascade.trials(corpus, list(corpus.samples()), loading.load("portable", {"reasoning.prior": "rules"}))
    assert min(tried, key=lambda one: one.confidence).asked == pytest.approx(cascade.RIGHT, abs=0.08)
    assert all(0 < one.asked <= 1 for one in tried)
