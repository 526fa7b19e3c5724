"""The speaker stage: a name for every word, or in an enrolment pass, an observation for every piece of speech."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmsi.attribution.speech import LAG, name_segment, name_words, snippets, speech_seconds
from mmsi.attribution.voice_prints import Floats, VoicePrints
from mmsi.chunking.chunk import Chunk, Transcription, end_of
from mmsi.chunking.windows import windows_of
from mmsi.enrolment.matching import Prints
from mmsi.enrolment.voices import VoicePiece, pieces_of
from mmsi.media import Sound
from mmsi.records import Participant, Word
from mmsi.settings import Settings
from operators.asr.voice_activity import Span, VoiceActivity, at_full_level
from operators.runtime import Runtime
from operators.speaker.cepstra import timbres_of
from operators.speaker.encoder import VoiceEncoder, load_encoder
from operators.speaker.references import ReferenceVoices, Speakers
from operators.speaker.spectra import is_narrow, narrowed

_Request = tuple[Sound, list[Span]]


class NameSpeakers:
    def __init__(self, settings: Settings, runtime: Runtime, encoder: VoiceEncoder | None = None) -> None:
        self._settings = settings
        self._by_segment = settings.attribution == "paper"
        self._encoder = encoder or load_encoder(settings.speaker, runtime)
        self._references = ReferenceVoices(self._encoder, as_recorded=self._by_segment)
        self._find_speech = VoiceActivity(settings.asr.voice_threshold)
        self._scale = self._encoder.scale
        if settings.speaker.threshold is not None:
            self._scale = replace(self._scale, stranger=settings.speaker.threshold)
        self.details = {**self._encoder.details, "threshold": None if self._by_segment else self._scale.stranger}

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        named = iter(self._named([chunk for chunk in chunks if not chunk.enrolling]))
        observed = iter(self._observed([chunk for chunk in chunks if chunk.enrolling]))
        return [next(observed if chunk.enrolling else named) for chunk in chunks]

    def _named(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        # A window is judged by its own sound and the references, and by nothing else in its chunk or batch.
        spoken = [
            (
                transcription,
                *self._with_matched_bandwidth(chunk.sound.cut(transcription.start, transcription.end), voiced),
            )
            for chunk in chunks
            if chunk.sound is not None and (voiced := _with_voices(chunk))
            for transcription in chunk.transcriptions
            if transcription.segments
        ]
        references = self._references([speakers for _, _, speakers in spoken])
        embeddings = self._embedded([(sound, self._spans(transcription)) for transcription, sound, _ in spoken])
        done = iter(
            self._name(sound, transcription, heard, prints, [who.name for who in speakers.participants])
            for (transcription, sound, speakers), heard, prints in zip(spoken, embeddings, references, strict=True)
        )
        return [
            replace(chunk, transcriptions=tuple(next(done) if one.segments else one for one in chunk.transcriptions))
            if chunk.sound is not None and _with_voices(chunk)
            else chunk
            for chunk in chunks
        ]

    def _with_matched_bandwidth(self, sound: Sound, voiced: tuple[Participant, ...]) -> tuple[Sound, Speakers]:
        if self._by_segment or not self._scale.timbre:
            return sound, Speakers(voiced)
        waveform = sound.waveform()
        if is_narrow(waveform) or any(self._references.is_narrow(file) for who in voiced for file in who.voices):
            return Sound.from_waveform(at_full_level(narrowed(waveform)), sound.start), Speakers(voiced, narrow=True)
        return sound, Speakers(voiced)

    def _spans(self, transcription: Transcription) -> list[Span]:
        if self._by_segment:
            return [(segment[0].start, segment[-1].end) for segment in transcription.segments]
        return snippets(_words(transcription))

    def _name(
        self,
        sound: Sound,
        transcription: Transcription,
        embeddings: Floats,
        references: VoicePrints,
        names: Sequence[str],
    ) -> Transcription:
        if self._by_segment:
            rows = zip(transcription.segments, embeddings @ references.embeddings.T, strict=True)
            return replace(transcription, segments=tuple(name_segment(segment, row, names) for segment, row in rows))
        words = _words(transcription)
        spans = [(word.start + LAG - sound.start, word.end + LAG - sound.start) for word in words]
        heard = VoicePrints(embeddings, speech_seconds(words), timbres_of(sound.waveform(), spans))
        named = iter(name_words(words, heard, references, names, self._scale))
        return replace(
            transcription, segments=tuple(tuple(next(named) for _ in segment) for segment in transcription.segments)
        )

    def _observed(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        nothing = Sound(0.0, np.zeros(0, np.int16))
        requests = [(chunk.sound or nothing, self._pieces(chunk)) for chunk in chunks]
        return [
            replace(
                chunk.knowing(self._known(chunk)),
                voices=tuple(
                    VoicePiece(chunk.video or "", start, end, embedding.astype(np.float32), self._scale)
                    for (start, end), embedding in zip(spans, embeddings, strict=True)
                ),
            )
            for chunk, (_, spans), embeddings in zip(chunks, requests, self._embedded(requests), strict=True)
        ]

    def _known(self, chunk: Chunk) -> dict[str, Prints]:
        if not (voiced := _with_voices(chunk)):
            return {}
        embeddings = self._references([Speakers(voiced)])[0].embeddings.tolist()
        return {who.name: Prints(None, tuple(own), self._scale) for who, own in zip(voiced, embeddings, strict=True)}

    def _pieces(self, chunk: Chunk) -> list[Span]:
        if chunk.sound is None:
            return []
        speech = [
            (window.start + start, window.start + end)
            for window in windows_of(chunk.sound, chunk.clips, self._settings)
            for start, end in self._find_speech(chunk.sound.cut(window.start, window.end).waveform())
        ]
        return [
            (start, end)
            for start, end in pieces_of(speech)
            if any(clip.start <= (start + end) / 2 < end_of(clip) for clip in chunk.clips)
        ]

    def _embedded(self, requests: Sequence[_Request]) -> list[Floats]:
        """The embeddings of each request's spans, from one call of the model. The words of a short phrase share one."""
        rows: dict[tuple[int, Span], int] = {}
        for owner, (_, spans) in enumerate(requests):
            for span in spans:
                rows.setdefault((owner, span), len(rows))
        embeddings = self._encoder([requests[owner][0].cut(*span).waveform() for owner, span in rows])
        return [embeddings[[rows[owner, span] for span in spans]] for owner, (_, spans) in enumerate(requests)]


def _with_voices(chunk: Chunk) -> tuple[Participant, ...]:
    return tuple(participant for participant in chunk.participants if participant.voices)


def _words(transcription: Transcription) -> list[Word]:
    return [word for segment in transcription.segments for word in segment]
