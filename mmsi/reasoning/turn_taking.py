"""What the order and length of turns, and the names in them, say about each participant."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmsi.reasoning.names import name_uses
from mmsi.records import Utterance

FEATURES = (
    "is_speaker",
    "spoke_before",
    "held_floor",
    "share_of_words",
    "share_of_turns",
    "is_silent",
    "called",
    "called_earlier",
    "mentioned",
    "mentioned_earlier",
)

_BACKCHANNEL_WORDS = 3  # "Yeah", "mm-hmm, okay": a turn this short does not take the floor.


def features(utterances: Sequence[Utterance], names: Sequence[str]) -> NDArray[np.float64]:
    """A row for each name and a column for each of FEATURES, from 0 to 1."""
    if not utterances:
        return np.zeros((len(names), len(FEATURES)))
    last = max(utterances, key=lambda turn: turn.end)
    earlier = sorted((turn for turn in utterances if turn is not last), key=lambda turn: turn.end)
    others = [turn for turn in earlier if turn.speaker in names and turn.speaker != last.speaker]
    floor = [turn for turn in others if _words(turn) > _BACKCHANNEL_WORDS]
    now = name_uses(last.text, names)
    before = [(turn.speaker, use) for turn in earlier for use in name_uses(turn.text, names)]

    def describe(name: str) -> dict[str, float]:
        own = [turn for turn in others if turn.speaker == name]
        return {
            "is_speaker": name == last.speaker,
            "spoke_before": bool(others) and others[-1].speaker == name,
            "held_floor": bool(floor) and floor[-1].speaker == name,
            "share_of_words": sum(map(_words, own)) / max(1, sum(map(_words, others))),
            "share_of_turns": len(own) / max(1, len(others)),
            "is_silent": not own and name != last.speaker,
            "called": [use.participant for use in now if use.called][-1:] == [name],
            "called_earlier": any(
                speaker == last.speaker and use.called and use.participant == name for speaker, use in before
            ),
            "mentioned": any(use.participant == name and not use.called for use in now),
            "mentioned_earlier": [use.participant for _, use in before if not use.called][-1:] == [name],
        }

    return np.array([[row[feature] for feature in FEATURES] for row in map(describe, names)], dtype=np.float64)


def _words(turn: Utterance) -> int:
    return len(turn.text.split())
