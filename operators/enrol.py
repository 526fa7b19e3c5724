"""Turns a scene's observations into participants, and cuts their reference files from the recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mmsi.chunking.chunk import Enrolment, Observations
from mmsi.enrolment import reference_files
from mmsi.enrolment.face_identities import Crop
from mmsi.enrolment.matching import Prints, match
from mmsi.enrolment.people import Found, people_of
from mmsi.media import FrameRequest
from mmsi.records import Participant, StageWarning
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

    def __call__(self, scenes: Sequence[Observations]) -> list[Enrolment]:
        return [self._complete(scene) if scene.given else self._enrol(scene) for scene in scenes]

    def _enrol(self, scene: Observations) -> Enrolment:
        people = people_of(scene, self._settings)
        prints = [each.prints for each in people]
        known = match(prints, list(scene.known.values()), self._settings.faces.same_person)
        taken = {*scene.known, *scene.reserved}
        free = (name for number in range(len(people) + len(taken)) if (name := f"Player{number}") not in taken)
        names = [list(scene.known)[known[number]] if number in known else next(free) for number in range(len(people))]
        participants = (
            self._with_files(scene, Participant(name), each) for name, each in zip(names, people, strict=True)
        )
        warnings = (
            f"{name}'s voice may belong to the face of {' or '.join(names[n] for n in each.may_be)}, but the lips gave "
            "too little evidence, so they are separate participants. If you know, join them in references.jsonl."
            for name, each in zip(names, people, strict=True)
            if each.may_be
        )
        return Enrolment(tuple(participants), dict(zip(names, prints, strict=True)), _as_warnings(warnings))

    def _complete(self, scene: Observations) -> Enrolment:
        """Those of the given participants who lack a voice or a picture gain it, if the scene ties it to the other."""
        people, given = people_of(scene, self._settings), list(scene.given)
        known = [scene.known.get(who.name, Prints()) for who in given]
        for found, own in match([each.prints for each in people], known, self._settings.faces.same_person).items():
            given[own] = self._with_files(scene, given[own], people[found])
        warnings = (
            f"{who.name} has no reference {'image' if who.voices else 'voice'}, and none could be tied to the other."
            for who in given
            if bool(who.voices) != bool(who.images)
        )
        return Enrolment(tuple(given), {}, _as_warnings(warnings))

    def _with_files(self, scene: Observations, who: Participant, found: Found) -> Participant:
        decode = self._settings.decode
        if found.voice and not who.voices:
            who = replace(
                who, voices=(enrolled.write_file(scene.folder, who.name, ".wav", _wav(found.voice.best, decode)),)
            )
        if not who.images:
            files = (enrolled.write_file(scene.folder, who.name, ".png", _png(crop, decode)) for crop in found.crops)
            who = replace(who, images=tuple(dict.fromkeys(files)))
        return who


def _as_warnings(messages: Iterable[str]) -> tuple[StageWarning, ...]:
    return tuple(StageWarning("enrolment", message) for message in messages)


def _wav(spans: Sequence[tuple[str, float, float]], settings: DecodeSettings) -> bytes:
    pieces = []
    for video, start, end in spans:
        with open_recording(video, settings) as recording:
            if sound := recording.sound(start, end):
                pieces.append(sound.waveform())
    return reference_files.wav(np.concatenate(pieces))


def _png(crop: Crop, settings: DecodeSettings) -> bytes:
    video, time, box = crop
    request = FrameRequest(time + _JUST_AFTER, _CROP_FROM_SIZE)
    with open_recording(video, settings) as recording:
        image = recording.frames([request])[request].image()
    left, top, right, bottom = (round(edge * side) for edge, side in zip(box, image.size * 2, strict=True))
    return reference_files.png(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))))
