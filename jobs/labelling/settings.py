"""The settings in which a labeller differs from an evaluation."""

from jobs.runner import places
from jobs.runner.console import say
from jobs.runner.options import Request
from mmsi import storage
from mmsi.run import record
from mmsi.settings import Settings, loading
from mmsi.settings.releases import defaults_of_run

_PRIOR_WEIGHT = "reasoning.prior_weight"
_EQUAL_SAY = 1.0


def labellers_settings(request: Request, profile: str, output: str | None, calibration: str | None) -> Settings:
    """These are only defaults: the user's own settings come first."""
    stored = places.resumable(output) if output and not request.overwrite else None
    usual = loading.load(profile, request.overrides, stored.settings if stored else None).reasoning
    # A benchmark's questions all have an answer. Those found in the wild do not.
    defaults: dict[str, object] = {"reasoning.nobody": True}
    # A run keeps the reasoner that it began with, and a threshold holds only for the reasoner that it was found for.
    earlier = stored or (record.require_answers(storage.absolute(calibration)) if calibration else None)
    used = loading.flatten(earlier.settings) if earlier else {}
    if _PRIOR_WEIGHT in used:
        defaults |= {key: value for key, value in defaults_of_run(used).items() if key.startswith("reasoning.")}
    if not usual.weighs_prior and used.get(_PRIOR_WEIGHT, _EQUAL_SAY) == _EQUAL_SAY:
        defaults[_PRIOR_WEIGHT] = _EQUAL_SAY
    settings = loading.load(profile, request.overrides, stored.settings if stored else None, defaults)
    if settings.reasoning.weighs_prior and not usual.weighs_prior:
        say(f"Note: labels weigh the prior equally with the model. `--set {_PRIOR_WEIGHT}=0` leaves it out.")
    return settings
