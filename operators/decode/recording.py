"""A recording's sound and frames, on a clock whose zero is its first displayed frame."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from PIL import Image

from mmsi.chunking.chunk import Chunk
from mmsi.media import Frame, FrameRequest, Sound, Waveform
from mmsi.settings import DecodeSettings
from operators.decode import extent, picture, sound, tracks
from operators.decode.demuxer import Demuxer
from operators.decode.source import Source

_DEFAULTS = DecodeSettings()
_NOWHERE = (0.0, 0.0)
_EXCERPTS = 6  # Blocks of sound by which tracks are compared.
_SHORTEST_LEAD_IN = 0.3  # Seconds. Less is a codec's delay, or at most a syllable.
_LONGEST_LEAD_IN = 600.0
_CUT_OFF = (
    "The file seems to be cut off at {:.1f} s, as by an unfinished download or a crash. "
    "If the recording was longer, copy it again."
)
_MISTIMED = (
    "The decoded sound is not as long as its packets say, so some is missing or plays at the wrong speed. "
    "Export the file again."
)


class Recording:
    duration: float
    """Seconds until both sound and picture are over. For a truncated file, what its header promises."""

    def __init__(self, demuxer: Demuxer, settings: DecodeSettings) -> None:
        self._demuxer, self._settings = demuxer, settings
        self.error = demuxer.source.error
        self.warnings: list[tuple[str, float, float]] = []  # Each with the span that it is about. Reading adds some.
        first = picture.first_frame(demuxer) if demuxer.stream("video") else None
        self.has_picture = first is not None
        self.has_sound = demuxer.stream("audio") is not None
        if first is None and not self.has_sound:
            raise self.error("has a header but no frames: it was cut short. Copy or export it again.")
        self._candidates = tracks.candidates(demuxer, settings) if self.has_sound else tracks.Choice((), {})
        self._origin = first.time if first else sound.first_sound_time(demuxer)
        self._lead_in = max(0.0, self._origin - demuxer.first_time_of(self._candidates.heard))
        if self._lead_in >= _SHORTEST_LEAD_IN and (settings.zero == "sound" or first is None):
            self._origin, self._lead_in = self._origin - self._lead_in, 0.0
        measured = extent.measure(demuxer, self._candidates.heard)
        self.duration = max(0.0, round(measured.end - self._origin, 6))
        self._cut_at = max(0.0, measured.cut_at - self._origin)
        self._times_lost = measured.times_lost
        if measured.seems_cut_off:
            self.warnings.append((_CUT_OFF.format(self.duration), self.duration - 1, math.inf))
        self._first, self._end = first, measured.end

    def sound(
        self, start: float, end: float, needed: tuple[float, float] | None = None, *, as_recorded: bool = False
    ) -> Sound | None:
        """The span, clipped to the recording. It is silent wherever the file has no sound.

        Damage is an error. If only a part of the span is `needed`, damage in the rest becomes silence.
        `as_recorded` adds what the mix may have lost: channels, tracks, and the sound before zero.
        """
        if not self.has_sound:
            return None
        start, end = (min(max(0.0, time), self.duration) for time in (start, end))
        needed = (max(start, needed[0]), min(end, needed[1])) if needed else (start, end)
        self._require_intact_until(needed[1])
        with self._demuxer.source.decoding():
            mixed = self._mixed(self._origin, start, end, needed, as_recorded)
            if as_recorded and start == 0 and self._lead_in >= _SHORTEST_LEAD_IN:
                seconds = min(self._lead_in, _LONGEST_LEAD_IN)
                mixed = replace(mixed, before_zero=self._mixed(self._origin - seconds, 0, seconds, _NOWHERE, False))
        return mixed

    def frames(self, requests: Iterable[FrameRequest]) -> dict[FrameRequest, Frame]:
        """A request before the first frame gets the first, and one after the last gets the last."""
        wanted = set(requests)
        if not (self.has_picture and wanted):
            return {}
        self._require_intact_until(max(request.before for request in wanted))
        with self._demuxer.source.decoding():
            return self._read_frames(wanted)

    def pictures(self, times: Iterable[float], size: int) -> Iterator[tuple[float, Image.Image]]:
        """For a stage that looks at more frames than could be passed to it. It gets those that are intact."""
        if self._first is not None:
            span = self._first.time, self._end
            intact = (time for time in times if time <= min(self._cut_at, self.duration))
            with self._demuxer.source.decoding():
                yield from picture.read_pictures(self._demuxer, self._origin, span, intact, size)

    def with_warnings(self, chunk: Chunk) -> Chunk:
        for message, start, end in self.warnings:
            chunk = chunk.with_warning("decode", message, start, end)
        return chunk

    @cached_property
    def _read_frames(self) -> Callable[[Iterable[FrameRequest]], dict[FrameRequest, Frame]]:
        assert self._first is not None
        if self._settings.reader == "pyav":
            return partial(picture.read_frames, self._demuxer, self._origin, (self._first.time, self._end))
        from operators.decode.decord_frames import DecordFrames

        return DecordFrames(self._demuxer, self._first, self._origin, truncated=self._cut_at < math.inf)

    def _mixed(self, origin: float, start: float, end: float, needed: tuple[float, float], apart: bool) -> Sound:
        choice, heard = self._tracks, []
        for number in (*choice.heard, *choice.spare * apart):
            with self._demuxer.using(number):
                track, mistimed = sound.read_sound(
                    self._demuxer, origin, start, end, _NOWHERE if number in choice.spare else needed, apart=apart
                )
            self.warnings += [(_MISTIMED, *span) for span in mistimed if origin == self._origin]
            heard.append(track)
        if len(heard) == 1:
            return heard[0]
        channels = (each for track in heard for each in (replace(track, channels=()), *track.channels))
        # A sum, since a mean would make each voice quieter by the number of tracks.
        mixed = Sound.from_waveform(
            np.sum([track.waveform() for track in heard[: len(choice.heard)]], axis=0), heard[0].start
        )
        return replace(mixed, channels=tuple(channels) if apart else ())

    @cached_property
    def _tracks(self) -> tracks.Choice:
        choice = self._candidates
        if self._settings.tracks == "auto" and len(choice.heard) > 1:
            choice = tracks.by_sound(choice, self._excerpts)
        if choice.left_out:
            self.warnings.append((tracks.in_words(choice), 0.0, math.inf))
        return choice

    def _excerpts(self, track: int) -> Waveform:
        """Spread over the whole recording, so that the choice does not depend on the span asked for."""
        end, block = min(self.duration, self._cut_at), sound.BLOCK_SECONDS
        blocks = max(1, math.ceil(end / block))
        starts = sorted({blocks * (2 * step + 1) // (2 * _EXCERPTS) * block for step in range(_EXCERPTS)})
        with self._demuxer.using(track):
            parts = [sound.read_sound(self._demuxer, self._origin, at, at + block, _NOWHERE)[0] for at in starts]
        return np.concatenate([part.waveform() for part in parts])

    def _require_intact_until(self, time: float) -> None:
        """Raise if the file breaks off before `time`."""
        if time > self._cut_at and self._times_lost:
            raise self.error(f"is damaged at {self._cut_at:.1f} s, so later times are unknown. Copy it again.")
        if time > self._cut_at:
            raise self.error(
                f"is truncated: it promises {self.duration:.1f} s but was cut short at {self._cut_at:.1f} s. "
                "Copy or download it again."
            )


@contextmanager
def open_recording(location: str, settings: DecodeSettings = _DEFAULTS) -> Iterator[Recording]:
    """A run's recordings need its settings, which say where their clocks start and which tracks are heard."""
    with ExitStack() as opened:
        source = opened.enter_context(closing(Source(location)))
        with source.decoding():
            recording = Recording(opened.enter_context(closing(Demuxer(source))), settings)
        yield recording
