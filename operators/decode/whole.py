"""Decoders for recordings that are taken whole: one measures them, and one reads them part by part."""

from collections.abc import Sequence
from dataclasses import replace

from mmsi import windows
from mmsi.corpus import MAX_TIME_SECONDS
from mmsi.labelling.recordings import Measure
from mmsi.settings import Settings
from mmsi.stretch import Stretch, end_of
from operators.decode.recording import open_recording
from operators.runtime import Runtime


class MeasureRecordings:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.details: dict[str, str] = {}

    def __call__(self, stretches: Sequence[Stretch]) -> list[Measure]:
        """Each stretch has one clip, whose id is the recording's name."""
        return [_measure(stretch.clips[0].sample_id, stretch.video or "") for stretch in stretches]


class DecodeParts:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.details: dict[str, str] = {}

    def __call__(self, stretches: Sequence[Stretch]) -> list[Stretch]:
        return list(map(_part, stretches))


def _measure(name: str, video: str) -> Measure:
    with open_recording(video) as recording:
        if not 0 < recording.duration <= MAX_TIME_SECONDS:
            raise recording.error(
                f"lasts {recording.duration:,.0f} s, and must last from a frame to {MAX_TIME_SECONDS:,.0f} s. "
                "Export it again."
            )
        return Measure(name, None, recording.duration, recording.has_sound, recording.has_picture)


def _part(stretch: Stretch) -> Stretch:
    """Its edges move to those of the windows, so that no window is heard for two parts, and none for neither."""
    [clip] = stretch.clips
    span = clip.start, end_of(clip)
    with open_recording(stretch.video or "") as recording:
        sound = recording.sound(*windows.span_with_neighbours(*span), needed=span)
    if sound is None:
        return stretch
    start, end = windows.whole_windows(sound, *span)
    return replace(stretch, clips=(replace(clip, start=start, end=end),), sound=sound)
