"""Who said what, where they are, and whom they mean. docs/runs.md describes these names; the rest is internal."""

from mmsi.api import Run, TooManyFailures, evaluate, label, open_run
from mmsi.errors import Refusal, Stopped

__all__ = ["Refusal", "Run", "Stopped", "TooManyFailures", "evaluate", "label", "open_run"]
