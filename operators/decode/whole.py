"""Decoders for recordings that are taken whole: one measures them, and one reads them part by part."""

from collections.abc import Sequence
from dataclasses import replace

from mmsi.chunking import windows
from mmsi.chunking.chunk import Chunk, end_of
from mmsi.corpus import MAX_TIME_SECONDS
from mmsi.labelling.recordings import MediaInfo, sampled_digest
from mmsi.records import StageWarning
from mmsi.settings import DecodeSettings, Settings
from operators.decode.recording import open_recording
from operators.runtime import Runtime


class MeasureRecordings:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings.decode
        self.details: dict[str, str] = {}

    def __call__(self, chunks: Sequence[Chunk]) -> list[MediaInfo]:
        """Each chunk has one clip, whose id is the recording's name."""
        return [_measure(chunk.clips[0].sample_id, chunk.video or "", self._settings) for chunk in chunks]


class DecodeParts:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings.decode
        self.details: dict[str, str] = {}

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        return [_part(chunk, self._settings) for chunk in chunks]


def _measure(name: str, video: str, settings: DecodeSettings) -> MediaInfo:
    with open_recording(video, settings) as recording:
        if not 0 < recording.duration <= MAX_TIME_SECONDS:
            raise recording.error(
                f"lasts {recording.duration:,.0f} s, and must last from a frame to {MAX_TIME_SECONDS:,.0f} s. "
                "Export it again."
            )
        warnings = tuple(StageWarning("decode", message) for message, _, _ in recording.warnings)
        found = recording.duration, recording.has_sound, recording.has_picture
    return MediaInfo(name, None, *found, warnings=warnings, digest=sampled_digest(video))


def _part(chunk: Chunk, settings: DecodeSettings) -> Chunk:
    """Its edges move to those of the windows, so that each window is transcribed in exactly one part."""
    [clip] = chunk.clips
    span = clip.start, end_of(clip)
    with open_recording(chunk.video or "", settings) as recording:
        sound = recording.sound(*windows.span_with_neighbours(*span), needed=span, as_recorded=True)
    chunk = recording.with_warnings(chunk)
    if sound is None:
        return chunk
    start, end = windows.whole_windows(sound, *span)
    return replace(chunk, clips=(replace(clip, start=start, end=end),), sound=sound, transcribing=True)
