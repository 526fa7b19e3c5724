"""From a model's response and the prior to one answer, its distribution and its confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmsi.reasoning.conversation import Draft, Response
from mmsi.reasoning.replies import NOBODY, stated_option, trace_of
from mmsi.records import Answer, Candidate, Means, Player

Distribution = NDArray[np.float64]

_MIN_PROBABILITY = 1e-4  # Keeps a model probability of 0 from overriding the prior.
_MIN_NOBODY = 0.05  # A model that was tuned on a benchmark has never seen the answer `nobody`.
_STATED = 0.9  # What an answer without scores counts for, against the prior.


def softmax(scores: NDArray[np.float64]) -> Distribution:
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@dataclass(frozen=True, slots=True)
class Belief:
    """What a prior makes of one sample."""

    probabilities: Distribution  # Of the players, and then of nobody if it has a `threshold`.
    calibrated: bool = False
    threshold: float | None = None  # The least probability at which a player is named.
    means: Means = "nobody"  # If no player is.

    def choice(self, distribution: Distribution) -> int:
        """A label can be worth having though nobody is the likeliest single answer, so this is no argmax."""
        if self.threshold is None:
            return int(distribution.argmax())
        best = int(distribution[:-1].argmax())
        return best if distribution[best] >= self.threshold else len(distribution) - 1


@dataclass(frozen=True, slots=True)
class Candidates:
    """The candidates of one sample: its players in order, then perhaps `nobody`."""

    players: tuple[Player, ...]
    nobody: bool = False

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(player.player for player in self.players) + ((NOBODY,) if self.nobody else ())

    def participant(self, option: int | None) -> str | None:
        return self.players[option].participant if option is not None and option < len(self.players) else None

    def answer(self, choice: int | None, distribution: Distribution | None, prior: Belief | None) -> Answer:
        name = self.participant(choice)
        means = prior.means if prior else "nobody"
        probabilities = () if distribution is None else distribution
        return Answer(
            answer=name,
            outcome="unparsed" if choice is None else "nobody" if name is None else "answered",
            candidates=tuple(Candidate(self.participant(n), float(p)) for n, p in enumerate(probabilities)),
            players=self.players,
            means=means if name is None and choice is not None else None,
        )


def decide_by_prior(candidates: Candidates, prior: Belief) -> Answer:
    choice = prior.choice(prior.probabilities)
    answer, confidence = candidates.answer(choice, prior.probabilities, prior), float(prior.probabilities[choice])
    return replace(answer, confidence=confidence, confidence_source="prior", prior_answer=answer.answer)


def decide(candidates: Candidates, response: Response, prior: Belief | None, prior_weight: float) -> Answer:
    """Only scored candidates are pooled with the prior; an answer parsed from text is final, but for its confidence."""
    votes = [_vote(draft, candidates.options) for draft in response.drafts]
    direct = None if response.direct is None else np.array(response.direct)
    scored = [np.array(draft.scores) for draft in response.drafts if draft.scores is not None]

    # Two distributions, because scores after a reasoning trace are near 0 or 1 and so say little about confidence.
    for_choice: Distribution | None
    for_confidence: Distribution | None
    if len(votes) > 1:
        for_choice = for_confidence = np.array([votes.count(n) for n in range(len(candidates.options))]) / len(votes)
        model_choice = max((vote for vote in votes if vote is not None), key=votes.count, default=None)
        source = "agreement"
    elif votes:
        for_choice, for_confidence, model_choice, source = scored[0] if scored else direct, direct, votes[0], "direct"
    else:
        assert direct is not None
        for_choice, for_confidence, model_choice, source = direct, direct, int(direct.argmax()), "direct"

    choice = model_choice
    if prior is not None and for_choice is not None and len(scored) == len(votes):
        for_choice = pool(for_choice, prior, prior_weight)
        for_confidence = None if for_confidence is None else pool(for_confidence, prior, prior_weight)
        choice, source = prior.choice(for_choice), f"{source}+prior"
    elif prior is not None and prior.calibrated and choice is not None:
        if for_confidence is None:
            options = np.arange(len(candidates.options))
            for_confidence, source = (options == choice) * _STATED + (1 - _STATED) / len(options), "stated"
        for_confidence, source = pool(for_confidence, prior, prior_weight), f"{source}+prior"

    confidence = None if choice is None or for_confidence is None else float(for_confidence[choice])
    # Prefer to store a reply that agrees with the final answer.
    raw = response.drafts[votes.index(choice if choice in votes else model_choice)].text if votes else None
    return replace(
        candidates.answer(choice, None if choice is None else for_choice, prior),
        confidence=confidence,
        confidence_source=None if confidence is None else source,
        model_answer=candidates.participant(model_choice),
        prior_answer=None if prior is None else candidates.participant(prior.choice(prior.probabilities)),
        reasoning=trace_of(raw) if raw else None,
        raw=raw,
        frames_dropped=response.frames_dropped,
    )


def pool(model: Distribution, prior: Belief, weight: float) -> Distribution:
    """A weighted geometric mean. Where the prior does not cover `nobody`, the model's share of it is kept."""
    covered = len(prior.probabilities)
    floored = np.maximum(model[:covered], _MIN_PROBABILITY)
    if prior.threshold is not None:
        floored[-1] = max(floored[-1], _MIN_NOBODY)
    odds = floored ** (1 / (1 + weight)) * prior.probabilities ** (weight / (1 + weight))
    return np.concatenate([odds / odds.sum() * model[:covered].sum(), model[covered:]])


def _vote(draft: Draft, options: Sequence[str]) -> int | None:
    return stated_option(draft.text, options) if draft.scores is None else int(np.argmax(draft.scores))
