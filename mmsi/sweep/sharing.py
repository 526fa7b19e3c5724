"""Which cells take their cues from another, and so in which order the cells run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mmsi.run import fingerprint
from mmsi.settings import Settings
from mmsi.stages import needs
from mmsi.stages.reasoner_inputs import attributes_itself
from mmsi.sweep.degradation import Degradation


@dataclass(frozen=True, slots=True)
class Perception:
    """All that a cell's cues depend on. Within one sweep, a model's name stands for its revision."""

    references: str | None
    stages: frozenset[str]  # A digest of each stage's settings, the decoder's included.
    can_give: bool

    @classmethod
    def of(cls, settings: Settings, tasks: Sequence[str], degradation: Degradation) -> "Perception":
        prints = fingerprint.fingerprints(needs.perception_stages(tasks, settings), settings, {})
        can_give = len(prints) > 1 and not attributes_itself(settings.reasoning)
        return cls(degradation.name, frozenset(map(fingerprint.digest, prints.items())), can_give)

    def serves(self, other: "Perception") -> bool:
        return self.can_give and self.references == other.references and self.stages >= other.stages


def donors(cells: Mapping[str, Perception], committed: frozenset[str] = frozenset()) -> dict[str, str | None]:
    """For each cell, in the order to run them, the cell whose cues it takes, or None if it perceives.

    `committed` are the cells whose stored results came from their own perception, as the rest of theirs must.
    """
    found: dict[str, str | None] = {}
    for name in sorted(cells, key=lambda name: (name not in committed, -len(cells[name].stages))):
        able = (other for other, donor in found.items() if donor is None and cells[other].serves(cells[name]))
        found[name] = None if name in committed else next(able, None)
    return found
