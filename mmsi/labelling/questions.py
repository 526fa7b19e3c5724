"""The samples that a recording gives, found in its transcript."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mmsi.attribution.turns import turn_of
from mmsi.chunking.planning import CHUNK_SECONDS
from mmsi.corpus import MAX_CLIP_SECONDS
from mmsi.labelling.pronouns import Pronouns
from mmsi.labelling.recordings import Recording
from mmsi.reasoning.evidence.hindsight import LATER_TURNS
from mmsi.records import Clip, Event, Utterance, Word
from mmsi.settings.labelling import LabellingSettings
from mmsi.tasks import PCR, STI, TASKS

SPEECH = "speech_transcription"
"""The task whose labels are the transcript itself, so that no reasoner is asked."""

_TURNS_BEFORE = 4
_MAX_CLIP = 60.0  # Seconds. Earlier speech is not relevant context.
_MAX_TURN = 30.0  # A longer turn is cut after the pronoun's sentence.
_MAX_SENTENCE = 15.0  # For when Whisper writes no full stops.
_MIN_CLIP = 0.1
_SENTENCE_END = re.compile(r"[.!?…\u3002\uff01\uff1f]\W*$")


class Questions:
    def __init__(
        self, tasks: Sequence[str], queries: Sequence[str], settings: LabellingSettings, *, hindsight: bool = False
    ) -> None:
        self._tasks, self._queries, self._language = tasks, queries, settings.language
        self._turns_after = LATER_TURNS if hindsight else 0
        self._pronouns = Pronouns(settings)

    def __call__(self, recording: Recording, turns: Sequence[Utterance], *, has_participants: bool) -> Iterator[Clip]:
        """Without enrolled participants, tasks that ask who give no clips."""
        seen: Counter[str] = Counter()
        for task in self._tasks:
            if TASKS[task].has_participants:
                found = self._participant_clips(task, recording, turns) if has_participants else iter(())
            elif not recording.measure.has_picture:
                continue
            elif task == SPEECH:
                found = _transcription_clips(recording, turns)
            else:
                found = self._temporal_clips(task, recording, turns)
            for clip in found:
                seen[clip.sample_id] += 1
                repeat = seen[clip.sample_id]
                yield clip if repeat == 1 else replace(clip, sample_id=f"{clip.sample_id}-{repeat}")

    def _participant_clips(self, task: str, recording: Recording, turns: Sequence[Utterance]) -> Iterator[Clip]:
        wanted = self._pronouns.second_person if task == STI.name else self._pronouns.third_person
        for number, turn in enumerate(turns):
            if turn.language not in (None, self._language):
                continue
            pronouns = self._pronouns.find(turn.words, wanted)
            for index, pronoun in pronouns[-1:] if task == STI.name else pronouns:
                said = _context_turns(turns[max(0, number - _TURNS_BEFORE) : number], turn, index)
                start = min(said[0].start, max(0.0, said[-1].end - _MIN_CLIP))
                clip = _clip(recording, task, turn.words[index].start, start, max(said[-1].end, _MIN_CLIP), said)
                rest = [word for word in turn.words if word.end > said[-1].end]
                later = ([turn_of(rest)] if rest else []) + list(turns[number + 1 : number + 1 + self._turns_after])
                later = [each for each in later[: self._turns_after] if each.start < said[-1].end + _MAX_CLIP]
                yield replace(clip, pronoun=pronoun if task == PCR.name else None, later=tuple(later))

    def _temporal_clips(self, task: str, recording: Recording, turns: Sequence[Utterance]) -> Iterator[Clip]:
        """The whole recording, in as few equal clips as the limit on their length allows."""
        duration = recording.measure.duration
        count = math.ceil(duration / MAX_CLIP_SECONDS)
        for number in range(count):
            start, end = (round(duration * edge / count, 3) for edge in (number, number + 1))
            clip = _clip(recording, task, start, start, end, [turn for turn in turns if start <= turn.start < end])
            yield from (replace(clip, query=query) for query in (self._queries if TASKS[task].needs_query else [None]))


def speech_events(clip: Clip) -> tuple[Event, ...]:
    return tuple(Event(turn.start, turn.end, turn.text) for turn in clip.transcript or ())


def _transcription_clips(recording: Recording, turns: Sequence[Utterance]) -> Iterator[Clip]:
    """Clips of whole sentences, each about a chunk long."""
    sentences = [turn_of(words) for turn in turns for words in _sentences(turn.words) if words[-1].end > words[0].start]
    start, first = 0.0, 0
    while first < len(sentences):
        if sentences[first].end > start + CHUNK_SECONDS:
            start = sentences[first].start
        after = first + 1
        while after < len(sentences) and sentences[after].end <= start + CHUNK_SECONDS:
            after += 1
        limit = sentences[after].start if after < len(sentences) else recording.measure.duration
        end = max(sentences[after - 1].end, min(limit, start + CHUNK_SECONDS))
        yield _clip(recording, SPEECH, start, start, end, sentences[first:after])
        start, first = end, after


def _context_turns(before: Sequence[Utterance], turn: Utterance, index: int) -> list[Utterance]:
    """The turn that holds the word at `index`, after as much of the turns before it as a clip has room for."""
    if turn.end - turn.start > _MAX_TURN:
        kept: list[Word] = []
        for sentence in _sentences(turn.words):
            if len(kept) > index:
                break
            kept += sentence
        turn = turn_of(kept)
    start = turn.end - _MAX_CLIP
    recent = ([word for word in each.words if word.start >= start] for each in (*before, turn))
    return [turn_of(words) for words in recent if words]


def _sentences(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    first = 0
    for index, word in enumerate(words):
        if index == len(words) - 1 or _SENTENCE_END.search(word.text) or word.end - words[first].start > _MAX_SENTENCE:
            yield words[first : index + 1]
            first = index + 1


def _clip(recording: Recording, task: str, time: float, start: float, end: float, said: Sequence[Utterance]) -> Clip:
    # Named by time, not by count, so that ids stay the same when a later run finds more questions.
    sample_id = f"{recording.name}@{time:.2f}-{task}"
    video = recording.video if recording.measure.has_sound or recording.measure.has_picture else None
    return Clip(sample_id, recording.scene, task, video, start, end, transcript=tuple(said))
