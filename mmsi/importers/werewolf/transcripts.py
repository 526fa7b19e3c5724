"""A game's timed turns, and the questions that its labelled transcript asks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from mmsi.corpus.lines import Unreadable, read_lines
from mmsi.corpus.problems import Problems, shown
from mmsi.importers.imported import Notes
from mmsi.records import Utterance

_LINE = re.compile(r"(?P<who>[^(]*)\((?P<minutes>\d{1,4}):(?P<seconds>\d{1,2})\):(?P<text>.*)")
_SPEAKER = re.compile(r"\[(Player\d+)\]")
_PLAYER = re.compile(r"Player\d+")
_CLOSING_BRACKET = re.compile(r"\[([^\[\]]*)\]$")
_SECOND_PERSON = ("you", "your")
_THIRD_PERSON = ("her", "she", "him", "his", "he")  # "he" comes last, since two of the others contain it.

_ROUNDING_SECONDS = 1.0  # Starts are whole seconds.
_SLOW_SECONDS_A_WORD = 0.5


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    speaker: str | None  # None: no player, such as the game's narrator.
    start: int
    text: str
    whole: str


@dataclass(frozen=True, slots=True)
class Question:
    turn: int  # Its index among the game's turns.
    name: str  # Unique in the game.
    task: str
    answer: str
    pronoun: str | None = None


def read_transcript(location: str, problems: Problems) -> list[Line] | None:
    """None if anything is wrong with it."""
    lines, valid = [], True
    try:
        for number, whole in enumerate(map(str.strip, read_lines(location, lambda _: None)), start=1):
            if match := _LINE.fullmatch(whole):
                speaker = _SPEAKER.match(whole)
                start = 60 * int(match["minutes"]) + int(match["seconds"])
                text = _SPEAKER.sub(r"\1", " ".join(match["text"].split()))
                lines.append(Line(number, speaker[1] if speaker else None, start, text, whole))
            elif whole:
                valid = False
                form = "Write it like `[Player2] (03:41): text`, or remove it."
                problems.add(location, number, "line", f"{shown(whole)} has no speaker and time. {form}")
    except Unreadable as error:
        problems.add(location, error.row, "file", str(error))
        return None
    except OSError as error:
        problems.add(location, None, "file", unreadable(error))
        return None
    return lines if valid else None


def unreadable(error: OSError) -> str:
    cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be read ({error})"
    return f"the file {cause}. Download it again, or take its games out of the split file."


def timed_turns(lines: Sequence[Line]) -> list[Utterance]:
    """A turn ends when the next one starts, or sooner if even slow speech would be over by then.

    Lines that start in one second follow each other, and share their time by their numbers of words.
    """
    groups = [list(group) for _, group in groupby(lines, key=lambda line: line.start)]
    turns = []
    for index, group in enumerate(groups):
        start = float(group[0].start)
        words = [max(1, len(line.text.split())) for line in group]
        length = _ROUNDING_SECONDS + _SLOW_SECONDS_A_WORD * sum(words)
        if index + 1 < len(groups) and groups[index + 1][0].start > start:
            length = min(length, groups[index + 1][0].start - start)
        for line, count in zip(group, words, strict=True):
            end = start + length * count / sum(words)
            turns.append(Utterance(line.speaker, round(start, 3), round(end, 3), line.text))
            start = end
    return turns


@dataclass(frozen=True, slots=True)
class Labels:
    """Reads questions off a labelled transcript, by the rules of the benchmark's own loader."""

    location: str
    players: Sequence[str]
    problems: Problems
    notes: Notes

    def questions(self, lines: Sequence[Line], labelled_lines: Sequence[Line]) -> Iterator[Question]:
        remedy = "It must hold the same lines as the plain transcript, with labels added."
        for index, (line, labelled) in enumerate(zip(lines, labelled_lines, strict=False)):
            if (line.speaker, line.start) != (labelled.speaker, labelled.start):
                fault = f"the speaker or time differs from line {line.number} of the plain transcript. {remedy}"
                self.problems.add(self.location, labelled.number, "mismatch", fault)
                return
            if line.speaker:
                yield from self._addressed(index, line, labelled)
                yield from self._referred(index, line, labelled)
        if len(lines) != len(labelled_lines):
            fault = f"it has {len(labelled_lines):,} lines of speech, and the plain transcript {len(lines):,}. {remedy}"
            self.problems.add(self.location, None, "mismatch", fault)

    def _addressed(self, index: int, line: Line, labelled: Line) -> Iterator[Question]:
        bracket = _CLOSING_BRACKET.search(labelled.whole)
        if bracket and any(token.lower() in _SECOND_PERSON for token in line.whole.split()):
            named = [name for name in _PLAYER.findall(bracket[1]) if self._is_player(name, labelled)]
            if len(named) == 1:
                yield Question(index, f"{line.number}-sti", "sti", named[0])

    def _referred(self, index: int, line: Line, labelled: Line) -> Iterator[Question]:
        labels = labelled.whole.split()
        for position, token in list(enumerate(line.whole.lower().split()))[1:]:
            pronoun = next((pronoun for pronoun in _THIRD_PERSON if pronoun in token), None)
            if pronoun is None:
                continue
            if position >= len(labels):
                fault = f"it has fewer words than line {line.number} of the plain transcript. Put back those it lacks."
                self.problems.add(self.location, labelled.number, "words", fault)
                return
            if (named := _PLAYER.search(labels[position])) and self._is_player(named[0], labelled):
                # "He's" asks about "he", but a labelled "they" must not.
                word = next(word for word in re.findall(r"[a-z]+", token) if pronoun in word)
                yield Question(index, f"{line.number}-pcr{position}", "pcr", named[0], word)

    def _is_player(self, name: str, line: Line) -> bool:
        if name not in self.players:
            self.notes.add("Labels that name no player of their game, ignored", f"{self.location}, line {line.number}")
        return name in self.players
