"""A container's packets, by time. Times here are the file's own, in seconds."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import av
from av.stream import Discard, Disposition

from operators.decode import endings, probe
from operators.decode.limits import MAX_FRAME_PIXELS
from operators.decode.source import Cursor, Source

# Self-contained formats with timestamps. FFmpeg's others include playlists, which open further files and hosts.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,live_flv,asf,ogg,mxf,dv,nut,rm,wtv,ivf,gif,yuv4mpegpipe,"
    "wav,w64,aiff,caf,au,nistsphere,flac,wv,ape,tta,mp3,aac,loas,ac3,eac3,dts,amr"
)
_INDEXED_BY_PICTURE = {"matroska", "flv", "asf", "avi"}
_NO_PICTURE = Disposition.attached_pic | Disposition.timed_thumbnails

TIMESTAMPS_RESET = (
    "has timestamps that run backwards, as in joined recordings. Rewrite it with `ffmpeg -i FILE -c copy NEW.mkv`."
)

_UNFINISHED = (
    "holds more sound than its header says, as when a recorder crashes. Import it into a sound editor as raw data, "
    "and save it again."
)


def time_of(packet: av.Packet) -> float | None:
    return _seconds(packet, packet.dts if packet.pts is None else packet.pts)


def decode_time_of(packet: av.Packet) -> float | None:
    """No later packet of the stream is shown before this."""
    return _seconds(packet, packet.pts if packet.dts is None else packet.dts)


def length_of(packet: av.Packet) -> float:
    return _seconds(packet, packet.duration) or 0.0


def _seconds(packet: av.Packet, ticks: int | None) -> float | None:
    tick = packet.time_base
    return None if ticks is None or tick is None else ticks * tick.numerator / tick.denominator


class Demuxer:
    """One position in one file: starting a new run of packets ends the one before."""

    def __init__(self, source: Source) -> None:
        probe.refuse_non_media(source)
        if probe.is_still_image(source):
            raise source.error("is a still image, not a recording. Name a video or sound file.")
        self.source = source
        self._is_unfinished = endings.has_samples_past_header(source)
        if self._is_unfinished and source.read(8, 4) != b"WAVE":
            raise source.error(_UNFINISHED)
        self.track = 0  # The sound track in use, from 1.
        self._open()
        self.format: str = self.container.format.name.split(",")[0]
        picture = self.stream("video")
        self.stored_size = (picture.width, picture.height) if picture else None

    def close(self) -> None:
        self.container.close()

    def stream(self, kind: str) -> Any:
        """The "video" or "audio" stream in use, or None. Do not keep it: starting over replaces it."""
        return self._streams[kind]

    def sound_tracks(self) -> list[Any]:
        return list(self.container.streams.audio)

    @contextmanager
    def using(self, track: int) -> Iterator[None]:
        """Inside the block, this is the "audio" stream."""
        before = self.track
        try:
            self.track, self._streams["audio"] = track, self.sound_tracks()[track - 1]
            yield
        finally:
            self.track, self._streams["audio"] = before, self.sound_tracks()[before - 1]

    def first_time_of(self, tracks: Iterable[int]) -> float:
        """When the first of these starts. What an edit list hides does not count."""
        streams = [self.sound_tracks()[number - 1] for number in tracks]
        return min((float(s.start_time * s.time_base) for s in streams if s.start_time is not None), default=math.inf)

    def seeks_before(self, kind: str, time: float) -> Iterator[tuple[Iterator[av.Packet], bool]]:
        """Runs of packets that start ever further before `time`, each with whether it starts the file.

        Seeking is only a hint in many containers, so the caller takes the first run that starts early enough.
        """
        seek_stream = self.stream("video" if self.format in _INDEXED_BY_PICTURE else kind) or self.stream(kind)
        beginning = float((seek_stream.start_time or 0) * seek_stream.time_base)
        margin = 0.0
        while time - margin > beginning:
            self._discard_all_but(None)
            try:
                self.container.seek(math.floor((time - margin) / seek_stream.time_base), stream=seek_stream)
            except av.FFmpegError:
                pass
            else:
                yield self._packets(), False
            margin = max(1.0, 3 * margin)
        yield self.from_start(), True

    def from_start(self) -> Iterator[av.Packet]:
        # Seeking to zero loses what comes before it, such as a codec's priming.
        if not self._untouched:
            self.close()
            self._open()
        return self._packets()

    def from_byte(self, position: int) -> Iterator[av.Packet]:
        self.container.seek(position, unsupported_byte_offset=True)
        return self._packets()

    def only(self, kind: str) -> None:
        """Until the next seek, leave the other streams' bytes unread where the container allows it."""
        if self.format == "mov":
            self._discard_all_but(self.stream(kind))

    def _discard_all_but(self, kept: Any) -> None:
        self._untouched = False
        for stream in self.container.streams:
            stream.discard = Discard.default if kept is None or stream is kept else Discard.all

    def _packets(self) -> Iterator[av.Packet]:
        """The packets of every stream, as far as they can be read."""
        self._untouched = False
        try:
            yield from (packet for packet in self.container.demux() if packet.size)
        except IndexError:  # PyAV raises this after the last packet if a stream appeared in mid-file.
            return
        except av.FFmpegError:
            # Damage that the demuxer cannot step over. An empty, corrupt packet tells the reader so.
            marker = av.Packet()
            marker.is_corrupt = True
            yield marker

    def _open(self) -> None:
        to_the_end = {"ignore_length": "1"} if self._is_unfinished else {}
        try:
            self.container: Any = av.open(
                Cursor(self.source),
                "r",
                container_options={"format_whitelist": _FORMATS, "protocol_whitelist": "none"} | to_the_end,
                options={"max_pixels": str(MAX_FRAME_PIXELS)},
                metadata_errors="ignore",
            )
        except av.FFmpegError as error:
            raise self.source.error(self._why_unreadable(error)) from error
        self._untouched = True
        self._streams = {kind: self._choose(kind) for kind in ("video", "audio")}
        if self.track:
            self._streams["audio"] = self.sound_tracks()[self.track - 1]
        elif sound := self._streams["audio"]:
            self.track = 1 + [stream.index for stream in self.sound_tracks()].index(sound.index)
        if not any(self._streams.values()):
            raise self.source.error("holds neither sound nor picture. Copy or export it again.")

    def _why_unreadable(self, error: av.FFmpegError) -> str:
        if self.source.read(4, 4) == b"ftyp":
            return "is an MP4 file whose index is missing or damaged: it was cut short. Copy or export it again."
        return f"is damaged, or in no supported media format ({error.strerror}). Convert it to MP4, WebM or WAV."

    def _choose(self, kind: str) -> Any:
        """The stream that a player would pick: the default one, else the first."""
        streams = [s for s in self.container.streams if s.type == kind and not s.disposition & _NO_PICTURE]
        decodable = [stream for stream in streams if stream.codec_context is not None]
        if streams and not decodable:
            raise self.source.error(f"has {kind} in a codec that FFmpeg cannot decode. Export it as H.264 and AAC.")
        return max(decodable, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)
