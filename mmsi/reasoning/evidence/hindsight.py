"""What the turns after a question say. Only a labeller may look at them."""

import math
from collections.abc import Sequence

from mmsi.reasoning.evidence.exchange import FIRST_PERSON, YOU, Exchange, Features, Turn
from mmsi.records import Utterance

LATER_TURNS = 3
_PATIENCE_SECONDS = 3.0


class Hindsight:
    def __init__(self, exchange: Exchange, later: Sequence[Utterance]) -> None:
        self._exchange, self._last = exchange, exchange.last
        self._turns = [Turn.of(turn, exchange.names) for turn in later[:LATER_TURNS]]
        self._replies = [turn for turn in self._turns if turn.speaker != self._last.speaker]

    def of_participant(self, name: str) -> Features:
        if name == self._last.speaker:
            return {}
        floor = [turn.speaker for turn in self._replies if turn.takes_floor]
        found: Features = {
            "called_later": any(turn.speaker == self._last.speaker and turn.calls(name) for turn in self._turns),
            "mentioned_later": any(turn.mentions(name) for turn in self._turns),
        }
        if not (own := [turn for turn in self._replies if turn.speaker == name]):
            return found
        first = own[0] is self._replies[0]
        return found | {
            "speaks_later": 1,
            "replies": first,
            "replies_at_once": first * math.exp(-max(0.0, own[0].start - self._last.end) / _PATIENCE_SECONDS),
            "answers_question": first and "?" in self._last.tokens[-1:],
            "takes_floor": floor[:1] == [name],
            "replies_with_i": own[0].has(FIRST_PERSON),
            "replies_with_you": own[0].has(YOU),
            "replies_with_pronoun": any(turn.has(self._exchange.forms) for turn in own),
            "calls_speaker": any(turn.calls(self._last.speaker) for turn in own),
        }

    def of_nobody(self) -> Features:
        return {
            "bias": 1,
            "speaker_goes_on": self._turns[0].speaker == self._last.speaker,
            "several_reply": len({turn.speaker for turn in self._replies}) > 1,
            "only_acknowledged": not any(turn.takes_floor for turn in self._replies),
        }
