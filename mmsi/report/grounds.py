"""What a prior weighed for and against a participant, for the report."""

from collections.abc import Sequence

from mmsi.reasoning.evidence import evidence_of
from mmsi.reasoning.prior import PARTICIPANT, Prior
from mmsi.reasoning.rules import RULES, Rules
from mmsi.reasoning.turn_taking import FEATURES, features
from mmsi.records import Clip, Cues
from mmsi.tasks import TASKS

Grounds = dict[str, list[tuple[str, float]]]
"""By participant: what is true of them, and the log-odds that it adds."""

_MOST = 4
_LEAST_WEIGHT = 0.05


def grounds(prior: Prior | Rules, clip: Clip, cues: Cues, names: Sequence[str]) -> Grounds:
    if isinstance(prior, Prior) and clip.task in prior.tasks:
        weights = prior.tasks[clip.task].weights.get(PARTICIPANT, {})
        found = list(evidence_of(clip, cues, names, None).participants)  # A report loads no encoder.
    else:
        weights = dict((prior if isinstance(prior, Rules) else RULES).weights.get(clip.task, TASKS[clip.task].rules))
        found = [dict(zip(FEATURES, row, strict=True)) for row in features(cues.utterances, names)]
    weighed = (
        [(feature.replace("_", " "), float(value * weights.get(feature, 0.0))) for feature, value in own.items()]
        for own in found
    )
    return {
        name: sorted((each for each in own if abs(each[1]) >= _LEAST_WEIGHT), key=lambda each: -abs(each[1]))[:_MOST]
        for name, own in zip(names, weighed, strict=True)
    }
