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
    shareable: bool

    @classmethod
    def of(cls, settings: Settings, tasks: Sequence[str], degradation: Degradation) -> "Perception":
        fingerprints = fingerprint.fingerprints(needs.perception_stages(tasks, settings), settings, {})
        shareable = len(fingerprints) > 1 and not attributes_itself(settings.reasoning)
        return cls(degradation.name, frozenset(map(fingerprint.digest, fingerprints.items())), shareable)

    def serves(self, other: "Perception") -> bool:
        return self.shareable and self.references == other.references and self.stages >= other.stages


def cue_sources(cells: Mapping[str, Perception], committed: frozenset[str] = frozenset()) -> dict[str, str | None]:
    """For each cell, in the order to run them, the cell whose cues it takes, or None if it perceives.

    `committed` cells have stored results from their own perception, so they must continue with it.
    """
    found: dict[str, str | None] = {}
    for name in sorted(cells, key=lambda name: (name not in committed, -len(cells[name].stages))):
        candidates = (other for other, source in found.items() if source is None and cells[other].serves(cells[name]))
        found[name] = None if name in committed else next(candidates, None)
    return found
