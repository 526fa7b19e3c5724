"""Fitting one task's prior: its weights, and then on held-out scenes its calibration and its threshold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mmsi.metrics.labels import Outcomes
from mmsi.reasoning.evidence import evidence_of, exchange_of, hindsight_of
from mmsi.reasoning.evidence.encoder import Encoder
from mmsi.reasoning.evidence.looks import LOOK
from mmsi.reasoning.evidence.words import HASHED
from mmsi.reasoning.examples import Example
from mmsi.reasoning.prior import ANY_KIND, KINDS, PARTICIPANT, Prior, TaskPrior, Weights
from mmsi.reasoning.regression import Case, Options, Vector, probabilities
from mmsi.tasks import TASKS

FOLDS = 5
_WITHOUT_LOOKS = 0.3  # The weight of a sample's copy without its looks, so that the prior works where they are missing.
# Where a fit from nothing starts, beside the task's own rules: a few hundred samples cannot settle so many weights.
_RULES: Weights = {
    PARTICIPANT: {"name_suits": 0.5, "name_clashes": -1, "agrees": 0.5, "disagrees": -1, "used_the_pronoun": -2},
    "group": {"plural": 3},
    "marker": {"filler": 2},
    "absent": {"stranger_lately": 1, "agreeing_noun": 0.5},
}
_LEAST_HINDSIGHT = 30  # Samples.
_CALIBRATION_SPREADS = np.array([0.2, 0.3])  # Of the change in temperature, and in nobody's log-odds.


@dataclass(frozen=True, slots=True)
class Spreads:
    """How far weights may stray from their start, as standard deviations. Chosen by cross-validation."""

    participant: float
    look: float
    nobody: float
    word: float

    def __call__(self, option: str, feature: str) -> float:
        if feature == "bias":
            return 2.0
        if option == PARTICIPANT:
            return self.look if feature.startswith(LOOK) else self.participant
        return self.word if feature.startswith(HASHED) else self.nobody


AFRESH = Spreads(participant=0.15, look=0.35, nobody=0.22, word=0.2)
ADAPTING = Spreads(participant=0.2, look=0.2, nobody=0.15, word=0.12)
HINDSIGHT = Spreads(participant=0.7, look=0.7, nobody=0.3, word=0.3)


@dataclass(frozen=True, slots=True)
class Fit:
    prior: TaskPrior
    held_out: Outcomes | None  # Of each example, from a fit without its scene. None with a single scene.


def fit_prior(examples: Sequence[Example], start: Prior) -> tuple[Prior, dict[str, Outcomes | None]]:
    """With each task's outcomes on held-out scenes. A task without examples stays as in `start`."""
    fits = {
        task: _fit_task([one for one in examples if one.sample.clip.task == task], start.tasks.get(task), start.encoder)
        for task in sorted({one.sample.clip.task for one in examples})
    }
    tasks = start.tasks | {task: fit.prior for task, fit in fits.items()}
    return start.model_copy(update={"tasks": tasks}), {task: fit.held_out for task, fit in fits.items()}


def blank_prior(examples: Sequence[Example], *, encoder: bool) -> Prior:
    """A start that knows only the hand-set rules."""
    exchanges = (exchange_of(one.sample.clip, one.sample.gold, one.names) for one in examples)
    return Prior(format_version=2, tasks={}, encoder=Encoder.fitted_to(list(exchanges)) if encoder else None)


def _fit_task(examples: Sequence[Example], start: TaskPrior | None, encoder: Encoder | None) -> Fit:
    """What the examples do not speak of stays as in `start`, or else as in the task's rules."""
    spreads = ADAPTING if start else AFRESH
    start = start or _by_rules(examples[0].sample.clip.task)
    cases = _cases(examples, encoder)
    sighted = [n for n, example in enumerate(examples) if example.sample.gold.looks]
    options = Options(cases + [_without_looks(examples[n], cases[n], encoder) for n in sighted], start.weights)
    scenes = np.unique([example.sample.clip.scene for example in examples], return_inverse=True)[1]
    folds = scenes[[*range(len(examples)), *sighted]] % FOLDS
    weights = options.fit(folds >= 0, spreads)
    own = options.case < len(examples)
    means = {example.sample.means for example in examples} - {None}
    prior = start.model_copy(update={"weights": options.named(weights), "kinds_known": means != {"nobody"}})
    if not folds.any():
        return Fit(prior, None)

    scores = np.zeros(len(options.case))
    for fold in np.unique(folds):
        rows = (folds == fold)[options.case]
        scores[rows] = options.features[rows] @ options.fit(folds != fold, spreads)
    both = sparse.csr_array(np.column_stack([scores, options.is_kind]))
    originals = np.arange(len(folds)) < len(examples)
    sharper, shift = options.fit_to(both, originals, _CALIBRATION_SPREADS, scores)
    if sharper > 0 and spreads is ADAPTING:  # The start may have been fitted on these scenes, which flatters it.
        sharper, shift = options.fit_to(both, originals, _CALIBRATION_SPREADS * (0, 1), scores)
    weights *= 1 + sharper
    weights[options.columns.index((ANY_KIND, "bias"))] += shift
    scores += both @ np.array([sharper, shift])

    held_out = _best_guesses(options, scores)[: len(examples)]
    threshold = _threshold(held_out) if means and held_out[:, 1].any() else start.threshold
    held_out[held_out[:, 0] < (threshold if means else 0), :2] = np.nan, False
    hindsight = _hindsight(examples, cases, np.split(scores[own], np.cumsum([len(c.right) for c in cases])), start)
    changes = {"weights": options.named(weights), "threshold": threshold, "hindsight": hindsight}
    return Fit(prior.model_copy(update=changes), held_out)


def _by_rules(task: str) -> TaskPrior:
    return TaskPrior(weights=_RULES | {PARTICIPANT: {**_RULES[PARTICIPANT], **TASKS[task].rules}}, threshold=0.5)


def _cases(examples: Sequence[Example], encoder: Encoder | None) -> list[Case]:
    """A corpus that lacks a kind which another has was filtered, and so says nothing against that kind."""
    labelled: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        means = example.sample.means
        labelled[example.corpus].update(KINDS if means == ANY_KIND else [means] if means else [])
    anywhere = set().union(*labelled.values())
    cases = []
    for example in examples:
        sample, own = example.sample, labelled[example.corpus]
        right = [name == sample.answer for name in example.names] + [sample.means in (k, ANY_KIND) for k in KINDS]
        offered = [True] * len(example.names) + [bool(own) and (k in own or k not in anywhere) for k in KINDS]
        cases.append(Case(evidence_of(sample.clip, sample.gold, example.names, encoder), right, offered))
    return cases


def _without_looks(example: Example, case: Case, encoder: Encoder | None) -> Case:
    evidence = evidence_of(example.sample.clip, replace(example.sample.gold, looks=()), example.names, encoder)
    return replace(case, evidence=evidence, weight=_WITHOUT_LOOKS)


def _best_guesses(options: Options, scores: Vector) -> Outcomes:
    odds = probabilities(np.where(options.offered, scores, -np.inf), options.case)
    ranked = np.lexsort((-odds, options.is_kind, options.case))
    best = ranked[np.flatnonzero(np.diff(options.case, prepend=-1))]
    return np.column_stack(
        [odds[best], options.right[best], np.bincount(options.case, options.right & ~options.is_kind)]
    )


def _threshold(guesses: Outcomes) -> float:
    """Calibrated probabilities give their best F1 at a threshold of half that F1 (Lipton and others, 2014)."""
    right = guesses[np.argsort(-guesses[:, 0]), 1].cumsum()
    return round(float((right / (np.arange(1, len(right) + 1) + guesses[:, 2].sum())).max()), 3)


def _hindsight(examples: Sequence[Example], cases: Sequence[Case], scores: list[Vector], start: TaskPrior) -> Weights:
    known = [n for n, example in enumerate(examples) if example.later]
    if len(known) < _LEAST_HINDSIGHT:
        return start.hindsight
    later = [
        replace(cases[n], evidence=hindsight_of(replace(one.sample.clip, later=one.later), one.sample.gold, one.names))
        for n in known
        for one in [examples[n]]
    ]
    options = Options(later, start.hindsight)
    return options.named(options.fit(np.ones(len(known), dtype=bool), HINDSIGHT, np.hstack([scores[n] for n in known])))
