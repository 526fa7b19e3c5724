"""The pass that asks the teacher, under the judge's budget."""

from jobs.runner.console import say
from jobs.runner.passes import SamplePass
from operators.execution.batch import Batch

_MALFORMED_IN_A_ROW = 5


class TeachingPass(SamplePass):
    TITLE = "Teaching"
    _malformed = 0

    def take(self, batch: Batch) -> bool:
        judge = self.pipeline.service
        assert judge
        judge("check")
        for result in (each for each in batch.results if each.failure is None):
            self._warn_of_form(judge("faults", result.sample_id))
        if super().take(batch) and not judge("budget_spent"):
            return True
        judge("close", self.pipeline.settings.reasoning.timeout)  # The replies under way are paid for.
        return False

    def _warn_of_form(self, faults: list[str | None]) -> None:
        """A teacher that never keeps the form would use up all tries on all samples before the summary told of it."""
        self._malformed = self._malformed + 1 if faults and all(faults) else 0
        if self._malformed == _MALFORMED_IN_A_ROW:
            say(
                f"Warning: {_MALFORMED_IN_A_ROW} samples in a row got only malformed replies (the last: {faults[-1]}). "
                "If replies are cut off, stop the job and raise reasoning.max_new_tokens."
            )
