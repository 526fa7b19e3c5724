"""The people stage: who is where in each sample's last frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmsi.attribution.cuts import last_shot_start
from mmsi.attribution.looks import Embeddings, Look
from mmsi.attribution.people import name_by_nearest, name_jointly
from mmsi.enrolment.sightings import face_sightings
from mmsi.frame_plan import glances, people_frames
from mmsi.media import Frame, FrameRequest
from mmsi.records import Clip, Person
from mmsi.settings import Settings
from mmsi.stretch import FaceSighting, Stretch
from operators.people.models import load_detector, load_embedder
from operators.people.viewer import Viewer
from operators.runtime import Runtime

_WHOLE, _UPPER_BODY = 1.0, 0.55


class FindPeople:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        detector, embedder = load_detector(settings.people, runtime), load_embedder(settings.people, runtime)
        views = (_WHOLE,) if settings.attribution == "paper" else (_WHOLE, _UPPER_BODY)
        self._viewer = Viewer(detector, embedder, views, runtime.batch_size)
        self.details = {
            "backend": f"{settings.people.detector_backend}+{settings.people.appearance_backend}",
            "device": detector.device.type,
            "dtype": str(detector.dtype).removeprefix("torch."),
            "quick_arithmetic": getattr(embedder, "arithmetic", None) or getattr(detector, "arithmetic", None),
        }

    def __call__(self, stretches: list[Stretch]) -> list[Stretch]:
        # Before the frames, so that a bad reference image costs no detector time.
        references = self._viewer.references(
            image for stretch in stretches if stretch.frames for one in stretch.participants for image in one.images
        )
        plans = [{clip.sample_id: self._frames(stretch, clip) for clip in stretch.clips} for stretch in stretches]
        looks = self._viewer.look_at(frame for plan in plans for frames in plan.values() for frame in frames)
        return [
            replace(stretch, faces=self._sight(stretch, looks))
            if stretch.enrolling
            else replace(stretch, people=self._name(stretch, plan, looks, references))
            for stretch, plan in zip(stretches, plans, strict=True)
        ]

    def _frames(self, stretch: Stretch, clip: Clip) -> list[Frame]:
        """The frames that the detector must see for one clip."""
        if not stretch.frames:
            return []
        if stretch.enrolling:
            return _decoded(stretch, [glance.key for glance in glances(clip, self._settings)])
        frames = _decoded(stretch, people_frames(clip, self._settings))
        if not any(participant.images for participant in stretch.participants):
            return frames[-1:]  # Earlier frames serve only to name people.
        return frames[last_shot_start([frame.image() for frame in frames]) :]

    def _name(
        self,
        stretch: Stretch,
        plan: Mapping[str, Sequence[Frame]],
        looks: Mapping[Frame, Look],
        references: Mapping[str, Embeddings],
    ) -> dict[str, tuple[Person, ...]]:
        if not stretch.frames:
            return dict.fromkeys(plan, ())
        enrolled = {
            one.name: np.stack([references[image] for image in one.images])
            for one in stretch.participants
            if one.images
        }

        def people_in(frames: Sequence[Frame]) -> tuple[Person, ...]:
            if not frames:
                return ()
            if self._settings.attribution == "paper":
                return name_by_nearest(looks[frames[-1]], enrolled)
            return name_jointly([looks[frame] for frame in frames], enrolled, self._settings.people.scale)

        return {sample_id: people_in(frames) for sample_id, frames in plan.items()}

    def _sight(self, stretch: Stretch, looks: Mapping[Frame, Look]) -> tuple[FaceSighting, ...]:
        if stretch.video is None:
            return ()
        sightings: list[FaceSighting] = []
        for clip in stretch.clips:
            for glance in glances(clip, self._settings):
                key = stretch.frames.get(glance.key)
                # Where sound outlasts the picture, later cells are handed a frame that is not theirs.
                if key is not None and key.time >= clip.start:
                    sightings += face_sightings(stretch.video, looks[key], _decoded(stretch, glance.frames))
        return tuple(sightings)


def _decoded(stretch: Stretch, requests: Sequence[FrameRequest]) -> list[Frame]:
    """The distinct frames that answer some requests, in time order. A slow video answers several with one."""
    by_time = {frame.time: frame for request in requests if (frame := stretch.frames.get(request))}
    return [by_time[time] for time in sorted(by_time)]
