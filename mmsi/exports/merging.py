"""One transcript from the overlapping samples of a recording, with no word doubled."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mmsi.records import Utterance, Word

_LOOK_BACK = 64  # Turns. Earlier ones cannot overlap a sample that starts later.


def merged(samples: Iterable[Sequence[Utterance]], *, one_voice_at_a_time: bool) -> list[Utterance]:
    """Each sample adds what goes on past the samples before it. Words carry their leading space.

    Give `one_voice_at_a_time` for ASR output, where two samples may name one turn differently. Gold turns may overlap.
    """
    tracks: dict[str | None, list[Utterance]] = {}
    for sample in sorted(filter(None, samples), key=lambda turns: (min(turn.start for turn in turns), -len(turns))):
        own: dict[str | None, list[Utterance]] = {}
        for turn in sorted(sample, key=_order):
            own.setdefault(None if one_voice_at_a_time else turn.speaker, []).append(turn)
        for voice, turns in own.items():
            (_add_transcribed if one_voice_at_a_time else _add_labelled)(tracks.setdefault(voice, []), turns)
    return sorted((turn for track in tracks.values() for turn in track), key=_order)


def _add_transcribed(track: list[Utterance], turns: Sequence[Utterance]) -> None:
    """A word at a sample's edge is cut to it, and under the paper's rule every sample has times of its own."""
    reached, last_words = (track[-1].end, track[-1].words) if track else (-math.inf, ())
    for turn in turns:
        new = [word for word in turn.words if (word.start + word.end) / 2 >= reached]
        if new:
            new, last_words = new[_repeated(last_words, new) :], ()
        if len(new) == len(turn.words) and (new or turn.start >= reached):
            track.append(turn)
        elif new and track[-1].speaker == turn.speaker:
            track[-1] = _with_words(track[-1], [*track[-1].words, *new])
        elif new:
            track.append(_with_words(turn, new))


def _repeated(kept: Sequence[Word], new: Sequence[Word]) -> int:
    """How many of the first new words are the last kept ones again."""
    for count in range(min(len(kept), len(new)), 0, -1):
        if all(_is_same(*pair) for pair in zip(kept[-count:], new, strict=False)):
            return count
    return 0


def _is_same(one: Word, other: Word) -> bool:
    overlap = min(one.end, other.end) - max(one.start, other.start)
    return _plain(one.text) == _plain(other.text) and (overlap > 0 or (one.start, one.end) == (other.start, other.end))


def _add_labelled(track: list[Utterance], turns: Sequence[Utterance]) -> None:
    """Labels repeat a turn whole, or a part of it, and often without times for its words."""
    earlier = range(max(0, len(track) - _LOOK_BACK), len(track))
    for turn in turns:
        for index in reversed(earlier):
            if joined := _joined(track[index], turn):
                track[index] = joined
                break
        else:
            track.append(turn)


def _joined(one: Utterance, other: Utterance) -> Utterance | None:
    """None if they are two turns."""
    first, second = sorted((one, other), key=lambda turn: (turn.start, -turn.end))
    if second.start >= first.end and (first.start, first.end) != (second.start, second.end):
        return None
    if first.words and second.words:
        new = [word for word in second.words if (word.start + word.end) / 2 >= first.words[-1].end]
        new = new[_repeated(first.words, new) :]
        return _with_words(first, [*first.words, *new]) if new else first
    ours, theirs = _plain(first.text), _plain(second.text)
    whole = replace(first, end=max(first.end, second.end), words=())
    if theirs in ours or ours in theirs:
        return whole if theirs in ours else replace(whole, text=second.text)
    before, after = first.text.split(), second.text.split()
    for count in range(min(len(before), len(after)), 0, -1):
        if list(map(_plain, before[-count:])) == list(map(_plain, after[:count])):
            return replace(whole, text=" ".join(before[:-count] + after))
    return None


def _with_words(turn: Utterance, words: Sequence[Word]) -> Utterance:
    text = "".join(word.text for word in words).strip()
    return replace(turn, start=words[0].start, end=max(word.end for word in words), text=text, words=tuple(words))


def _plain(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()


def _order(turn: Utterance) -> tuple[float, float]:
    return turn.start, turn.end
