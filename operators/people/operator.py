"""The people stage: who is where in each sample's last frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmsi.attribution.appearance import Embeddings, FrameDetections
from mmsi.attribution.cuts import last_shot_start
from mmsi.attribution.people import name_by_nearest, name_jointly
from mmsi.chunking.chunk import Chunk, FaceObservation
from mmsi.chunking.frame_sampling import frame_groups, people_frames
from mmsi.enrolment.face_observations import face_observations
from mmsi.media import Frame, FrameRequest
from mmsi.records import Clip, Person
from mmsi.settings import Settings
from operators.people.embedding import PersonEmbedder
from operators.people.models import load_detector, load_embedder
from operators.runtime import Runtime

_WHOLE, _UPPER_BODY = 1.0, 0.55


class FindPeople:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        detector, embedder = load_detector(settings.people, runtime), load_embedder(settings.people, runtime)
        views = (_WHOLE,) if settings.attribution == "paper" else (_WHOLE, _UPPER_BODY)
        self._embedder = PersonEmbedder(detector, embedder, views, runtime.batch_size)
        self.details = {
            "backend": f"{settings.people.detector_backend}+{settings.people.appearance_backend}",
            "device": detector.device.type,
            "dtype": str(detector.dtype).removeprefix("torch."),
            "quick_arithmetic": getattr(embedder, "arithmetic", None) or getattr(detector, "arithmetic", None),
        }

    def __call__(self, chunks: list[Chunk]) -> list[Chunk]:
        # Before the frames, so that a bad reference image costs no detector time.
        references = self._embedder.references(
            image for chunk in chunks if chunk.frames for one in chunk.participants for image in one.images
        )
        plans = [{clip.sample_id: self._frames(chunk, clip) for clip in chunk.clips} for chunk in chunks]
        detected = self._embedder.detect(frame for plan in plans for frames in plan.values() for frame in frames)
        return [
            replace(chunk, faces=self._observe(chunk, detected))
            if chunk.enrolling
            else replace(chunk, people=self._name(chunk, plan, detected, references))
            for chunk, plan in zip(chunks, plans, strict=True)
        ]

    def _frames(self, chunk: Chunk, clip: Clip) -> list[Frame]:
        """The frames that the detector must see for one clip."""
        if not chunk.frames:
            return []
        if chunk.enrolling:
            return _decoded(chunk, [frame_group.key for frame_group in frame_groups(clip, self._settings)])
        frames = _decoded(chunk, people_frames(clip, self._settings))
        if not any(participant.images for participant in chunk.participants):
            return frames[-1:]  # Earlier frames serve only to name people.
        return frames[last_shot_start([frame.image() for frame in frames]) :]

    def _name(
        self,
        chunk: Chunk,
        plan: Mapping[str, Sequence[Frame]],
        detected: Mapping[Frame, FrameDetections],
        references: Mapping[str, Embeddings],
    ) -> dict[str, tuple[Person, ...]]:
        if not chunk.frames:
            return dict.fromkeys(plan, ())
        enrolled = {
            one.name: np.stack([references[image] for image in one.images]) for one in chunk.participants if one.images
        }

        def people_in(frames: Sequence[Frame]) -> tuple[Person, ...]:
            if not frames:
                return ()
            if self._settings.attribution == "paper":
                return name_by_nearest(detected[frames[-1]], enrolled)
            return name_jointly([detected[frame] for frame in frames], enrolled, self._settings.people.scale)

        return {sample_id: people_in(frames) for sample_id, frames in plan.items()}

    def _observe(self, chunk: Chunk, detected: Mapping[Frame, FrameDetections]) -> tuple[FaceObservation, ...]:
        if chunk.video is None:
            return ()
        observations: list[FaceObservation] = []
        for clip in chunk.clips:
            for frame_group in frame_groups(clip, self._settings):
                key = chunk.frames.get(frame_group.key)
                # Where sound outlasts the picture, later cells are handed a frame that is not theirs.
                if key is not None and key.time >= clip.start:
                    observations += face_observations(chunk.video, detected[key], _decoded(chunk, frame_group.frames))
        return tuple(observations)


def _decoded(chunk: Chunk, requests: Sequence[FrameRequest]) -> list[Frame]:
    """The distinct frames that answer some requests, in time order. A slow video answers several with one."""
    by_time = {frame.time: frame for request in requests if (frame := chunk.frames.get(request))}
    return [by_time[time] for time in sorted(by_time)]
