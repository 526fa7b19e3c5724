"""The confidence from which answers are right often enough, learnt from a run with gold labels or an audit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import NormalDist

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import fingerprint, record

Graded = tuple[float, bool]
"""An answer's confidence, and whether it was right."""

MIN_ANSWERS = 20
_Z_95 = NormalDist().inv_cdf(0.95)
_MAY_DIFFER = ("--cues", "reasoning.nobody")


@dataclass(frozen=True, slots=True)
class Threshold:
    confidence: float
    precision: float  # Of the answers that it keeps in the calibration run.
    kept: int
    of: int
    with_margin: bool  # Whether the target lies under the one-sided 95% bound of `precision`.


def lowest_threshold(answers: Iterable[Graded], target: float) -> Threshold | None:
    """Prefers a threshold with a statistical margin, since the best of many overestimates its precision."""
    reaching = [one for one in _thresholds(answers, target) if one.precision >= target]
    return max(reaching, key=lambda one: (one.with_margin, one.kept), default=None)


def calibrate(
    run: str, target: float, tasks: Sequence[str], fingerprints: fingerprint.Fingerprints
) -> tuple[dict[str, Threshold], list[str]]:
    """Thresholds for those of `tasks` that can reach the target, and warnings."""
    run = storage.absolute(run)
    stored = record.require_answers(run)
    warnings = _check(run, stored, fingerprints)
    graded = graded_answers(run, stored)
    found, problems = {}, []
    for task in tasks:
        if threshold := lowest_threshold(graded[task], target):
            found[task] = threshold
            if not threshold.with_margin:
                warnings.append(
                    f"{run} reaches {target:.0%} for {task} only within its noise ({threshold.precision:.1%} of "
                    f"{threshold.kept:,} answers), so the labels may fall short. Calibrate on more samples."
                )
        elif best := max(_thresholds(graded[task], target), key=lambda one: one.precision, default=None):
            problems.append(f"{task} reaches at most {best.precision:.1%}, on its {best.kept:,} surest answers")
        else:
            problems.append(f"{task} has {len(graded[task])} scored answers and needs {MIN_ANSWERS}")
    if not found:
        raise Refusal(
            f"no confidence gives a precision of {target:.0%} in {run}: {'; '.join(problems)}. "
            + (
                "Lower --target-precision, or audit more answers with `mmsi review`."
                if stored.kind == "labelling"
                else "Lower --target-precision, or calibrate a better model."
            )
        )
    return found, warnings + [f"In {run}, {problem}, so it gets no labels." for problem in problems]


def graded_answers(run: str, stored: record.Record) -> dict[str, list[Graded]]:
    """By task, the answers that could have become labels."""
    from mmsi.labelling.audit import Audit, Decisions  # pyarrow is slow to import.
    from mmsi.labelling.published import Published
    from mmsi.labelling.reviews import Reviews
    from mmsi.metrics import table

    graded: dict[str, list[Graded]] = defaultdict(list)
    if stored.kind == "labelling":
        audit = Audit(Decisions(Published(run), Reviews(run)))
        for one, right in audit.graded(audit.sample()[0]):
            graded[one.task].append((one.confidence or 0.0, right))
        return graded
    for task, answer, confidence, correct in table.read(run, stored, ("task", "answer", "confidence", "correct")):
        if None not in (answer, confidence, correct):
            graded[task].append((confidence, correct))
    return graded


def _thresholds(answers: Iterable[Graded], target: float) -> list[Threshold]:
    ranked = sorted(answers, reverse=True)
    found, kept, right = [], 0, 0
    for confidence, tied in groupby(ranked, lambda answer: answer[0]):
        marks = [correct for _, correct in tied]
        kept, right = kept + len(marks), right + sum(marks)
        # Wilson's bound passes the target exactly when this score test does.
        margin = _Z_95 * (target * (1 - target) / kept) ** 0.5
        if kept >= MIN_ANSWERS:
            found.append(Threshold(confidence, right / kept, kept, len(ranked), right / kept >= target + margin))
    return found


def _check(run: str, stored: record.Record, fingerprints: fingerprint.Fingerprints) -> list[str]:
    """Refuse a run whose confidences come from another reasoner."""
    remedy = "Run `mmsi eval` on a labelled corpus with this command's reasoner, adapter and settings."
    # A labelling run that was interrupted keeps its tables, and its own audit must let it resume.
    if stored.status != "complete" and not (stored.kind == "labelling" and stored.files):
        raise Refusal(f"--calibration {run} is not complete. Repeat the command that made it.")
    if stored.warnings_of("model_labelled"):
        raise Refusal(f"--calibration {run} was scored against a model's labels, which tell no precision. {remedy}")
    was, now = stored.fingerprints["reasoning"], fingerprints["reasoning"]
    if "reasoning.backend" not in was:
        raise Refusal(f"--calibration {run} holds another system's answers. {remedy}")
    theirs, ours = ({"reasoning": {k: v for k, v in each.items() if k not in _MAY_DIFFER}} for each in (was, now))
    if changes := fingerprint.differences(theirs, ours):
        raise Refusal("\n  ".join([f"--calibration {run} was made with another model or adapter:", *changes, remedy]))
    warnings = []
    if changes := fingerprint.upgrades(theirs, ours):
        warnings.append(f"{run} is from another version ({'; '.join(changes)}), which may shift confidence.")
    if was["--cues"] == "gold":
        warnings.append(f"{run} used gold cues. Perceived ones have mistakes, so expect a lower precision.")
    by_rules = now["reasoning.backend"] == "turn-taking" and now["reasoning.prior"] is None
    if was["reasoning.nobody"] != now["reasoning.nobody"] and not by_rules:
        warnings.append(
            f"{run} had another `reasoning.nobody`, which shifts confidence. "
            f"Calibrate with --set reasoning.nobody={str(now['reasoning.nobody']).lower()}."
        )
    return warnings
