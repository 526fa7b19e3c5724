"""Conditional logistic regression over the options of each sample, drawn towards given weights."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from mmsi.reasoning.evidence import Evidence
from mmsi.reasoning.evidence.words import HASHED
from mmsi.reasoning.prior import ANY_KIND, KINDS, PARTICIPANT, Weights

Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]

_LEAST_USES = 3  # Of a word, for it to get a weight.
_DECIMALS = 3


@dataclass(frozen=True, slots=True)
class Case:
    evidence: Evidence
    right: Sequence[bool]  # For each participant, and then each of KINDS.
    offered: Sequence[bool]
    weight: float = 1.0


class Options:
    """A row for each option of each case, and a column for each weight."""

    def __init__(self, cases: Sequence[Case], start: Weights) -> None:
        uses = Counter(name for case in cases for name in case.evidence.nobody)
        rare = {name for name, count in uses.items() if name.startswith(HASHED) and count < _LEAST_USES}
        rare -= start.get(ANY_KIND, {}).keys()
        self.columns = [(option, name) for option, weights in start.items() for name in weights]
        index = {column: n for n, column in enumerate(self.columns)}
        columns: list[int] = []
        values: list[float] = []
        ends = [0]

        def add(options: Collection[str], features: dict[str, float]) -> None:
            for option in options:
                columns.extend(index.setdefault((option, name), len(index)) for name in features)
                values.extend(features.values())
            ends.append(len(values))

        for case in cases:
            for features in case.evidence.participants:
                add([PARTICIPANT], features)
            nobody = {name: value for name, value in case.evidence.nobody.items() if name not in rare}
            for kind in KINDS:
                add([ANY_KIND, kind], nobody)
        self.columns = list(index)
        self.features = sparse.csr_array((values, columns, ends), shape=(len(ends) - 1, len(index)))
        self.start = np.array([start.get(option, {}).get(name, 0.0) for option, name in self.columns])
        self.case = np.repeat(np.arange(len(cases)), [len(case.right) for case in cases])
        self.right = np.concatenate([case.right for case in cases])
        self.offered = np.concatenate([case.offered for case in cases])
        self.is_kind = np.concatenate([np.arange(len(case.right))[::-1] < len(KINDS) for case in cases])
        self._weight = np.array([case.weight for case in cases])[self.case]

    def fit(self, cases: Mask, spread: Callable[[str, str], float], offsets: Vector | None = None) -> Vector:
        """`spread` is the standard deviation of each weight around its start. `offsets` are added to the scores."""
        spreads = np.array([spread(*column) for column in self.columns])
        offsets = self.features @ self.start + (0 if offsets is None else offsets)
        return self.start + self.fit_to(self.features, cases, spreads, offsets)

    def fit_to(self, features: sparse.csr_array, cases: Mask, spreads: Vector, offsets: Vector) -> Vector:
        """The weights of any `features` of the same rows, drawn towards zero."""
        rows = cases[self.case] & self.offered
        table, case, right, weight = features[rows], self.case[rows], self.right[rows], self._weight[rows]
        transposed, offsets = table.T.tocsr(), offsets[rows]

        def loss(scaled: Vector) -> tuple[float, Vector]:
            odds = probabilities(table @ (spreads * scaled) + offsets, case) + 1e-300
            of_right = np.bincount(case, odds * right)[case]  # An unknown kind has several right options.
            wanted = odds * right / of_right
            value = scaled @ scaled / 2 - (weight * wanted) @ np.log(of_right)
            return value, scaled + spreads * (transposed @ (weight * (odds - wanted)))

        if not rows.any():
            return np.zeros(len(spreads))
        found = optimize.minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
        return spreads * found.x

    def named(self, vector: Vector) -> Weights:
        weights: Weights = {}
        for (option, name), weight in sorted(zip(self.columns, vector.round(_DECIMALS).tolist(), strict=True)):
            if abs(weight) >= (0.01 if name.startswith(HASHED) else 10**-_DECIMALS):
                weights.setdefault(option, {})[name] = weight
        return weights


def probabilities(scores: Vector, case: NDArray[np.integer]) -> Vector:
    """A softmax within each case, whose rows are together."""
    firsts = np.flatnonzero(np.diff(case, prepend=-1))
    sizes = np.diff(firsts, append=len(case))
    odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, firsts), sizes))
    return odds / np.repeat(np.add.reduceat(odds, firsts), sizes)
