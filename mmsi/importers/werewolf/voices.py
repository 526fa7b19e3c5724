"""Which moments of a game make a player's reference voice."""

from mmsi.importers.werewolf.games import Game
from mmsi.records import Utterance

VOICE_SECONDS = 5.0
_LONG_TURN_SECONDS = 2.0  # A shorter turn's times are too imprecise.
_LEAD_IN_SECONDS = 0.5  # Times are whole seconds, so a turn may open on the end of the one before.
_SECONDS_A_WORD = 0.35  # Ordinary speech. The rest of a turn's time is likely a pause.


def voice_spans(game: Game, player: str, duration: float) -> list[tuple[float, float]]:
    """Up to five seconds outside every question. Long turns are preferred, then turns that are in no sample."""
    questions = [game.turns[asked.turn] for asked in game.questions]
    in_samples = {turn for asked in game.questions for turn in game.window(asked)}
    usable = [
        turn
        for turn in game.turns
        if turn.speaker == player and turn.text and turn.end <= duration and not _overlaps(turn, questions)
    ]

    def rank(turn: Utterance) -> tuple[bool, bool, float]:
        start, end = _spoken(turn)
        return turn.end - turn.start < _LONG_TURN_SECONDS, turn in in_samples, start - end

    spans, wanted = [], VOICE_SECONDS
    for start, end in map(_spoken, sorted(usable, key=rank)):
        if wanted > 1e-6:
            spans.append((start, min(end, start + wanted)))
            wanted -= end - start
    return sorted(spans)


def _spoken(turn: Utterance) -> tuple[float, float]:
    start = turn.start + min(_LEAD_IN_SECONDS, (turn.end - turn.start) / 4)
    return start, min(turn.end, start + _LEAD_IN_SECONDS + _SECONDS_A_WORD * len(turn.text.split()))


def _overlaps(turn: Utterance, others: list[Utterance]) -> bool:
    return any(turn.start < other.end and other.start < turn.end for other in others)
