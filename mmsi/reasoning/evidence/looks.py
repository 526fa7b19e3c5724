"""Whom the speaker looks at as the turn ends, and who looks back."""

from collections import defaultdict
from collections.abc import Sequence

from mmsi.reasoning.evidence.exchange import Exchange, Features
from mmsi.records import Look

LOOK = "gaze_"
"""Marks a participant's features from looks."""

_SHORTEST = 1.0  # Seconds.


class Gaze:
    def __init__(self, exchange: Exchange, looks: Sequence[Look]) -> None:
        last = exchange.last
        self._speaker = last.speaker
        self._listeners = [name for name in exchange.names if name != last.speaker]
        self._shares: dict[str, dict[tuple[str | None, str | None], float]] = {}
        # Seconds before the turn's end. The pronoun's sentence is timed by its share of the words.
        spoken = last.end - last.start
        sentence = spoken * (1 - exchange.sentence()[0] / max(1, len(last.tokens)))
        windows = {"1s": 1.0, "3s": 3.0, "10s": 10.0, "in_sentence": min(10.0, sentence)}
        for window, longest in windows.items() if looks and last.speaker else ():
            length = max(_SHORTEST, min(longest, spoken))
            shares = self._shares[window] = defaultdict(float)
            for look in looks:
                seconds = min(look.end, last.end) - max(look.start, last.end - length)
                shares[look.participant, look.target] += max(0.0, seconds) / length
        own = [look for look in looks if look.participant == last.speaker and look.start < last.end]
        self._latest = max(own, key=lambda look: look.end).target if own else None

    def of_participant(self, name: str) -> Features:
        if not self._shares or name == self._speaker:
            return {}
        found: Features = {"looked_at_last": name == self._latest}
        for window, shares in self._shares.items():
            seen, back = min(1.0, shares[self._speaker, name]), min(1.0, shares[name, self._speaker])
            total = sum(shares[self._speaker, other] for other in self._listeners)
            found |= {
                f"looked_at_{window}": seen**0.5,
                f"share_of_looks_{window}": seen / (total + 0.1),
                f"looks_back_{window}": back,
                f"mutual_look_{window}": (seen * back) ** 0.5,
                f"watched_{window}": sum(shares[other, name] for other in self._listeners) / len(self._listeners),
            }
        return {LOOK + feature: value for feature, value in found.items()}

    def of_nobody(self) -> Features:
        if not (self._shares and self._listeners):
            return {}
        found: Features = {"has_looks": 1}
        for window, shares in self._shares.items():
            seen = sorted((min(1.0, shares[self._speaker, name]) for name in self._listeners), reverse=True)
            back = [min(1.0, shares[name, self._speaker]) for name in self._listeners]
            found |= {
                f"looks_away_{window}": not seen[0],
                f"looks_around_{window}": sum(seen[1:]) ** 0.5,
                f"audience_{window}": sum(back) / len(back),
            }
        return found
