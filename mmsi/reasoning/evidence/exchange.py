"""A question's turns as words, with the place of its pronoun and of each name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.reasoning.names import NameUse, name_uses
from mmsi.records import Utterance

Features = dict[str, float]

YOU = frozenset({"you", "your", "yours", "yourself", "youre", "youve", "youll", "youd", "ya"})
HE = frozenset({"he", "him", "his", "himself", "hes"})
SHE = frozenset({"she", "her", "hers", "herself", "shes"})
FIRST_PERSON = frozenset({"i", "me", "my", "mine", "im", "ive"})
STOPS = frozenset(".?!")

_TOKEN = re.compile(r"\w+|[.,?!]")
_FILLERS = frozenset({"uh", "um", "er", "erm", "mm", "hmm"})
_BACKCHANNEL_WORDS = 3
_MOST_TURNS = 8


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str | None
    start: float
    end: float
    text: str
    tokens: tuple[str, ...]  # Words and stops in lower case, without fillers and stutters.
    offsets: tuple[int, ...]  # Of each token in `text`.
    names: tuple[NameUse, ...]

    @classmethod
    def of(cls, turn: Utterance, names: Sequence[str]) -> "Turn":
        tokens: list[str] = []
        offsets = []
        for match in _TOKEN.finditer(turn.text):
            if (token := match[0].lower()) not in _FILLERS and [token] != tokens[-1:]:
                tokens.append(token)
                offsets.append(match.start())
        uses = tuple(name_uses(turn.text, names))
        return cls(turn.speaker, turn.start, turn.end, turn.text, tuple(tokens), tuple(offsets), uses)

    @property
    def words(self) -> int:
        return sum(token[0].isalnum() for token in self.tokens)

    @property
    def takes_floor(self) -> bool:
        return self.words > _BACKCHANNEL_WORDS

    def calls(self, name: str | None) -> bool:
        return any(use.called and use.participant == name for use in self.names)

    def mentions(self, name: str | None) -> bool:
        return any(not use.called and use.participant == name for use in self.names)

    def has(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self.tokens)


@dataclass(frozen=True, slots=True)
class Exchange:
    names: Sequence[str]
    earlier: tuple[Turn, ...]  # By their end.
    last: Turn
    forms: frozenset[str]  # The pronoun in all its cases.
    place: int | None  # Of the pronoun among the last turn's tokens. None: it was not heard, or is not English.

    @classmethod
    def of(cls, utterances: Sequence[Utterance], names: Sequence[str], pronoun: str | None) -> "Exchange":
        """`pronoun` is None for "you", and empty for any of the third person."""
        final = max(utterances, key=lambda turn: turn.end, default=Utterance(None, 0.0, 0.0, ""))
        before = sorted((turn for turn in utterances if turn is not final), key=lambda turn: turn.end)
        last, earlier = Turn.of(final, names), tuple(Turn.of(turn, names) for turn in before[-_MOST_TURNS:])
        if pronoun is None:
            places = [n for n, token in enumerate(last.tokens) if token in YOU]
            meant = [n for n in places if last.tokens[n + 1 : n + 2] != ("know",)] or places
            return cls(names, earlier, last, YOU, meant[-1] if meant else None)
        asked = pronoun.lower() or next((token for token in last.tokens if token in HE | SHE), "")
        forms = HE if asked in HE else SHE if asked in SHE else frozenset({asked})
        places = [n for n, token in enumerate(last.tokens) if token == asked]
        places = places or [n for n, token in enumerate(last.tokens) if token in forms]
        return cls(names, earlier, last, forms, places[0] if places else None)

    @property
    def others(self) -> list[Turn]:
        """The earlier turns of everybody but the last speaker."""
        return [turn for turn in self.earlier if turn.speaker != self.last.speaker]

    @property
    def offset(self) -> int:
        """Of the pronoun in the last turn's text, or else of that text's end."""
        return len(self.last.text) if self.place is None else self.last.offsets[self.place]

    def sentence(self) -> tuple[int, int]:
        """The span of tokens that holds the pronoun, with its stop."""
        tokens = self.last.tokens
        place = max(0, len(tokens) - 2) if self.place is None else self.place
        first = next((n + 1 for n in range(place - 1, -1, -1) if tokens[n] in STOPS), 0)
        return first, next((n + 1 for n in range(place, len(tokens)) if tokens[n] in STOPS), len(tokens))
