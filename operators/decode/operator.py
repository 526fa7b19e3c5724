"""The decode stage: the sound and frames that a chunk's clips need, and no more."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mmsi.chunking.chunk import Chunk, end_of
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.corpus import MAX_CLIP_SECONDS
from mmsi.errors import SampleError
from mmsi.records import Clip
from mmsi.settings import Settings
from mmsi.stages import needs
from operators.decode.recording import open_recording
from operators.runtime import Runtime

_OVERSHOOT_SECONDS = 2.0  # An `end` rounded up to the next second is not a mistake.


class Decode:
    FOR_REASONER = True

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        self.details = {"reader": settings.decode.reader}

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        return [self._decode(chunk, chunk.video) if chunk.video else chunk for chunk in chunks]

    def _decode(self, chunk: Chunk, video: str) -> Chunk:
        with open_recording(video, self._settings.decode) as recording:
            if chunk.enrolling:
                clips = tuple(cell for clip in chunk.clips for cell in _cells(clip, recording.duration))
            else:
                clips = tuple(_ended(clip, recording.duration) for clip in chunk.clips)
            wanted = [
                needs.of_clip(clip, self._settings, enrolling=chunk.enrolling, reasoner=self.FOR_REASONER)
                for clip in clips
            ]
            spans = [need.sound for need in wanted if need.sound]
            own = [(clip.start, end_of(clip)) for clip in clips]
            # Damage in the lead-in around the clips becomes silence; only damage inside them is a failure.
            for_asr = not chunk.enrolling and any(clip.cues is None and clip.transcript is None for clip in clips)
            sound = recording.sound(*_hull(spans), needed=_hull(own), as_recorded=for_asr) if spans else None
            frames = recording.frames({request for need in wanted for request in need.frames})
        return recording.with_warnings(replace(chunk, clips=clips, sound=sound, frames=frames))


class DecodeForCues(Decode):
    """For a run that has no reasoner."""

    FOR_REASONER = False


def _hull(spans: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return min(start for start, _ in spans), max(end for _, end in spans)


def _ended(clip: Clip, duration: float) -> Clip:
    end = duration if clip.end is None else clip.end
    if clip.start >= duration or end > duration + _OVERSHOOT_SECONDS:
        raise SampleError(
            f"{clip.video} lasts {duration:.1f} s, but the sample runs from {clip.start:g} to {end:g} s. "
            "Correct `start` and `end`, or replace the file if it was cut short."
        )
    if end - clip.start > MAX_CLIP_SECONDS:
        raise SampleError(
            f"the sample has no `end`, so it would take {end - clip.start:.0f} s of {clip.video}; "
            f"the limit is {MAX_CLIP_SECONDS:g} s. Give it a `start` and an `end`."
        )
    return replace(clip, end=min(end, duration))


def _cells(clip: Clip, duration: float) -> Iterator[Clip]:
    end = min(duration, clip.start + MAX_CLIP_SECONDS if clip.end is None else clip.end)
    for cell in range(round(clip.start / GRID_SECONDS), math.ceil(end / GRID_SECONDS)):
        start = cell * GRID_SECONDS
        yield replace(clip, sample_id=f"{clip.video}@{start:g}", start=start, end=min(end, start + GRID_SECONDS))
