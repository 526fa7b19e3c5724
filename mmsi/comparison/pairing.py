"""Matching two runs' samples, and refusing runs whose samples or labels differ."""

from collections.abc import Sequence

from mmsi.comparison.runs import Row, ScoredRun
from mmsi.corpus.problems import counted, listing
from mmsi.errors import Refusal
from mmsi.metrics.temporal.names import BY_METEOR, HEADLINES

Pair = tuple[Row, Row]
_LABELS = {
    "gold_answer": "gold answer",
    "gold_means": "gold `means`",
    "gold_digest": "query or other gold events",
    "task": "task",
    "scene": "scene",
}


def pair(old: ScoredRun, new: ScoredRun, *, intersect: bool) -> tuple[list[Pair], list[str]]:
    """Every shared sample, and warnings."""
    pairs = [(old.rows[sample_id], row) for sample_id, row in new.rows.items() if sample_id in old.rows]
    if not pairs:
        raise Refusal(f"{old.location} and {new.location} share no sample. Compare two runs of one corpus.")
    warnings = []
    alone = [
        (run.location, [each for each in run.rows if each not in other.rows]) for run, other in ((old, new), (new, old))
    ]
    if lines := [f"{counted(len(ids), 'sample')} only in {run}: {listing(ids, 5)}" for run, ids in alone if ids]:
        if not intersect:
            remedy = f"Pass --intersect to compare the {len(pairs):,} that they share."
            raise Refusal("\n  ".join(["the runs are on different samples:", *lines, remedy]))
        left_out = " and ".join(
            f"{len(ids):,} of the {name} run's" for name, (_, ids) in zip(("old", "new"), alone, strict=True) if ids
        )
        warnings.append(f"Only the shared samples are compared, which leaves out {left_out}.")

    relabelled = {
        title: [was.sample_id for was, now in pairs if getattr(was, label) != getattr(now, label)]
        for label, title in _LABELS.items()
    }
    if lines := [_differing(ids, title) for title, ids in relabelled.items() if ids]:
        remedy = f"Score both against one corpus first, as in `mmsi score CORPUS {old.location}`."
        raise Refusal("\n  ".join(["the runs were scored against different labels:", *lines, remedy]))
    _require_same_meteor(old, new, pairs)
    if not any(now.correct is not None or now.score is not None for _, now in pairs):
        raise Refusal("no shared sample has a gold answer. Add answers to the corpus, and `mmsi score` both runs.")
    if recut := [was.sample_id for was, now in pairs if (was.start, was.end) != (now.start, now.end)]:
        warnings.append(f"The runs have {_differing(recut, '`start` or `end`')}.")
    return pairs, warnings


def _differing(ids: Sequence[str], what: str) -> str:
    return f"{counted(len(ids), 'sample')} with another {what}: {listing(ids, 5)}"


def _require_same_meteor(old: ScoredRun, new: ScoredRun, pairs: Sequence[Pair]) -> None:
    """Only where the gated figure depends on it."""
    for was, now in pairs:
        if now.meteor and HEADLINES[now.task] in BY_METEOR:
            for run, row in ((old, was), (new, now)):
                if row.score is None:
                    raise Refusal(
                        f"{run.location} has no SODA_c; its warnings say why. Mend that, and `mmsi score` it."
                    )
            if was.meteor != now.meteor:
                raise Refusal(
                    f"the runs were scored by different METEORs: {was.meteor} in {old.location}, {now.meteor} in "
                    f"{new.location}. Score both by one: `mmsi score CORPUS RUN --set metrics.meteor={now.meteor}`."
                )
