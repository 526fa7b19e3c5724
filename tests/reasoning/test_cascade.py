"""Under `reasoning.cascade` the model is asked only where the prior is unsure."""

import numpy as np
import pytest

from mmsi.errors import Refusal, SampleError
from mmsi.reasoning.conversation import Response
from mmsi.settings import loading
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import ALL_MEDIA, question, settings

SURE = question(said=[("Bob", "I saw the card."), ("Ann", "Bob, did you really?")], seed=1)
UNSURE = question(said=[("Ann", "Did you really?")], seed=2)


class SaysCy:
    media = ALL_MEDIA

    def __init__(self, response=None):
        self.batches, self.details, self._response = [], {}, response or Response((0.001, 0.001, 0.998))

    def __call__(self, requests):
        self.batches.append(len(requests))
        return [self._response] * len(requests)


def confidence(asked):
    return Reason(settings(backend="turn-taking"), Runtime())([asked])[0].answer.confidence


def between():
    assert confidence(UNSURE) < confidence(SURE)
    return float(np.mean([confidence(UNSURE), confidence(SURE)]))


@pytest.mark.parametrize("weight", [0, 1])
def test_each_answer_is_the_priors_or_what_it_would_be_without_a_cascade(weight):
    model, asked = SaysCy(), [SURE, UNSURE, SURE]
    first, second, third = Reason(settings(cascade=between(), prior_weight=weight), Runtime(), model)(asked)
    assert model.batches == [1]
    assert first == third == Reason(settings(backend="turn-taking"), Runtime())([SURE])[0]
    assert (first.answer.answer, first.answer.confidence_source) == ("Bob", "prior")
    always = Reason(settings(prior_weight=weight), Runtime(), SaysCy())([UNSURE])[0].answer
    assert (second.answer.answer, second.answer.confidence) == ("Cy", always.confidence)
    assert second.answer.prior_answer is not None


def test_a_batch_that_the_prior_settles_never_reaches_the_model():
    Reason(settings(cascade=between()), Runtime(), model := SaysCy())([SURE, SURE])
    assert model.batches == []


def test_the_models_failure_stays_with_its_own_sample():
    operator = Reason(settings(cascade=between()), Runtime(), SaysCy(SampleError("too long")))
    assert [result.failure is None for result in operator([SURE, UNSURE, SURE])] == [True, False, True]


@pytest.mark.parametrize("blind", [{"reasoning.prompt": "baseline"}, {"reasoning.verbal_cues": False}])
def test_a_prior_without_a_transcript_cannot_choose_the_questions(blind):
    with pytest.raises(Refusal, match=r"reasoning\.cascade needs a prior that reads"):
        loading.load("portable", {"reasoning.cascade": 0.7, **blind})
