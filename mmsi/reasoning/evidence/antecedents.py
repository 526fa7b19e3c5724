"""Coreference: the names, nouns and earlier pronouns that "he" or "she" may take up."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mmsi.reasoning.evidence.exchange import HE, SHE, STOPS, Exchange, Features, Turn

_NOUNS = {
    HE: "guy man boy dad father brother son husband boyfriend uncle grandfather mr sir gentleman",
    SHE: "girl woman lady mom mum mother sister daughter wife girlfriend aunt grandmother mrs ms miss",
}
_ANYBODY = "someone somebody person friend boss baby kid doctor manager user customer colleague"
_KIND_OF = {word: forms for forms, words in _NOUNS.items() for word in words.split()}
_CAPITALISED = re.compile(r"[A-Z][a-z]{2,}")
_CLEAR_NAME = 0.5
_MEMORY_TOKENS = 30


@dataclass(frozen=True, slots=True)
class Mention:
    kind: str  # participant, stranger (a name or noun of nobody present), or pronoun.
    distance: int  # In tokens before the pronoun; negative after it.
    turn: Turn
    participant: str | None = None
    forms: frozenset[str] | None = None  # The pronouns that its own word agrees with.
    opens: bool = False  # It begins its sentence, as a subject does.


class Antecedents:
    def __init__(self, exchange: Exchange, suits_she: Callable[[str], float]) -> None:
        self._exchange, self._suits_she = exchange, suits_she
        mentions = list(_mentions(exchange, suits_she))
        self._after = [each for each in mentions if each.distance < 0]
        self._before = [each for each in mentions if each.distance > 0]
        # Each other pronoun is taken to mean the name or noun that came last before it.
        self._taken_up: list[tuple[str | None, bool]] = []
        antecedent = None
        for each in mentions:
            if each.kind != "pronoun":
                antecedent = each
            elif antecedent and each.distance and antecedent.forms in (None, each.forms):
                self._taken_up.append((antecedent.participant, each.forms == exchange.forms))
        agreed = {name for name, agrees in self._taken_up if agrees}
        self._ruled_out = {name for name, _ in self._taken_up if name} - agreed
        self._agreeing = [
            each
            for each in self._before
            if each.forms in (None, exchange.forms) and each.participant not in self._ruled_out
        ]

    def of_participant(self, name: str) -> Features:
        exchange = self._exchange
        if name == exchange.last.speaker:
            return {}
        own = [each for each in self._before if each.participant == name]
        nouns = [each for each in self._agreeing if each.kind != "pronoun"]
        named = [each.participant for each in nouns if each.participant]
        users = [each.turn.speaker for each in self._agreeing if each.kind == "pronoun"]
        suits = self._suits_she(name) * {SHE: 1, HE: -1}.get(exchange.forms, 0)
        return {
            "name_suits": max(0.0, suits),
            "name_clashes": 3 * max(0.0, -suits),
            "named_before": bool(own),
            "named_lately": _lately(own),
            "named_last": named[-1:] == [name],
            "nearest_antecedent": bool(nouns) and nouns[-1].participant == name,
            "named_as_subject": any(each.opens for each in own),
            "named_after": any(each.participant == name for each in self._after),
            "agrees": (name, True) in self._taken_up,
            "disagrees": 2 * (name in self._ruled_out),
            "used_the_pronoun": name in users,  # Nobody calls themselves "she".
            "spoke_before_first_use": self._spoke_before_first_use(name),
        }

    def of_nobody(self) -> Features:
        strangers = [each for each in self._agreeing if each.kind == "stranger"]
        pronouns = [each for each in self._agreeing if each.kind == "pronoun"]
        nouns = [each for each in self._agreeing if each.kind != "pronoun"]
        return {
            "stranger_lately": _lately(strangers),
            "agreeing_noun": any(each.forms for each in strangers),
            "agreeing_noun_after": any(e.kind == "stranger" and e.forms == self._exchange.forms for e in self._after),
            "nearest_antecedent": bool(nouns) and nouns[-1].kind == "stranger",
            "no_antecedent": not nouns,
            "stranger_agrees": (None, True) in self._taken_up,
            "earlier_uses": math.log1p(len(pronouns)),
            "use_before_any_name": bool(pronouns) and self._agreeing[0].kind == "pronoun",
            "used_by_others": any(each.turn.speaker != self._exchange.last.speaker for each in pronouns),
        }

    def _spoke_before_first_use(self, name: str) -> bool:
        """A pronoun without an antecedent is often a remark on whoever has just spoken."""
        exchange = self._exchange
        turns = (*exchange.earlier, exchange.last)
        first = next((n for n, turn in enumerate(turns) if turn.has(exchange.forms)), 0)
        return first > 0 and turns[first - 1].speaker == name and not any(e.participant for e in self._before)


def _lately(mentions: list[Mention]) -> float:
    return math.exp(-mentions[-1].distance / _MEMORY_TOKENS) if mentions else 0.0


def _mentions(exchange: Exchange, suits_she: Callable[[str], float]) -> Iterator[Mention]:
    def forms_of(name: str) -> frozenset[str] | None:
        return None if abs(suits := suits_she(name)) < _CLEAR_NAME else SHE if suits > 0 else HE

    last = exchange.last
    distance = sum(len(turn.tokens) for turn in exchange.earlier)
    distance += len(last.tokens) if exchange.place is None else exchange.place
    for turn in (*exchange.earlier, last):
        uses = {use.offset: use for use in turn.names}
        in_names = {n for use in turn.names for n in range(use.offset, use.offset + len(use.spoken))}
        for n, (token, offset) in enumerate(zip(turn.tokens, turn.offsets, strict=True)):
            opens = n == 0 or turn.tokens[n - 1] in STOPS
            if offset in in_names:
                if offset in uses and not uses[offset].called:
                    name = uses[offset].participant
                    yield Mention("participant", distance, turn, name, forms_of(name), opens)
            elif token in HE | SHE:
                yield Mention("pronoun", distance, turn, forms=HE if token in HE else SHE)
            elif token in _KIND_OF or token in _ANYBODY.split():
                yield Mention("stranger", distance, turn, forms=_KIND_OF.get(token))
            elif not opens and token != "god" and _CAPITALISED.match(turn.text, offset):
                yield Mention("stranger", distance, turn, forms=forms_of(token))
            distance -= 1
