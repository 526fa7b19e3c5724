"""What the order of turns, and the names called out in them, say of who is addressed."""

import math
from itertools import pairwise

from mmsi.reasoning.evidence.exchange import FIRST_PERSON, HE, SHE, YOU, Exchange, Features, Turn

_GREETINGS = frozenset({"hi", "hey", "hello", "bye"})
_ANSWERS = frozenset({"yes", "yeah", "no", "well", "oh", "but", "what", "why", "really"})
_SHORTEST_CONTENT_WORD = 4
_MEMORY_SECONDS = 8.0


def of_participant(exchange: Exchange, name: str) -> Features:
    last, others = exchange.last, exchange.others
    if name == last.speaker:
        return {"is_speaker": 1}
    turns = (*exchange.earlier, last)
    own = [turn for turn in others if turn.speaker == name]
    latest = list(dict.fromkeys(turn.speaker for turn in reversed(others) if turn.speaker))
    floor = [turn.speaker for turn in others if turn.takes_floor]
    pairs = [(first.speaker, second.speaker) for first, second in pairwise(turns)]
    called = [use.participant for use in last.names if use.called]
    mentioned = [use.participant for turn in exchange.earlier for use in turn.names if not use.called]
    found: Features = {
        "is_silent": not own,
        "is_silent_like_all": not latest,
        "is_silent_and_greeted": not own and last.has(_GREETINGS),
        "spoke_before": latest[:1] == [name],
        "spoke_second_last": latest[1:2] == [name],
        "spoke_alone": latest == [name],
        "held_floor": floor[-1:] == [name],
        "held_floor_at_all": name in floor,
        "share_of_words": sum(turn.words for turn in own) / max(1, sum(turn.words for turn in others)),
        "share_of_turns": len(own) / max(1, len(others)),
        "answered_speaker": pairs.count((last.speaker, name)) / 2,
        "answered_by_speaker": pairs[:-1].count((name, last.speaker)) / 2,
        "speaker_followed": _partners(exchange, last.speaker)[-1:] == [name],
        "previous_speaker_followed": bool(others) and _partners(exchange, others[-1].speaker)[-1:] == [name],
        "called": called[-1:] == [name],
        "called_at_all": name in called,
        "named_near": any(use.participant == name and abs(use.offset - exchange.offset) < 30 for use in last.names),
        "called_earlier": any(turn.speaker == last.speaker and turn.calls(name) for turn in exchange.earlier),
        "called_by_another": any(turn.calls(name) for turn in others),
        "called_just_before": any(turn.calls(name) for turn in exchange.earlier[-1:]),
        "mentioned": last.mentions(name),
        "mentioned_earlier": mentioned[-1:] == [name],
        "mentioned_by_speaker": any(turn.speaker == last.speaker and turn.mentions(name) for turn in exchange.earlier),
        "mentioned_by_another": any(turn.mentions(name) for turn in others),
    }
    return found | (_of_their_turns(exchange, own) if own else {})


def _of_their_turns(exchange: Exchange, own: list[Turn]) -> Features:
    last, theirs = exchange.last, own[-1]
    shared = _content(last) & set().union(*map(_content, own))
    just_before = theirs is exchange.earlier[-1]
    return {
        "spoke_just_before": just_before,
        "spoke_lately": math.exp(-max(0.0, last.start - theirs.end) / _MEMORY_SECONDS),
        "spoke_meanwhile": theirs.end > last.start,
        "length_of_turn": math.log1p(theirs.words) / 3,
        "asked": "?" in theirs.tokens,
        "asked_just_before": just_before and "?" in theirs.tokens,
        "said_you": theirs.has(YOU),
        "said_i": theirs.has(FIRST_PERSON),
        "share_of_i": sum(turn.has(FIRST_PERSON) for turn in own) / len(exchange.others),
        "said_i_just_before": just_before and theirs.has(FIRST_PERSON),
        "is_answered": just_before and not _ANSWERS.isdisjoint(last.tokens[:2]),
        "is_echoed": len(_phrases(last) & _phrases(theirs)) ** 0.5 / 2,
        "said_he_or_she": theirs.has(HE | SHE),
        "called_speaker": any(turn.calls(last.speaker) for turn in own),
        "called_another": any(use.called and use.participant != last.speaker for use in theirs.names),
        "shares_words": math.log1p(len(shared)),
    }


def _partners(exchange: Exchange, speaker: str | None) -> list[str | None]:
    """Who spoke before each of the speaker's earlier turns, and so was probably addressed in it."""
    return [first.speaker for first, second in pairwise(exchange.earlier) if second.speaker == speaker != first.speaker]


def _content(turn: Turn) -> set[str]:
    return {token for token in turn.tokens if len(token) >= _SHORTEST_CONTENT_WORD}


def _phrases(turn: Turn) -> set[tuple[str, str]]:
    return {pair for pair in pairwise(turn.tokens) if all(map(str.isalnum, pair))}


def of_nobody(exchange: Exchange) -> Features:
    last, others = exchange.last, exchange.others
    floor = [turn for turn in others if turn.takes_floor]
    spoken = sum(turn.words for turn in (*exchange.earlier, last))
    return {
        "listeners": math.log(max(1, len(exchange.names) - 1) / 3),
        "other_speakers": len({turn.speaker for turn in others}) / 3,
        "others_held_floor": len(floor) / 4,
        "others_share_of_words": sum(turn.words for turn in others) / max(1, spoken),
        "speaker_goes_on": any(turn.speaker == last.speaker for turn in exchange.earlier[-1:]),
        "follows_floor": any(turn in floor for turn in exchange.earlier[-1:]),
        "follows_question": any("?" in turn.tokens for turn in others[-1:]),
        "length_of_turn": math.log1p(last.words) / 2 - 1,
        "short_turn": last.words < 10,
    }
