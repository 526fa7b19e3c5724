"""The units of work: a chunk for perception, a question for reasoning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.enrolment.matching import Prints
from mmsi.faces.tracks import Track
from mmsi.media import Frame, FrameRequest, Sound
from mmsi.records import Box, Clip, Cues, Participant, Person, StageWarning, Word


@dataclass(frozen=True, slots=True)
class Transcription:
    """The words of one window, in the recogniser's segments."""

    start: float
    end: float
    segments: tuple[tuple[Word, ...], ...]
    language: str | None = None
    sample_id: str | None = None  # Set when a sample is transcribed on its own, as in the paper.


@dataclass(frozen=True, slots=True, eq=False)
class VoiceObservation:
    """A piece of speech by one unknown person, for automatic enrolment."""

    video: str
    start: float
    end: float
    embedding: NDArray[np.float32]


@dataclass(frozen=True, slots=True, eq=False)
class FaceObservation:
    """A short track of one unknown person, for automatic enrolment. `time` and `box` locate its best crop."""

    video: str
    start: float
    end: float
    time: float
    box: Box
    quality: float
    embedding: NDArray[np.float32]
    mouth_motion: tuple[tuple[float, float], ...] = ()  # (time, amount)


@dataclass(frozen=True, slots=True)
class Observations:
    """All that enrolment found in one scene."""

    folder: str  # Where its reference files go.
    voices: tuple[VoiceObservation, ...]
    faces: tuple[FaceObservation, ...]
    tracks: tuple[Track, ...] = ()
    given: tuple[Participant, ...] = ()  # If the scene has references: then it only completes them.
    known: Mapping[str, Prints] = field(default_factory=dict)  # By name: those, or the people of earlier recordings.
    reserved: frozenset[str] = frozenset()  # Other names that a new person must not get.

    @classmethod
    def of(cls, folder: str, chunks: Sequence["Chunk"]) -> "Observations":
        voices, faces, tracks = (
            tuple(each for chunk in chunks for each in getattr(chunk, kind)) for kind in ("voices", "faces", "tracks")
        )
        given = chunks[0].participants if chunks else ()
        return cls(folder, voices, faces, tracks, given, {name: own for c in chunks for name, own in c.known.items()})


@dataclass(frozen=True, slots=True)
class Enrolment:
    participants: tuple[Participant, ...]
    prints: Mapping[str, Prints] = field(default_factory=dict)  # By name.
    warnings: tuple[StageWarning, ...] = ()


@dataclass(frozen=True, slots=True)
class Chunk:
    """A minute or two of one recording, and the clips that end in it. Each stage returns a fuller copy."""

    video: str | None
    scene: str
    participants: tuple[Participant, ...]
    clips: tuple[Clip, ...]
    enrolling: bool = False  # The first pass over a scene without references: collect observations, name nobody.
    transcribing: bool = False  # A part of a recording that is being labelled: only its words are kept.

    sound: Sound | None = None  # None: the recording has none, or no stage asked for it.
    frames: Mapping[FrameRequest, Frame] = field(default_factory=dict)  # Empty without a picture.
    transcriptions: tuple[Transcription, ...] = ()
    people: Mapping[str, tuple[Person, ...]] = field(default_factory=dict)  # By sample id.
    voices: tuple[VoiceObservation, ...] = ()
    faces: tuple[FaceObservation, ...] = ()
    tracks: tuple[Track, ...] = ()
    known: Mapping[str, Prints] = field(default_factory=dict)  # When enrolling: of the participants' references.
    outputs: Mapping[str, Mapping[str, Sequence[Any]]] = field(default_factory=dict)  # Of plug-ins: see `with_cue`.
    warnings: tuple[tuple[StageWarning, float, float], ...] = ()  # Each with the span that it is about.

    def with_warning(self, stage: str, message: str, start: float = 0.0, end: float = math.inf) -> "Chunk":
        """This chunk with a doubt, which reaches the clips that overlap the span."""
        return replace(self, warnings=(*self.warnings, (StageWarning(stage, message), start, end)))

    def warnings_of(self, clip: Clip) -> tuple[StageWarning, ...]:
        clip_end = math.inf if clip.end is None else clip.end
        return tuple(dict.fromkeys(each for each, start, end in self.warnings if start < clip_end and end > clip.start))

    def knowing(self, prints: Mapping[str, Prints]) -> "Chunk":
        added = {name: own.completed(self.known.get(name, Prints())) for name, own in prints.items()}
        return replace(self, known={**self.known, **added})

    def with_cue(self, name: str, records: Mapping[str, Sequence[Any]]) -> "Chunk":
        """This chunk with the records of one kind of cue, by sample id."""
        return replace(self, outputs={**self.outputs, name: records})

    def only(self, clip: Clip) -> "Chunk":
        """This chunk narrowed to one clip, to find the sample that causes a failure."""
        transcriptions = tuple(transcription for transcription in self.transcriptions if _covers(transcription, clip))
        return replace(self, clips=(clip,), transcriptions=transcriptions)


@dataclass(frozen=True, slots=True)
class Question:
    """All that a reasoner may see of one sample."""

    clip: Clip
    participants: tuple[Participant, ...]
    cues: Cues
    frames: tuple[Frame, ...] = ()
    sound: Sound | None = None


def end_of(clip: Clip) -> float:
    """A decoded clip's end."""
    if clip.end is None:
        raise ValueError(f"sample {clip.sample_id} has not been decoded, so its end is unknown")
    return clip.end


def _covers(transcription: Transcription, clip: Clip) -> bool:
    if transcription.sample_id is not None:
        return transcription.sample_id == clip.sample_id
    return transcription.end > clip.start and transcription.start < end_of(clip)
