"""A random audit of a run's answers, and the precision that it shows.

The answers stand in an order that their ids alone decide. Only the unbroken run of decisions from its start counts, so
neither skipping hard answers nor reviewing the least sure ones can tilt the estimate.
"""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import NormalDist

from mmsi import storage
from mmsi.labelling.published import Listed, Published
from mmsi.labelling.recordings import recording_of
from mmsi.labelling.reviews import FOLDER, Decision, Reviews, words_of
from mmsi.run import record

_Z = NormalDist().inv_cdf(0.975)
_FILE = f"{FOLDER}/audit.json"


@dataclass(frozen=True, slots=True)
class Estimate:
    right: int
    of: int
    low: float
    high: float


def estimate(marks: Sequence[bool]) -> Estimate | None:
    """With Wilson's 95% interval."""
    if not (count := len(marks)):
        return None
    right = sum(marks)
    centre, half = right + _Z**2 / 2, _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4)
    return Estimate(
        right, count, max(0.0, (centre - half) / (count + _Z**2)), min(1.0, (centre + half) / (count + _Z**2))
    )


class Decisions:
    """The reviews that hold for the questions as they are published now."""

    def __init__(self, published: Published, reviews: Reviews) -> None:
        self.published, self.reviews = published, reviews
        self._words: dict[str, str] = {}
        # In the tables' order, to read each once.
        for sample_id in filter(reviews.labels.__contains__, published.listed):
            self.words(sample_id)

    def words(self, sample_id: str) -> str:
        if sample_id not in self._words:
            self._words[sample_id] = words_of(self.published.turns(sample_id))
        return self._words[sample_id]

    def of(self, one: Listed) -> Decision | None:
        if one.sample_id not in self.reviews.labels:
            return None
        present = (who.name for who in self.published.participants.get(one.scene, ()))
        return self.reviews.decision(one.sample_id, one.speaker, one.answer, self.words(one.sample_id), present)


class Audit:
    def __init__(self, decisions: Decisions, seed: int = 0) -> None:
        self._decisions, self._run = decisions, decisions.published.run
        prefix = f"{seed}:"
        answers = (one for one in decisions.published.listed.values() if one.could_be_label)
        self.order = sorted(answers, key=lambda one: hashlib.blake2s((prefix + one.sample_id).encode()).digest())
        self._covered, self._is_noted = self._read_covered(), False

    def sample(self) -> tuple[list[Listed], int]:
        """The answers that count, and how many they were drawn from.

        New recordings put undecided answers all through the order. Until the audit has caught up with them, it stands
        for the recordings that it began on.
        """
        whole = self._decided(self.order)
        if self._covered:
            earlier = [one for one in self.order if recording_of(one.sample_id) in self._covered]
            if len(counted := self._decided(earlier)) > len(whole):
                return counted, len(earlier)
            self._covered = set()
        return whole, len(self.order)

    def graded(self, sample: Iterable[Listed]) -> list[tuple[Listed, bool]]:
        return [(one, self._decisions.of(one) == "accepted") for one in sample]

    def note_recordings(self) -> None:
        """Call after a decision, so that a later rerun can tell which recordings are new."""
        if self.sample()[1] == len(self.order) and not self._is_noted:
            recordings = sorted({recording_of(one.sample_id) for one in self.order})
            record.write_json(self._run, _FILE, {"format_version": 1, "recordings": recordings})
            self._is_noted = True

    def _decided(self, order: Iterable[Listed]) -> list[Listed]:
        return list(takewhile(self._decisions.of, order))

    def _read_covered(self) -> Collection[str]:
        try:
            return set(json.loads(storage.read(storage.join(self._run, _FILE)))["recordings"])
        except (FileNotFoundError, ValueError, KeyError):
            return set()
