"""Matching automatically enrolled identities to the names in the gold labels."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

import numpy as np

from mmsi.attribution.boxes import iou
from mmsi.metrics.scores import FOUND_IOU
from mmsi.records import Cues, Result, Sample

Renaming = Mapping[str, str]
_ANSWER_WEIGHT = 1e-6  # Answers only break ties: choosing names to fit them would inflate the accuracy.


def best_renamings(finished: Iterable[tuple[Sample, Result]], scenes: Container[str]) -> dict[str, Renaming]:
    """For each of `scenes` with gold names, the one-to-one renaming under which most speech and boxes agree."""
    agreement: dict[str, Counter[tuple[str | None, str | None]]] = defaultdict(Counter)
    for sample, result in finished:
        if sample.clip.scene in scenes and (sample.is_labelled or sample.gold != Cues()):
            agreement[sample.clip.scene].update(_agreement(sample, result))
    return {scene: _assign(counts) for scene, counts in agreement.items()}


def new_name(old: str, renaming: Renaming) -> str:
    """An identity without a match keeps a marked name, so that it cannot equal a gold name by chance."""
    return renaming.get(old, f"{old} (unmatched)")


def renamed(result: Result, renaming: Renaming) -> Result:
    def name(old: str | None) -> str | None:
        return None if old is None else new_name(old, renaming)

    cues = result.cues.renamed(lambda old: new_name(old, renaming))
    answer = result.answer and replace(
        result.answer,
        answer=name(result.answer.answer),
        model_answer=name(result.answer.model_answer),
        prior_answer=name(result.answer.prior_answer),
        candidates=tuple(replace(each, participant=name(each.participant)) for each in result.answer.candidates),
        players=tuple(
            replace(each, participant=new_name(each.participant, renaming)) for each in result.answer.players
        ),
    )
    return replace(result, cues=cues, answer=answer)


def _agreement(sample: Sample, result: Result) -> dict[tuple[str | None, str | None], float]:
    found: dict[tuple[str | None, str | None], float] = defaultdict(float)
    for turn in result.cues.utterances:
        for gold in sample.gold.utterances:
            found[turn.speaker, gold.speaker] += max(0.0, min(turn.end, gold.end) - max(turn.start, gold.start))
    for person in result.cues.people:
        for truth in sample.gold.people:
            found[person.participant, truth.participant] += iou(person.box, truth.box) >= FOUND_IOU
    if result.answer:
        found[result.answer.answer, sample.answer] += _ANSWER_WEIGHT
    return found


def _assign(counts: Mapping[tuple[str | None, str | None], float]) -> Renaming:
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only enrolled runs come here.

    ours = sorted({name for name, _ in counts if name is not None})
    gold = sorted({name for _, name in counts if name is not None})
    matrix = np.array([[counts.get((old, new), 0.0) for new in gold] for old in ours]).reshape(len(ours), len(gold))
    rows, columns = linear_sum_assignment(matrix, maximize=True)
    return {ours[row]: gold[column] for row, column in zip(rows, columns, strict=True) if matrix[row, column] > 0}
