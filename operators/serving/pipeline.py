"""Runs one upload through the same stages as the batch job."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mmsi.chunking import planning
from mmsi.chunking.chunk import Chunk, Observations
from mmsi.records import Clip, Failure, Participant, Result
from mmsi.settings import Settings
from mmsi.stages import IMAGES, VOICES, cutting, needs, registry
from operators.execution.batch import Batch
from operators.serving.payload import Payload

Send = Callable[[Payload], Awaitable[Payload]]
"""Sends a payload to one stage and returns its output."""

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


class RequestPipeline:
    def __init__(self, settings: Settings, stages: Mapping[str, Send]) -> None:
        self._settings = settings
        self._stages = stages

    async def __call__(self, upload: Upload) -> tuple[Result, tuple[Participant, ...]]:
        """The result, and the participants that it chose among. Raises `Failed`."""
        clip = upload.clip
        whole = Chunk(clip.video, clip.scene, upload.participants, (clip,))
        chunks = await self._run_stages(["decode"], [whole], upload)
        if not upload.participants:
            upload = await self._enrolled(upload)
        chunks = [replace(chunk, participants=upload.participants) for chunk in chunks]
        chunks = await self._run_stages(needs.perception_stages([clip.task], self._settings), chunks, upload)
        [question] = [question for chunk in chunks for question in cutting.cut(chunk, self._settings)]
        if isinstance(question, Result) and question.failure:
            raise Failed(question.failure)
        [result] = (await self._send("reasoning", [question], upload)).batch.results
        return result, upload.participants

    async def _enrolled(self, upload: Upload) -> Upload:
        clip = upload.clip
        stages = [name for name in needs.perception_stages([clip.task], self._settings) if registry.get(name).enrols]
        observed = await self._run_stages(["decode", *stages], planning.enrolment_chunks(clip.scene, [clip]), upload)
        enrolled = await self._send("enrolment", [Observations.of("", observed)], upload)
        participants = enrolled.batch.work[0].participants
        if not participants:
            raise Failed(Failure("enrolment", _NOBODY))
        return Upload(clip, participants, {**upload.files, **enrolled.files})

    async def _run_stages(self, stages: Sequence[str], chunks: Iterable[Chunk], upload: Upload) -> list[Chunk]:
        for stage in stages:
            chunks = (await self._send(stage, chunks, upload)).batch.work
        return list(chunks)

    async def _send(self, stage: str, work: Iterable[Any], upload: Upload) -> Payload:
        files = {name: upload.files[name] for name in _files_needed(stage, upload)}
        back = await self._stages[stage](Payload(Batch(tuple(work)), files))
        for result in back.batch.results:
            if result.failure:
                raise Failed(result.failure)
        return back


def _files_needed(stage: str, upload: Upload) -> list[str]:
    clip = [upload.clip.video] if upload.clip.video else []
    voices = [file for who in upload.participants for file in who.voices]
    images = [file for who in upload.participants for file in who.images]
    if stage in ("decode", "enrolment"):
        return clip + (voices + images if stage == "decode" else [])
    needed = registry.get(stage).needs
    return voices * (VOICES in needed) + images * (IMAGES in needed)
