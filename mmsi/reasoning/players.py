"""The `PlayerN` names under which a model sees the participants, and their renumbering in training."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from mmsi.chunking.chunk import Question
from mmsi.records import Participant, Person, Player

_PLAYER = re.compile(r"Player(0|[1-9][0-9]*)")
# "Player2" and "player 2", and a list such as "Players 0, 1 and 3".
_MENTION = re.compile(r"\bplayers ?[0-9]+(?:(?:,? (?:and|or|&) |, |/)[0-9]+)*\b|\bplayer[ _]?[0-9]+\b", re.IGNORECASE)


def number_players(participants: Sequence[Participant], people: Sequence[Person]) -> tuple[Player, ...]:
    """Keep `PlayerN` names; give the free numbers to the others from left to right, then to those unseen."""
    names = [participant.name for participant in participants]
    numbers = {name: int(match[1]) for name in names if (match := _PLAYER.fullmatch(name))}
    taken = set(numbers.values())
    free = (number for number in count() if number not in taken)
    from_left = [person.participant for person in sorted(people, key=lambda person: person.box[0] + person.box[2])]
    for name in [*from_left, *names]:
        if name is not None and name in names and name not in numbers:
            numbers[name] = next(free)
    return tuple(Player(f"Player{numbers[name]}", name) for name in sorted(numbers, key=numbers.__getitem__))


def shuffled(players: Sequence[Player], rng: random.Random) -> tuple[Player, ...]:
    """The same labels in the same order, assigned to the participants at random."""
    names = rng.sample([player.participant for player in players], len(players))
    return tuple(Player(player.player, name) for player, name in zip(players, names, strict=True))


def renumbered(text: str, before: Sequence[Player], after: Sequence[Player]) -> str:
    """`text` with the labels of `before` replaced by those of `after`."""
    labels = {player.participant: player.player for player in after}
    return _relabelled(text, {player.player: labels[player.participant] for player in before})


def renumbered_question(question: Question, players: Sequence[Player]) -> tuple[Question, tuple[Player, ...]]:
    """Renames participants whose name is itself a label, as in an anonymised corpus, to their new label.

    Otherwise "Player2, was it you?" in a transcript would still use the old number.
    """
    labels = {player.player for player in players}
    new_labels = {player.participant: player.player for player in players if player.participant in labels}

    cues = question.cues.renamed(lambda old: new_labels.get(old, old))
    turns = tuple(replace(turn, text=_relabelled(turn.text, new_labels)) for turn in cues.utterances)
    cues = replace(cues, utterances=turns)
    participants = tuple(replace(who, name=new_labels.get(who.name, who.name)) for who in question.participants)
    renamed = tuple(Player(player.player, new_labels.get(player.participant, player.participant)) for player in players)
    return replace(question, participants=participants, cues=cues), renamed


def _relabelled(text: str, new_labels: Mapping[str, str]) -> str:
    def number(found: re.Match[str]) -> str:
        return new_labels.get(f"Player{found[0]}", found[0]).removeprefix("Player")

    return _MENTION.sub(lambda mention: re.sub("[0-9]+", number, mention[0]), text)
