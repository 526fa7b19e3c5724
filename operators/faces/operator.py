"""The faces stage: who is in view, who speaks and whom they look at.

It reads the recording itself. It looks at a dozen frames a second, which are too many to pass between stages.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import expit

from mmsi.chunking.chunk import Chunk, end_of
from mmsi.enrolment.matching import Prints
from mmsi.faces import naming, words
from mmsi.faces.looks import INTERVAL, looks_of
from mmsi.faces.speaking import Evidence, log_odds
from mmsi.faces.tracks import CELL_SECONDS, STEP, Floats, Track, box_of, joined
from mmsi.records import Box, Face, Word
from mmsi.settings import Settings
from mmsi.settings.faces import SYNCHRONY
from mmsi.stages.builtin import FACES, LOOKS
from operators.asr.voice_activity import VoiceActivity
from operators.decode.recording import Recording, open_recording
from operators.decode.references import load_image
from operators.faces.dlib_resnet import DlibResNet
from operators.faces.listening import Heard
from operators.faces.mediapipe_models import MediaPipe
from operators.faces.references import embedding_in
from operators.faces.tracking import Tracker
from operators.runtime import Runtime

Cells = Mapping[int, Sequence[Track]]

_STEPS = round(CELL_SECONDS / STEP)
_AROUND_SPEECH = 0.5  # Seconds in which the lips are still read, to see them start and stop.
_STEPS_IN_SILENCE = 5
_JUST_AFTER = 1e-3
_UNSEEN_MOUTH = -1.0  # Log odds, while somebody speaks.
_KEPT_REFERENCES = 1024


class FollowFaces:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = own = settings.faces
        self._decode = settings.decode
        self._names_words = settings.attribution != "paper"
        models, recogniser = MediaPipe(own, runtime), DlibResNet(own, runtime)
        self._track = Tracker(models, recogniser, own.same_person)
        self._find_speech = VoiceActivity(settings.asr.voice_threshold)
        self._embedding_in = lru_cache(_KEPT_REFERENCES)(
            lambda file: embedding_in(load_image(file), models, recogniser)
        )
        self._active_speaker = None
        if own.active_speaker != SYNCHRONY:
            from operators.faces.lr_asd import LrAsd

            self._active_speaker = LrAsd(own, runtime)
        backend = "mediapipe+dlib+" + ("lr-asd" if self._active_speaker else SYNCHRONY)
        self.details = {"backend": backend, "device": recogniser.device.type}

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        return [self._followed(chunk, chunk.video) if chunk.video and self._takes(chunk) else chunk for chunk in chunks]

    def _takes(self, chunk: Chunk) -> bool:
        if self._settings.enabled is True:
            return chunk.enrolling or bool(chunk.participants)
        return (chunk.enrolling and not chunk.participants) or any(who.enrolled for who in chunk.participants)

    def _followed(self, chunk: Chunk, video: str) -> Chunk:
        references = self._references(chunk)
        voiced = {who.name: references[who.name] for who in chunk.participants if who.voices and who.name in references}
        windows = chunk.transcriptions if self._names_words and len(voiced) > 1 else ()
        phrases = [phrase for window in windows for phrase in words.doubtful_phrases(window)]
        clips = () if chunk.transcribing else chunk.clips
        cells = self.tracks(video, [*((clip.start, end_of(clip)) for clip in clips), *map(_around, phrases)])
        if chunk.enrolling:
            found = tuple(track for clip in clips for track in self._between(cells, clip.start, end_of(clip)))
            known = {name: Prints(tuple(own.mean(axis=0).tolist())) for name, own in references.items()}
            return replace(chunk.knowing(known), tracks=found)
        moved = {old: new for phrase in phrases for old, new in self._by_lips(phrase, video, cells, voiced).items()}
        chunk = replace(chunk, transcriptions=tuple(words.with_words(each, moved) for each in chunk.transcriptions))
        faces, looks, people = {}, {}, dict(chunk.people)
        for clip in clips:
            tracks, key = self._between(cells, clip.start, end_of(clip)), clip.sample_id
            names = naming.name_tracks(tracks, references, self._settings.same_person)
            if key in people:
                last = _in_last_frame(tracks, end_of(clip))
                people[key], names = naming.join_with_bodies(
                    people[key], last, names, references, self._settings.same_person
                )
            faces[key], looks[key] = _faces(tracks, names), looks_of(tracks, names, clip.start, end_of(clip))
        return replace(chunk, people=people).with_cue(FACES.name, faces).with_cue(LOOKS.name, looks)

    def tracks(self, video: str, spans: Sequence[tuple[float, float]]) -> Cells:
        """Those of each cell that the spans touch, as far as they reach into it."""
        ends: dict[int, float] = defaultdict(float)
        for start, end in spans:
            for cell in _cells(start, end):
                ends[cell] = max(ends[cell], end)
        with open_recording(video, self._decode) as recording:
            return {
                cell: self._cell(recording, video, cell, ends[cell]) for cell in sorted(ends) if recording.has_picture
            }

    def _cell(self, recording: Recording, video: str, cell: int, end: float) -> list[Track]:
        start = cell * CELL_SECONDS
        # Only the clips' own sound must be intact, and decoding has checked that.
        heard = Heard(recording.sound(start - 1, start + CELL_SECONDS + 1, needed=(0, 0)), self._find_speech)
        steps = np.arange(cell * _STEPS - (cell > 0), (cell + 1) * _STEPS)
        times = steps * STEP + _JUST_AFTER
        wanted = heard.speech_near(times, _AROUND_SPEECH) | (steps % _STEPS_IN_SILENCE == 0) | (times < start)
        pictures = recording.pictures(times[wanted & (times < end + STEP)], self._settings.frame_size)
        tracks = list(map(heard.added_to, self._track(video, start - STEP / 2, pictures)))
        return self._active_speaker(tracks, recording, heard.sound) if self._active_speaker else tracks

    def _between(self, cells: Cells, start: float, end: float) -> list[Track]:
        """Cut before they are joined, so that nothing from after `end` has a say."""
        cut = (
            [part for track in cells.get(cell, ()) if (part := track.between(start, end))]
            for cell in _cells(start, end)
        )
        return joined(cut, self._settings.same_person)

    def _references(self, chunk: Chunk) -> dict[str, Floats]:
        found = {who.name: [self._embedding_in(file) for file in who.images] for who in chunk.participants}
        shown = {name: [each for each in own if each is not None] for name, own in found.items()}
        return {name: np.array(own) for name, own in shown.items() if own}

    def _by_lips(
        self, phrase: words.Phrase, video: str, cells: Cells, references: Mapping[str, Floats]
    ) -> dict[Word, Word]:
        names = naming.name_tracks(self._between(cells, *_around(phrase)), references, self._settings.same_person)
        lips = {name: Evidence([track for track, own in names.items() if own == name]) for name in references}
        return words.renamed_by_lips(phrase, video, lips)


def _around(phrase: words.Phrase) -> tuple[float, float]:
    """From its cell's start, where tracking begins anyway."""
    return phrase[0].start // CELL_SECONDS * CELL_SECONDS, phrase[-1].end + _AROUND_SPEECH


def _cells(start: float, end: float) -> range:
    return range(int(start // CELL_SECONDS), math.ceil(end / CELL_SECONDS))


def _in_last_frame(tracks: Sequence[Track], end: float) -> dict[Track, Box]:
    """A face that was last seen before a cut is not."""
    shot = max((track.start for track in tracks if track.after_cut), default=0.0)
    return {track: box for track in tracks if track.end >= shot and (box := track.box_at(end))}


def _faces(tracks: Sequence[Track], names: naming.Names) -> tuple[Face, ...]:
    """Each track's first reading in every interval."""
    faces = []
    for track in tracks:
        speaking = expit(np.nan_to_num(log_odds(track), nan=_UNSEEN_MOUTH))
        for at in np.unique(track.times // INTERVAL, return_index=True)[1]:
            time, box = round(float(track.times[at]), 3), box_of(track.boxes[at])
            faces.append(Face(names.get(track), time, box, round(float(speaking[at]), 3)))
    return tuple(sorted(faces, key=lambda face: (face.time, face.box)))
