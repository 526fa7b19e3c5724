"""The steps that a batch goes through, whichever executor runs them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from mmsi.records import Result
from mmsi.settings import Settings
from mmsi.stages import cutting, registry
from mmsi.stages.builtin import REASONING
from mmsi.stages.pools import Plan, Pool
from operators.execution.batch import DECODE, Batch, OperatorSpec
from operators.runtime import Runtime, Service

Cut = Callable[[Batch], list[Batch]]


@dataclass(frozen=True, slots=True)
class Step:
    pool: Pool
    spec: OperatorSpec | None  # None: nothing needs decoding.
    cut: Cut | None = None  # Applied to each batch that it has finished.
    fill: int = 1  # Above 1, what arrives is joined until it holds so many questions.
    next_fills: bool = False


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Decoding, then the plan's pools in order."""

    settings: Settings
    plan: Plan
    revisions: Mapping[str, str] = field(default_factory=dict)
    decoder: str | None = DECODE
    operators: Mapping[str, str] = field(default_factory=dict)  # By stage, in place of the declared ones.
    finish: Cut | None = None  # What becomes of the chunks, if the plan has no reasoner.
    service: Service | None = None  # For the reasoner to call.

    def steps(self, *, singly: bool = False) -> list[Step]:
        decoder = OperatorSpec.of("decode", self.decoder, self.settings) if self.decoder else None
        steps = [Step(self.plan.decode, decoder), *(Step(pool, self.spec(pool)) for pool in self.plan.pools)]
        last, cut = -1, self.finish
        if (pool := steps[-1].pool).stage == REASONING.name:
            size = 1 if singly else pool.batch_size
            if not singly and REASONING.resources_for(self.settings, self.plan.tasks).has_model:
                # Chunks seldom hold a whole number of batches, so questions go one by one, and are joined anew.
                steps[-1], size = replace(steps[-1], fill=size * self._batches_in_hand(pool)), 1
            last, cut = -2, partial(_into_questions, settings=self.settings, size=size)
        # The last stage before reasoning also cuts: a stage of its own would move all the media once more.
        steps[last] = replace(steps[last], cut=cut, next_fills=steps[-1].fill > 1)
        return steps

    def spec(self, pool: Pool) -> OperatorSpec:
        operator = self.operators.get(pool.stage) or registry.get(pool.stage).operator
        service = self.service if pool.stage == REASONING.name else None
        runtime = Runtime(pool.batch_size, pool.threads, self.revisions, service, self._gpus(pool))
        return OperatorSpec.of(pool.stage, operator, self.settings, runtime)

    def _batches_in_hand(self, pool: Pool) -> int:
        """With two an adapter, a GPU's operator can group by length, and prepare one while it runs the other."""
        return 2 * max(1, len(set(map(self.settings.reasoning.adapter_for, self.plan.tasks)))) if pool.gpus else 1

    def _gpus(self, pool: Pool) -> float | None:
        """A stage that is not declared to use a GPU may reserve one only to choose its node."""
        uses_one = registry.get(pool.stage).resources_for(self.settings, self.plan.tasks).gpu_batch_size
        return None if pool.gpus and (self.settings.cluster.pretend_gpus or not uses_one) else pool.gpus


def _into_questions(batch: Batch, settings: Settings, size: int) -> list[Batch]:
    pieces = [piece for chunk in batch.work for piece in cutting.cut(chunk, settings)]
    failed = (piece for piece in pieces if isinstance(piece, Result))
    first, *rest = list(cutting.in_batches((each for each in pieces if not isinstance(each, Result)), size)) or [()]
    return [replace(batch, work=first, results=(*batch.results, *failed)), *map(Batch, rest)]


def into_cues(batch: Batch, settings: Settings) -> list[Batch]:
    """A `finish` that ends each sample with its cues."""
    results = [piece for chunk in batch.work for piece in cutting.cut(chunk, settings, reasoner=False)]
    return [replace(batch, work=(), results=(*batch.results, *(each for each in results if isinstance(each, Result))))]
