"""The defaults of earlier releases, with which their runs are continued."""

from collections.abc import Mapping
from typing import Any

EARLIER_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "enrolment.same_people": (False,),
    "faces.enabled": (False,),
    "faces.use_looks": (False,),
    "corpus.strict": (False,),
    "decode.tracks": ("default",),
    "people.tracking": ("detector",),
    "reasoning.prior": (None,),
    "reasoning.cascade": (None,),
    "reasoning.looks": (False,),
}
"""By setting, oldest first. Add a value whenever a default changes in any profile.

For a new setting that changes results, give the value that behaves as the releases without it did.
tests/releases/test_defaults.py fails for a change that is missing here.
"""


def defaults_of_run(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Among a run's flattened settings, those that equal an earlier default."""
    used = {key: stored.get(key, earlier[0]) for key, earlier in EARLIER_DEFAULTS.items()}
    return {key: value for key, value in used.items() if value in EARLIER_DEFAULTS[key]}
