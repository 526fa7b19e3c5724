"""How many samples may fail, and when a run has clearly failed too many to go on."""

import math
from dataclasses import dataclass

FEWEST_CAUSES = 10  # Fewer broken files than this never stop a run: it is cheaper to finish and look.


@dataclass(frozen=True, slots=True)
class FailureBudget:
    amount: float
    is_share: bool

    @classmethod
    def parse(cls, text: str) -> "FailureBudget":
        """`12` is a count; `5%` and `0.05` are shares."""
        text = text.strip()
        if text.isdecimal():
            return cls(int(text), is_share=False)
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if not 0 <= share <= 1:
            raise ValueError(text)
        return cls(share, is_share=True)

    def allowed(self, total: int) -> int:
        return math.floor(self.amount * total + 1e-9) if self.is_share else int(self.amount)

    def clearly_exceeded(self, *, failed: int, causes: int, total: int) -> bool:
        """Past the budget for certain. The rate so far would mislead, since bad files come in runs."""
        return failed > self.allowed(total) and causes >= FEWEST_CAUSES

    def __str__(self) -> str:
        return f"{100 * self.amount:g}%" if self.is_share else f"{self.amount:g}"


NO_LIMIT = FailureBudget(1, is_share=True)
