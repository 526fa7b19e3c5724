"""Each stage's replicas: they autoscale up to the pool sizes of the batch job."""

from collections.abc import Mapping
from dataclasses import dataclass

from mmsi.settings import Settings
from mmsi.stages.pools import Plan, Pool
from operators.execution.batch import ENROL, OperatorSpec
from operators.execution.pipeline import Pipeline
from operators.runtime import Runtime

_DECODE_UPLOAD = "operators.serving.intake:DecodeUpload"


@dataclass(frozen=True, slots=True)
class Size:
    spec: OperatorSpec
    fewest: int
    most: int
    cpus: float
    gpus: float = 0
    batch: int = 1  # Requests.

    def __str__(self) -> str:
        count = str(self.most) if self.fewest == self.most else f"{self.fewest}-{self.most}"
        return f"{self.spec.name} {count} x {self.cpus:g} CPU" + (f" + {self.gpus:g} GPU" if self.gpus else "")


def sizes_of(plan: Plan, settings: Settings, revisions: Mapping[str, str]) -> list[Size]:
    def of_model(pool: Pool) -> Size:
        spec = Pipeline(settings, plan, revisions).spec(pool)
        return Size(spec, 1, pool.actors, pool.cpus, pool.gpus, min(pool.batch_size, settings.serve.max_requests))

    decode = OperatorSpec.of("decode", _DECODE_UPLOAD, settings)
    enrolment = OperatorSpec("enrolment", ENROL, settings, Runtime(), settings.decode.deadline)
    return [
        # Twice as many at half the size: even on a laptop, an upload that hangs a decoder must not stop the others.
        Size(decode, 1, 2 * plan.decode.actors, plan.decode.cpus / 2),
        *map(of_model, plan.pools),
        # It reserves no CPU, since the others may hold them all, and is not started for clients that send references.
        Size(enrolment, 0, plan.decode.actors, 0),
    ]
