"""The people of a scene, from all that was heard and seen in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mmsi.attribution.boxes import centre
from mmsi.chunking.chunk import Observations
from mmsi.enrolment.face_identities import Crop, Identity, identities_of, without_faces
from mmsi.enrolment.faces import FaceGroup, group_faces
from mmsi.enrolment.lip_ties import embedding_of, tie_by_lips
from mmsi.enrolment.matching import Prints
from mmsi.enrolment.ties import tie
from mmsi.enrolment.voices import VoiceGroup, group_voices, scale_of, with_references
from mmsi.faces.speaking import Evidence
from mmsi.faces.tracks import are_still
from mmsi.settings import Settings

_LEAST_SHARE = 0.1  # Of the time of the face seen most: a silent one that is rarer is a passer-by's.
_LEAST_SECONDS, _ENOUGH_SECONDS = 1.0, 60.0


@dataclass(frozen=True, slots=True)
class Found:
    voice: VoiceGroup | None = None
    crops: Sequence[Crop] = ()
    face: Identity | None = None
    may_be: tuple[int, ...] = ()  # For a voice without a face: the people whose faces it may belong to.

    @property
    def prints(self) -> Prints:
        face = tuple(self.face.embedding.tolist()) if self.face else None
        if not self.voice:
            return Prints(face)
        pieces = self.voice.observations
        return Prints(face, tuple(embedding_of(pieces).tolist()), scale_of(pieces))


def people_of(scene: Observations, settings: Settings) -> list[Found]:
    """Those in view come first, left to right, then the voices that could not be tied to one."""
    # Chunks finish in any order, and the grouping must not depend on it.
    heard = sorted(scene.voices, key=lambda voice: (voice.video, voice.start))
    seen = sorted(scene.faces, key=lambda face: (face.video, face.start, face.box))
    tracks = sorted(scene.tracks, key=lambda track: (track.video, track.start, tuple(track.boxes[0])))
    voices, bodies = group_voices(heard, settings), group_faces(seen, settings)
    identities = identities_of(tracks, bodies, settings.faces.same_person)
    if identities := [each for each in identities if each.seconds >= _LEAST_SECONDS and not are_still(each.tracks)]:
        return _by_faces(voices, identities, bodies, settings.enrolment.people)
    body_of = tie([voice.observations for voice in voices], [body.observations for body in bodies])
    voice_of = {body: voices[voice] for voice, body in body_of.items()}
    in_view = [Found(voice_of.get(number), _crops(body)) for number, body in enumerate(bodies)]
    return in_view + [Found(voice) for number, voice in enumerate(voices) if number not in body_of]


def _by_faces(
    voices: Sequence[VoiceGroup], identities: Sequence[Identity], bodies: Sequence[FaceGroup], most: int | None
) -> list[Found]:
    lips = [Evidence(each.tracks) for each in identities]
    ties = tie_by_lips([list(voice.observations) for voice in voices], lips, regroup=most is None)
    voices = with_references(ties.voices)
    voice_of = {identities[face]: voices[voice] for voice, face in ties.face_of.items()}
    least = min(_ENOUGH_SECONDS, _LEAST_SHARE * max(each.seconds for each in identities))
    kept = [each for each in identities if each in voice_of or each.seconds >= least]
    kept = sorted(kept, key=lambda each: (each not in voice_of, -each.seconds))[:most]
    placed = [(each.place, Found(voice_of.get(each), each.crops(), each)) for each in kept]
    placed += [(centre(each.best.box)[0], Found(None, _crops(each))) for each in without_faces(bodies, identities)]
    in_view = [found for _, found in sorted(placed[:most], key=lambda each: each[0])]

    def off_screen(number: int) -> Found:
        faces = [identities[face] for face in ties.unsure.get(number, ())]
        return replace(Found(voices[number]), may_be=tuple(n for n, each in enumerate(in_view) if each.face in faces))

    return in_view + [off_screen(number) for number in range(len(voices)) if number not in ties.face_of]


def _crops(body: FaceGroup) -> list[Crop]:
    return [(body.best.video, body.best.time, body.best.box)]
