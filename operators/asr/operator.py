"""The ASR stage: the words of every window that a chunk's clips touch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

from mmsi.chunking.chunk import Chunk, Transcription
from mmsi.chunking.windows import Window, windows_of
from mmsi.grouping import groups
from mmsi.media import SAMPLE_RATE, Waveform, sample_count
from mmsi.records import Word
from mmsi.settings import Settings
from mmsi.settings.asr import AsrSettings
from operators.asr.checkpoint import SETTING, fetch_whisper
from operators.asr.cleaning import Segments, cleaned, skipped
from operators.asr.transcript import Recogniser, Transcript
from operators.asr.voice_activity import Span, VoiceActivity, at_full_level
from operators.runtime import Runtime, loading

_PADDING = 0.4  # Seconds included on either side of a window's speech, for soft onsets and endings.
_ROUNDS = 3  # The whole window, then twice whatever Whisper skipped.
_MAX_GAPS = 2  # In each round. Whisper takes as long for a second of sound as for a window.
_MIN_SECONDS_FOR_LANGUAGE = 3.0  # Seconds.


@dataclass(slots=True, eq=False)
class _WindowState:
    """One window while it is being transcribed. Times are seconds from its start."""

    window: Window
    waveform: Waveform
    speech: list[Span]
    segments: Segments = ()
    languages: Counter[str] = field(default_factory=Counter)
    tried: list[Span] = field(default_factory=list)

    def untranscribed(self) -> list[Span]:
        if not self.speech:
            return []
        if not self.tried:
            length = len(self.waveform) / SAMPLE_RATE
            return [(max(0.0, self.speech[0][0] - _PADDING), min(length, self.speech[-1][1] + _PADDING))]
        gaps = [span for span in skipped(self.segments, self.speech) if span not in self.tried]
        return sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MAX_GAPS]

    def sound(self, span: Span) -> Waveform:
        return at_full_level(self.waveform[sample_count(span[0]) : sample_count(span[1])])

    def add(self, span: Span, transcript: Transcript) -> None:
        self.tried.append(span)
        if (
            self.segments
            and transcript.language not in self.languages
            and span[1] - span[0] < _MIN_SECONDS_FOR_LANGUAGE
        ):
            return  # More likely a misdetection on a short sound than a change of language.
        found = cleaned(_shifted(transcript.segments, *span), self.speech)
        self.languages[transcript.language] += sum(map(len, found))
        self.segments = _merged(self.segments, found, span[0])

    def transcription(self) -> Transcription:
        start, end = self.window.start, self.window.end
        language = self.languages.most_common(1)[0][0] if self.segments else None
        return Transcription(start, end, _shifted(self.segments, start, end), language, self.window.sample_id)


class Transcribe:
    def __init__(self, settings: Settings, runtime: Runtime, recogniser: Recogniser | None = None) -> None:
        self._settings = settings
        self._batch_size = runtime.batch_size
        self._recogniser = recogniser or load_recogniser(settings.asr, runtime)
        self._find_speech = VoiceActivity(settings.asr.voice_threshold)
        self.details = dict(self._recogniser.details)

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        by_chunk = [self._windows(chunk) for chunk in chunks]
        # Without voice activity nothing tells skipped speech from a pause.
        for _ in range(_ROUNDS if self._settings.asr.voice_threshold else 1):
            wanted = [(each, span) for own in by_chunk for each in own for span in each.untranscribed()]
            for batch in groups(wanted, self._batch_size):
                transcripts = self._recogniser([each.sound(span) for each, span in batch])
                for (each, span), transcript in zip(batch, transcripts, strict=True):
                    each.add(span, transcript)
        return [
            replace(chunk, transcriptions=tuple(each.transcription() for each in own))
            for chunk, own in zip(chunks, by_chunk, strict=True)
        ]

    def _windows(self, chunk: Chunk) -> list[_WindowState]:
        # Enrolment needs no words: the speaker stage finds the speech by itself.
        if chunk.sound is None or chunk.enrolling:
            return []
        windows = []
        for window in windows_of(chunk.sound, chunk.clips, self._settings):
            waveform = chunk.sound.cut(window.start, window.end).waveform()
            windows.append(_WindowState(window, waveform, self._find_speech(waveform)))
        return windows


def load_recogniser(settings: AsrSettings, runtime: Runtime) -> Recogniser:
    with loading(settings.model, SETTING):
        backend = settings.backend
        if backend == "auto":
            backend = "openai-whisper" if fetch_whisper(settings.model, runtime)[1] == "openai" else "faster-whisper"
        return import_module(f"operators.asr.{backend.replace('-', '_')}_backend").load(settings, runtime)


def _shifted(segments: Segments, start: float, end: float) -> Segments:
    """Adds `start` to every time, rounds to the millisecond and clamps to `end`."""

    def moved(word: Word) -> Word:
        first, last = (min(max(round(start + time, 3), start), end) for time in (word.start, word.end))
        return replace(word, start=first, end=last)

    return tuple(tuple(map(moved, segment)) for segment in segments)


def _merged(known: Segments, found: Segments, time: float) -> Segments:
    """`found` put into the gap of `known` that starts at `time`, even if that lies inside a segment."""
    before = (tuple(word for word in segment if word.end <= time) for segment in known)
    after = (tuple(word for word in segment if word.end > time) for segment in known)
    return tuple(segment for segment in (*before, *found, *after) if segment)
