"""How often the gate fires on simulated pairs of systems. Seeded; prints the table of docs/figures.md#gate."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mmsi.comparison.gate import decide

DIFFERING = 0.2


@dataclass(frozen=True, slots=True)
class Scenario:
    scenes: int = 50
    drop: float = 0.0  # The true one, as a share.
    sizes: Literal["equal", "uneven", "one huge"] = "equal"
    flips: Literal["independent", "leaning", "one way"] = "independent"
    tasks: int = 1
    samples: int = 1_000


_ROWS = (
    Scenario(),
    Scenario(sizes="uneven", flips="leaning"),
    Scenario(sizes="uneven", flips="one way"),
    Scenario(drop=0.05),
    Scenario(drop=0.05, sizes="uneven"),
    Scenario(drop=0.05, sizes="one huge"),
    Scenario(drop=0.05, flips="leaning"),
    Scenario(drop=0.4),
)


def firing_rate(scenario: Scenario, pairs: int) -> float:
    """In percent."""
    random = np.random.default_rng(0)
    return 100 * sum(_fires(scenario, random) for _ in range(pairs)) / pairs


def _fires(scenario: Scenario, random: np.random.Generator) -> bool:
    count = scenario.scenes
    sizes = {
        "equal": np.ones(count),
        "uneven": random.lognormal(0, 1, count),
        "one huge": np.r_[max(1, count - 1), np.ones(count - 1)],
    }[scenario.sizes]
    scenes = np.repeat(np.arange(count), 1 + random.multinomial(scenario.samples - count, sizes / sizes.sum()))
    lean = {
        "independent": np.zeros(count),
        "leaning": random.normal(0, 0.1, count),
        "one way": random.choice([-DIFFERING, DIFFERING], count),
    }[scenario.flips]
    change = (lean - scenario.drop)[scenes]
    differing = np.maximum(DIFFERING, np.abs(change))
    draw = random.random(len(scenes))
    worse, differs = draw < (differing - change) / 2, draw < differing
    old = np.where(differs, worse, random.random(len(scenes)) < 0.5)
    tasks = np.array(["sti", "pcr"])[random.integers(scenario.tasks, size=len(scenes))]
    return bool(decide(old, old ^ differs, tasks, scenes).reasons)


def main() -> None:
    counts = (1, 2, 4, 10, 50)
    print(f"| true drop | scene sizes | flips | {' | '.join(map(str, counts))} |")
    for row in _ROWS:
        rates = " | ".join(f"{firing_rate(replace(row, scenes=count, tasks=2), 1_000):.1f}" for count in counts)
        print(f"| {100 * row.drop:g} | {row.sizes} | {row.flips} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
