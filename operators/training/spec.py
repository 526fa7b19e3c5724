"""The training workers' input and result."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mmsi.run.failure_budget import FailureBudget
from mmsi.run.lease import Lease
from mmsi.training.plan import TrainingPlan
from operators.runtime import Runtime


@dataclass(frozen=True, slots=True)
class TrainingSpec:
    output: str
    training_id: str
    lease: Lease
    model_type: str | None
    plans: tuple[TrainingPlan, ...]
    runtime: Runtime
    readers: int  # Decoder processes per worker.
    budget: FailureBudget
    samples: int  # The total, for a budget that is a percentage.
    failures: Mapping[str, list[str]]  # Those known beforehand: the stage and the reason, by sample id.

    def exceeds_failure_budget(self, failed: int) -> bool:
        return self.budget.clearly_exceeded(failed=failed, causes=failed, total=self.samples)


@dataclass(frozen=True, slots=True)
class TrainingResult:
    failures: Mapping[str, list[str]] = field(default_factory=dict)
    stopped: bool = False  # Too many samples failed, and some adapter was not finished.
    refusal: str | None = None
