"""One window, heard until its words account for its speech. Times are seconds from the window's start."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np

from mmsi.chunking.chunk import Transcription
from mmsi.chunking.windows import Window
from mmsi.media import SAMPLE_RATE, Sound, Waveform, sample_count
from mmsi.records import Word
from operators.asr import cleaning, languages
from operators.asr.cleaning import Segments
from operators.asr.transcript import Request, Transcript
from operators.asr.voice_activity import Span, at_full_level

Steps = Generator[list[Request], list[Transcript], None]
"""Yields what to transcribe next and is sent the transcripts, so that many windows can share a batch."""

_PADDING = 0.4  # Seconds included on either side of speech, for soft onsets and endings.
_MAX_GAPS = 2  # In each round. Whisper takes as long for a second of sound as for a window.
_SKIPPED_SPEECH = (0.8, 0.8, 1.5, 1.5)  # Seconds of speech without a word that are heard again, in each round.
_UNHEARD_SPEECH = 1.5  # Seconds. Less is often a laugh or a breath.
_WORD_EDGE = 0.25  # Seconds beside a word that may still hold its sound.
_FAINT = 0.1  # Of the window's peak. Voice activity misses speech far below the loudest.
_SHORTEST_FAINT_SPEECH = 0.5
_SECONDS_FOR_LANGUAGE, _SURE_OF_LANGUAGE = 3.0, 0.8
_SURE_OF_FAINT_WORDS = 0.5


@dataclass(frozen=True, slots=True)
class _Phrase:
    language: str
    words: tuple[Word, ...]


class Hearing:
    def __init__(self, window: Window, sound: Sound, find_speech: Callable[[Waveform], list[Span]]) -> None:
        self._window, self._find_speech = window, find_speech
        self._mix, *self._channels = (each.cut(window.start, window.end) for each in (sound, *sound.channels))
        self._waveform = self._mix.waveform()
        self._length = len(self._waveform) / SAMPLE_RATE
        self._speech = find_speech(self._waveform)
        self._phrases: list[_Phrase] = []
        self.from_channels: list[Sound] = []  # Where words came from, if not from the mix.

    def once(self) -> Steps:
        """Without voice activity, nothing tells skipped speech from a pause."""
        if self._speech:
            [transcript] = yield [self._request((0, self._length))]
            segments = cleaning.cleaned(_shifted(transcript.segments, 0, self._length), self._speech)
            self._phrases = [_Phrase(transcript.language, words) for words in segments]

    def steps(self) -> Steps:
        if self._speech:
            yield from self._whole()
            yield from self._skipped()
        for source in (self._mix, *self._channels):
            yield from self._faint(source)

    def unheard(self) -> list[Span]:
        """The speech that is left without words, in the recording's times."""
        gaps = cleaning.skipped(self._segments, self._speech, _UNHEARD_SPEECH)
        return [(self._window.start + start, self._window.start + end) for start, end in gaps]

    def transcriptions(self) -> Iterator[Transcription]:
        """One for each stretch in one language. Together they cover the window."""
        window = self._window
        runs = [
            (language, _shifted(tuple(phrase.words for phrase in phrases), window.start, window.end, scored=False))
            for language, phrases in groupby(self._phrases, lambda phrase: phrase.language)
        ]
        changes = [(before[-1][-1].end + after[0][0].start) / 2 for (_, before), (_, after) in pairwise(runs)]
        spans = pairwise([window.start, *changes, window.end])
        for (language, segments), span in zip(runs or [("", ())], spans, strict=True):
            yield Transcription(*span, segments, language or None, window.sample_id)

    @property
    def _segments(self) -> Segments:
        return tuple(phrase.words for phrase in self._phrases)

    def _whole(self) -> Steps:
        spans = [self._padded((self._speech[0][0], self._speech[-1][1]))]
        [first] = transcripts = yield [self._request(spans[0])]
        if languages.may_be_mixed(first):
            stretches = yield from languages.stretches(self._speech, self._padded, self._request)
            if any(language != first.language for _, language in stretches):
                spans = [self._padded(span) for span, _ in stretches]
                transcripts = yield [self._request(self._padded(span), language) for span, language in stretches]
        for span, transcript in zip(spans, transcripts, strict=True):
            self._add(transcript.language, self._believed(transcript, span, again=False))

    def _skipped(self) -> Steps:
        tried: list[Span] = []
        for seconds in _SKIPPED_SPEECH:
            gaps = [gap for gap in cleaning.skipped(self._segments, self._speech, seconds) if gap not in tried]
            if not (gaps := sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MAX_GAPS]):
                return
            tried += gaps
            for gap, transcript in zip(gaps, (yield list(map(self._request, gaps))), strict=True):
                if self._is_plausible(transcript, gap):
                    self._add(transcript.language, self._believed(transcript, gap, again=True))

    def _faint(self, source: Sound) -> Steps:
        """Between the words, a source is judged at its own level."""
        waveform, is_mix = source.waveform(), source is self._mix
        loudest = _FAINT * np.abs(waveform).max(initial=0) if is_mix else np.inf
        found = []
        for start, end in cleaning.between(self._segments, self._length, _WORD_EDGE):
            own = waveform[sample_count(start) : sample_count(end)]
            if end - start >= 2 * _SHORTEST_FAINT_SPEECH and np.abs(own).max(initial=0) < loudest:
                speech = [(start + first, start + last) for first, last in self._find_speech(own)]
                is_new = not is_mix or cleaning.seconds(speech) > 2 * cleaning.seconds(self._speech, start, end)
                if is_new and cleaning.seconds(speech) >= _SHORTEST_FAINT_SPEECH:
                    found.append((max(start, speech[0][0] - _PADDING), min(end, speech[-1][1] + _PADDING)))
                    self._speech = cleaning.united(self._speech, speech)
        transcripts = (yield [self._request(span, None, waveform) for span in found]) if found else []
        for span, transcript in zip(found, transcripts, strict=True):
            segments = self._believed(transcript, span, again=True)
            scores = [word.score for segment in segments for word in segment]
            if scores and fmean(scores) >= _SURE_OF_FAINT_WORDS and self._is_plausible(transcript, span):
                self._add(transcript.language, segments)
                if not is_mix:
                    self.from_channels.append(source.cut(*(source.start + time for time in span)))

    def _padded(self, span: Span) -> Span:
        """At most to the middle of the pause on either side."""
        limits = [0.0, *((before[1] + after[0]) / 2 for before, after in pairwise(self._speech)), self._length]
        start = max([span[0] - _PADDING, *(limit for limit in limits if limit <= span[0])])
        return start, min([span[1] + _PADDING, *(limit for limit in limits if limit >= span[1])])

    def _request(self, span: Span, language: str | None = None, source: Waveform | None = None) -> Request:
        waveform = self._waveform if source is None else source
        return Request(at_full_level(waveform[sample_count(span[0]) : sample_count(span[1])]), language)

    def _is_plausible(self, transcript: Transcript, span: Span) -> bool:
        """On a short sound, a new language is more likely a misdetection."""
        return (
            not self._phrases
            or any(phrase.language == transcript.language for phrase in self._phrases)
            or span[1] - span[0] >= _SECONDS_FOR_LANGUAGE
            or transcript.language_probability >= _SURE_OF_LANGUAGE
        )

    def _believed(self, transcript: Transcript, span: Span, *, again: bool) -> Segments:
        if cleaning.is_invented(transcript):
            return ()
        segments = cleaning.trusted(_shifted(transcript.segments, *span), self._speech, again=again)
        return cleaning.cleaned(segments, self._speech)

    def _add(self, language: str, found: Segments) -> None:
        """Into its gap, even if that lies inside a phrase."""
        if not found:
            return
        time = found[0][0].start
        before = (replace(each, words=tuple(w for w in each.words if w.end <= time)) for each in self._phrases)
        after = (replace(each, words=tuple(w for w in each.words if w.end > time)) for each in self._phrases)
        new = (_Phrase(language, words) for words in found)
        self._phrases = [phrase for phrase in (*before, *new, *after) if phrase.words]


def _shifted(segments: Segments, start: float, end: float, *, scored: bool = True) -> Segments:
    """Adds `start` to every time, rounds to the millisecond and clamps to `end`. Outside, a score is a speaker's."""

    def moved(word: Word) -> Word:
        first, last = (min(max(round(start + time, 3), start), end) for time in (word.start, word.end))
        return replace(word, start=first, end=last, score=word.score * scored)

    return tuple(tuple(map(moved, segment)) for segment in segments)
