"""Cutting one sample's turns out of the transcribed windows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mmsi.chunking.chunk import Transcription, end_of
from mmsi.records import Clip, Utterance, Word

_LONGEST_PAUSE = 1.5  # Seconds of silence after which the same voice starts a new turn.
_LONGEST_UNNAMED_PAUSE = 0.5  # Unnamed words may be several people's, so they are joined less readily.


def utterances_of(transcriptions: Iterable[Transcription], clip: Clip) -> tuple[Utterance, ...]:
    """The turns of a clip, in time order. A word belongs to the clip if its midpoint does."""
    own = sorted(
        (p for p in transcriptions if p.sample_id in (None, clip.sample_id)),
        key=lambda transcription: transcription.start,
    )
    segments = [_within(segment, clip) for transcription in own for segment in transcription.segments]
    if any(transcription.sample_id is not None for transcription in own):
        turns = segments  # The paper's rule: Whisper's segments are the turns.
    else:
        turns = _split_by_voice([word for segment in segments for word in segment])
    return tuple(turn_of(words) for words in turns if words)


def joined(turns: Iterable[Utterance]) -> list[Utterance]:
    """Turns in time order. Those that the end of a window cut in two are joined again."""
    whole: list[Utterance] = []
    for turn in turns:
        if whole and whole[-1].language == turn.language and _continues(whole[-1].words[-1], turn.words[0]):
            turn = replace(turn_of(whole.pop().words + turn.words), language=turn.language)
        whole.append(turn)
    return whole


def _within(words: Sequence[Word], clip: Clip) -> list[Word]:
    start, end = clip.start, end_of(clip)
    return [
        replace(word, start=max(word.start, start), end=min(word.end, end))
        for word in words
        if start <= (word.start + word.end) / 2 < end
    ]


def _split_by_voice(words: Sequence[Word]) -> list[list[Word]]:
    turns: list[list[Word]] = []
    for word in words:
        if turns and _continues(turns[-1][-1], word):
            turns[-1].append(word)
        else:
            turns.append([word])
    return turns


def _continues(earlier: Word, word: Word) -> bool:
    longest = _LONGEST_UNNAMED_PAUSE if word.speaker is None else _LONGEST_PAUSE
    return earlier.speaker == word.speaker and word.start - earlier.end <= longest


def turn_of(words: Sequence[Word]) -> Utterance:
    return Utterance(
        speaker=words[0].speaker,
        start=words[0].start,
        end=max(word.end for word in words),
        text="".join(word.text for word in words).strip(),
        score=min(1.0, sum(word.score for word in words) / len(words)),
        words=tuple(words),
    )
