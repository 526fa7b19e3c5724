"""The people stage: who is where in each sample's last frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mmsi.attribution.appearance import STANDING, FrameDetections
from mmsi.attribution.cuts import last_shot_start
from mmsi.attribution.people import name_by_nearest, name_jointly, name_when_sure
from mmsi.chunking.chunk import Chunk, FaceObservation
from mmsi.chunking.frame_sampling import frame_groups, people_frames
from mmsi.enrolment.face_observations import face_observations
from mmsi.media import Frame, FrameRequest
from mmsi.records import Clip, Person
from mmsi.settings import Settings
from operators.people.embedding import PersonEmbedder, Reference, Views
from operators.people.models import load_detector, load_embedder
from operators.people.second_looks import SecondLooks
from operators.runtime import Runtime

_WHOLE: Views = (1.0,)
_WITH_UPPER_BODY: Views = (1.0, 0.55)


class FindPeople:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        detector, embedder = load_detector(settings.people, runtime), load_embedder(settings.people, runtime)
        self._follows = settings.attribution != "paper" and settings.people.tracking == "pixels"
        self._views = _WHOLE if settings.attribution == "paper" else _WITH_UPPER_BODY
        self._embedder = PersonEmbedder(detector, embedder, self._views, runtime.batch_size, mirrors=self._follows)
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
        views = [self._views_for(chunk, references) for chunk in chunks]
        wanted: defaultdict[Views, list[Frame]] = defaultdict(list)
        for own, plan in zip(views, plans, strict=True):
            wanted[own] += (frame for frames in plan.values() for frame in frames)
        detected = {own: self._embedder.detect(frames, own) for own, frames in wanted.items()}
        return [
            replace(chunk, faces=self._observe(chunk, detected[own]))
            if chunk.enrolling
            else replace(chunk, people=self._name(chunk, plan, detected[own], references, own))
            for chunk, plan, own in zip(chunks, plans, views, strict=True)
        ]

    def _frames(self, chunk: Chunk, clip: Clip) -> list[Frame]:
        """The frames that the detector must see for one clip."""
        if not chunk.frames:
            return []
        if chunk.enrolling:
            return _decoded(chunk, [frame_group.key for frame_group in frame_groups(clip, self._settings)])
        frames = _decoded(chunk, people_frames(clip, self._settings))
        # Earlier frames serve only to name people.
        if self._follows or not any(participant.images for participant in chunk.participants):
            return frames[-1:]
        return frames[last_shot_start([frame.image() for frame in frames]) :]

    def _views_for(self, chunk: Chunk, references: Mapping[str, Reference]) -> Views:
        """The upper part of a box can only match a reference that shows no more than that."""
        if chunk.enrolling or not (self._follows and chunk.frames):
            return self._views
        whole = all(references[image].tallness >= STANDING for one in chunk.participants for image in one.images)
        return _WHOLE if whole else self._views

    def _name(
        self,
        chunk: Chunk,
        plan: Mapping[str, Sequence[Frame]],
        detected: Mapping[Frame, FrameDetections],
        references: Mapping[str, Reference],
        views: Views,
    ) -> dict[str, tuple[Person, ...]]:
        if not chunk.frames:
            return dict.fromkeys(plan, ())
        enrolled = {
            one.name: np.stack([references[image].embedding for image in one.images])
            for one in chunk.participants
            if one.images
        }
        scale, embed = self._settings.people.scale, partial(self._embedder.embed, views=views)

        def people_in(clip: Clip) -> tuple[Person, ...]:
            if not (seen := [detected[frame] for frame in plan[clip.sample_id]]):
                return ()
            if self._settings.attribution == "paper":
                return name_by_nearest(seen[-1], enrolled)
            if not self._follows:
                return name_jointly(seen, enrolled, scale)
            earlier = SecondLooks(_decoded(chunk, people_frames(clip, self._settings)), seen[-1].detections, embed)
            return name_when_sure(seen[-1], enrolled, scale, earlier.each())

        return {clip.sample_id: people_in(clip) for clip in chunk.clips}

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
