"""Limits on one run by itself, which hold whatever it is compared with."""

from datetime import UTC, datetime, timedelta

from mmsi.comparison.trend import DatedRun, point_of
from mmsi.errors import Refusal

_DAY = timedelta(days=1)


def broken_limits(run: DatedRun, max_age: timedelta | None, min_accuracy: float | None) -> list[str]:
    """Why the run fails them. `min_accuracy` is in percent."""
    reasons = []
    if max_age is not None and (age := datetime.now(UTC) - _began(run)) > max_age:
        limit = f"{max_age / _DAY:g}d" if not max_age % _DAY else f"{24 * (max_age / _DAY):g}h"
        old = f"{age / _DAY:.1f} days" if age > _DAY else f"{24 * (age / _DAY):.1f} hours"
        reasons.append(f"the newest complete run, {run.name}, is {old} old, more than --max-age {limit}")
    if min_accuracy is not None:
        if not run.is_complete:
            raise Refusal(f"{run.location} is not complete, so it has no accuracy. Wait for its job, or repeat it.")
        if (accuracy := point_of(run)["accuracy"]["mean"]) is None:
            raise Refusal(f"{run.location} has no accuracy: it scored no task that asks who. Leave out --min-accuracy.")
        if accuracy < min_accuracy:
            reasons.append(f"mean accuracy is {accuracy:g}%, below --min-accuracy {min_accuracy:g}")
    return reasons


def _began(run: DatedRun) -> datetime:
    """Its start, if that was on its date; otherwise that date's midnight, in local time like `{date}`."""
    started = datetime.fromisoformat(run.record.started).astimezone()
    if run.date in (run.record.started[:10], started.date().isoformat()):
        return started
    try:
        return datetime.fromisoformat(run.date).astimezone()
    except ValueError:  # Digits in its name that only look like a date.
        return started
