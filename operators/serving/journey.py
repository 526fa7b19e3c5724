"""One upload's way through the stages, which is a sample's way through the batch job."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mmsi import needs, planning
from mmsi.cutting import questions_of
from mmsi.records import Clip, Failure, Participant, Result
from mmsi.settings import Settings
from mmsi.stretch import Sightings, Stretch
from operators.parcel import Parcel
from operators.serving.errand import Errand

Send = Callable[[Errand], Awaitable[Errand]]
"""Takes an errand to one stage, and brings back what became of it."""

_NOBODY = "no voice and no person was found in the clip, so nobody could be enrolled. Send references."


@dataclass(frozen=True, slots=True)
class Upload:
    clip: Clip  # Its sample id and scene are this request's alone.
    participants: tuple[Participant, ...]  # Empty: enrol them from the clip.
    files: Mapping[str, bytes]  # By the names that the clip and the participants give them.


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


class Journey:
    def __init__(self, settings: Settings, stages: Mapping[str, Send]) -> None:
        self._settings = settings
        self._stages = stages

    async def __call__(self, upload: Upload) -> tuple[Result, tuple[Participant, ...]]:
        """The result, and the participants that it chose among. Raises `Failed`."""
        clip = upload.clip
        whole = Stretch(clip.video, clip.scene, upload.participants, (clip,))
        stretches = await self._through(["decode"], [whole], upload)
        if not upload.participants:
            upload = await self._enrolled(upload)
        stretches = [replace(stretch, participants=upload.participants) for stretch in stretches]
        stretches = await self._through(needs.perception_stages([clip.task], self._settings), stretches, upload)
        questions = [question for stretch in stretches for question in questions_of(stretch, self._settings)]
        [result] = (await self._visit("reasoning", questions, upload)).parcel.results
        return result, upload.participants

    async def _enrolled(self, upload: Upload) -> Upload:
        clip = upload.clip
        # Enrolment needs no words.
        stages = [stage for stage in needs.perception_stages([clip.task], self._settings) if stage != "asr"]
        sighted = await self._through(["decode", *stages], planning.enrolment_stretches(clip.scene, [clip]), upload)
        voices = tuple(voice for stretch in sighted for voice in stretch.voices)
        faces = tuple(face for stretch in sighted for face in stretch.faces)
        enrolled = await self._visit("enrolment", [Sightings("", voices, faces)], upload)
        [participants] = enrolled.parcel.work
        if not participants:
            raise Failed(Failure("enrolment", _NOBODY))
        return Upload(clip, participants, {**upload.files, **enrolled.files})

    async def _through(self, stages: Sequence[str], stretches: Iterable[Stretch], upload: Upload) -> list[Stretch]:
        for stage in stages:
            stretches = (await self._visit(stage, stretches, upload)).parcel.work
        return list(stretches)

    async def _visit(self, stage: str, work: Iterable[Any], upload: Upload) -> Errand:
        files = {name: upload.files[name] for name in _read_by(stage, upload)}
        back = await self._stages[stage](Errand(Parcel(tuple(work)), files))
        for result in back.parcel.results:
            if result.failure:
                raise Failed(result.failure)
        return back


def _read_by(stage: str, upload: Upload) -> list[str]:
    clip = [upload.clip.video] if upload.clip.video else []
    voices = [file for who in upload.participants for file in who.voices]
    images = [file for who in upload.participants for file in who.images]
    return {
        "decode": clip + voices + images,
        "enrolment": clip,
        "asr": [],
        "speaker": voices,
        "people": images,
        "reasoning": voices + images,
    }[stage]
