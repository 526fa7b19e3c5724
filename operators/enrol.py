"""Turns a scene's observations into participants, and cuts their reference files from the recordings."""

from collections.abc import Sequence

import numpy as np

from mmsi.chunking.chunk import FaceObservation, Observations
from mmsi.enrolment import reference_files
from mmsi.enrolment.faces import group_faces
from mmsi.enrolment.ties import tie
from mmsi.enrolment.voices import group_voices
from mmsi.media import FrameRequest
from mmsi.records import Participant
from mmsi.run import enrolled
from mmsi.settings import DecodeSettings, Settings
from operators.decode.recording import open_recording
from operators.runtime import Runtime

_CROP_FROM_SIZE = 1920
_JUST_AFTER = 1e-3  # A request is for the last frame before a time.


class Enrol:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        self.details: dict[str, str] = {}

    def __call__(self, scenes: Sequence[Observations]) -> list[tuple[Participant, ...]]:
        return [self._enrol(scene) for scene in scenes]

    def _enrol(self, scene: Observations) -> tuple[Participant, ...]:
        """Faces come first, left to right, then the voices that could not be tied to one."""
        # Chunks finish in any order, and the grouping must not depend on it.
        heard = sorted(scene.voices, key=lambda voice: (voice.video, voice.start))
        seen = sorted(scene.faces, key=lambda face: (face.video, face.start, face.box))
        voices, faces = group_voices(heard, self._settings), group_faces(seen, self._settings)
        face_of_voice = tie([voice.observations for voice in voices], [face.observations for face in faces])
        voice_of_face = {face: voices[voice] for voice, face in face_of_voice.items()}
        untied = [voice for index, voice in enumerate(voices) if index not in face_of_voice]
        people = [(voice_of_face.get(index), face) for index, face in enumerate(faces)]
        participants, decode = [], self._settings.decode
        for number, (voice, face) in enumerate([*people, *((voice, None) for voice in untied)]):
            name = f"Player{number}"
            sound = (enrolled.write_file(scene.folder, name, ".wav", _wav(voice.best, decode)),) if voice else ()
            image = (enrolled.write_file(scene.folder, name, ".png", _crop(face.best, decode)),) if face else ()
            participants.append(Participant(name, sound, image))
        return tuple(participants)


def _wav(spans: Sequence[tuple[str, float, float]], settings: DecodeSettings) -> bytes:
    pieces = []
    for video, start, end in spans:
        with open_recording(video, settings) as recording:
            if sound := recording.sound(start, end):
                pieces.append(sound.waveform())
    return reference_files.wav(np.concatenate(pieces))


def _crop(face: FaceObservation, settings: DecodeSettings) -> bytes:
    request = FrameRequest(face.time + _JUST_AFTER, _CROP_FROM_SIZE)
    with open_recording(face.video, settings) as recording:
        image = recording.frames([request])[request].image()
    left, top, right, bottom = (round(edge * side) for edge, side in zip(face.box, image.size * 2, strict=True))
    return reference_files.png(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))))
