"""Giving the players other numbers, in a question and in the text that goes with it."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mmsi.chunking.chunk import Question
from mmsi.records import Cues, Player

# "Player2" and "player 2", and a list such as "Players 0, 1 and 3".
_MENTION = re.compile(r"\bplayers ?[0-9]+(?:(?:,? (?:and|or|&) |, |/)[0-9]+)*\b|\bplayer[ _]?[0-9]+\b", re.IGNORECASE)


def shuffled(players: Sequence[Player], chance: random.Random) -> tuple[Player, ...]:
    """The same labels in the same order, dealt to the participants at random."""
    names = chance.sample([player.participant for player in players], len(players))
    return tuple(Player(player.player, name) for player, name in zip(players, names, strict=True))


def renumbered(text: str, before: Sequence[Player], after: Sequence[Player]) -> str:
    """`text`, which calls the participants as `before` does, calling them as `after` does."""
    labels = {player.participant: player.player for player in after}
    return _relabelled(text, {player.player: labels[player.participant] for player in before})


def reseated(question: Question, players: Sequence[Player]) -> tuple[Question, tuple[Player, ...]]:
    """A participant whose very name is a label, as in a corpus made anonymous, takes their new label as a name.

    Otherwise "Player2, was it you?" in a transcript would go on naming the old seat.
    """
    labels = {player.player for player in players}
    moves = {player.participant: player.player for player in players if player.participant in labels}

    def name(old: str | None) -> str | None:
        return moves.get(old, old) if old else old

    cues = Cues(
        tuple(
            replace(turn, speaker=name(turn.speaker), text=_relabelled(turn.text, moves))
            for turn in question.cues.utterances
        ),
        tuple(replace(person, participant=name(person.participant)) for person in question.cues.people),
        {
            cue: tuple(row | {key: name(row[key]) for key in row.keys() & {"participant"}} for row in rows)
            for cue, rows in question.cues.extra.items()
        },
    )
    participants = tuple(replace(who, name=moves.get(who.name, who.name)) for who in question.participants)
    seated = tuple(Player(player.player, moves.get(player.participant, player.participant)) for player in players)
    return replace(question, participants=participants, cues=cues), seated


def _relabelled(text: str, moves: Mapping[str, str]) -> str:
    def number(found: re.Match[str]) -> str:
        return moves.get(f"Player{found[0]}", found[0]).removeprefix("Player")

    return _MENTION.sub(lambda mention: re.sub("[0-9]+", number, mention[0]), text)
