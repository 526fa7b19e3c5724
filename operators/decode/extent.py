"""A file's actual length, against the length that its header declares. Times here are the file's own."""

import itertools
import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import av

from mmsi.errors import SampleError
from operators.decode import endings
from operators.decode.demuxer import TIMESTAMPS_RESET, Demuxer, decode_time_of, length_of, time_of
from operators.decode.source import Source

_FAR_FUTURE = 1e6  # Seconds: past the end of any recording.
_ROUNDING_SECONDS = 0.1
_HEADER_SLACK_SECONDS = 0.5  # Writers disagree on whether a length counts delays and padding.
_TIMESTAMP_CHECKS = 8
_WITHOUT_TIMESTAMPS = {"mp3", "aac", "ac3", "eac3"}  # Time is a count of frames, so lost frames shift all that follows.
_LARGEST_SOUND_FRAME = 4096
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


@dataclass(frozen=True, slots=True)
class Extent:
    end: float
    cut_at: float = math.inf  # Where a truncated file stops being whole.
    times_lost: bool = False  # The file goes on after `cut_at`, but the time there is unknown.
    seems_cut_off: bool = False  # Nothing says how long it was meant to be.


def measure(demuxer: Demuxer, tracks: Sequence[int]) -> Extent:
    """`tracks` are the sound tracks that may be heard."""
    if demuxer.format in ("mpegts", "mpeg"):
        _refuse_timestamp_resets(demuxer)
    actual, last_starts, ends_in_mid_packet = _tail(demuxer)
    for track in set(tracks) - {demuxer.track}:
        with demuxer.using(track), suppress(SampleError):  # An empty track adds nothing.
            actual = max(actual, _tail(demuxer)[0])
    found = _against_header(demuxer, actual, last_starts)
    shows_it = endings.seems_cut_off(demuxer.source, demuxer.format)
    if found.cut_at == math.inf:
        return replace(found, seems_cut_off=shows_it or ends_in_mid_packet)
    # A fragment promises only its own length, so the recording is what is whole before it.
    return Extent(found.cut_at, seems_cut_off=True) if shows_it and demuxer.format == "mov" else found


def _against_header(demuxer: Demuxer, actual: float, last_starts: list[float]) -> Extent:
    declared = _header_end(demuxer, actual)
    if demuxer.format == "mov":
        cut_at = _first_missing_sample(demuxer)
        return Extent(actual) if cut_at == math.inf else Extent(max(actual, declared or actual), cut_at)
    if demuxer.format in _WITHOUT_TIMESTAMPS:
        expected = (demuxer.container.duration or 0) / av.time_base
        if expected - actual > _ROUNDING_SECONDS and (junk := _first_junk(demuxer)) is not None:
            return Extent(expected, junk, times_lost=True)
    if declared is None:
        return Extent(actual)
    lacks_bytes = _lacks_bytes(demuxer.source)
    if lacks_bytes is False:
        # A last still frame may have no length of its own.
        return Extent(max(actual, declared) if demuxer.format == "matroska" else actual)
    if declared - actual > (_ROUNDING_SECONDS if lacks_bytes else _HEADER_SLACK_SECONDS):
        return Extent(declared, min(last_starts))
    return Extent(actual)


def _tail(demuxer: Demuxer) -> tuple[float, list[float], bool]:
    """The end of the last packet, the time before which each stream is complete, and whether one ends unfinished."""
    streams = {kind: stream for kind in ("video", "audio") if (stream := demuxer.stream(kind))}
    wanted = {stream.index for stream in streams.values()}
    kind = next(iter(streams))
    if demuxer.format == "mov":
        kind = max(streams, key=lambda kind: _declared_end(streams[kind]))
    container = demuxer.container
    guess = ((container.start_time or 0) + (container.duration or _FAR_FUTURE * av.time_base)) / av.time_base
    latest: dict[int, float] = {}
    final: dict[int, av.Packet] = {}
    for run, _ in demuxer.seeks_before(kind, guess - 1):
        for packet in run:
            index, time = packet.stream_index, time_of(packet)
            if time is not None and index in wanted and not packet.is_discard:
                latest[index], final[index] = max(time, latest.get(index, time)), packet
        if final:
            # Among reordered frames, only the final packet's length is a time on screen.
            end = max(latest[index] + length_of(packet) for index, packet in final.items())
            last_starts = [decode_time_of(packet) or 0.0 for packet in final.values()]
            return end, last_starts, any(map(_is_unfinished, final.values()))
    raise demuxer.source.error("has a header but no sound or picture: it was cut short. Copy or export it again.")


def _is_unfinished(packet: av.Packet) -> bool:
    # PCM has no packets of its own, so its last one is short in a whole file too.
    return packet.is_corrupt and not packet.stream.codec_context.name.startswith("pcm_")


def _declared_end(stream: av.stream.Stream) -> float:
    return float(((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0))


def _header_end(demuxer: Demuxer, actual: float) -> float | None:
    """The end that the header states. FFmpeg's estimates from the bit rate do not count."""
    source, picture = demuxer.source, demuxer.stream("video")
    if demuxer.format == "mov":
        return max(_declared_end(stream) for kind in ("video", "audio") if (stream := demuxer.stream(kind)))
    if demuxer.format == "avi" and picture:
        return float(picture.frames * picture.time_base)
    if demuxer.format in ("wav", "aiff"):
        declared = _declared_size(source)
        return actual * declared / source.size if declared else None
    stated = demuxer.format in ("flac", "flv", "wv", "ape", "tta") or (
        demuxer.format == "mp3" and _counts_frames(source)
    )
    if demuxer.format == "matroska":
        stated = b"\x44\x89" in source.read(0, 8192)  # The Duration element.
    return demuxer.container.duration / av.time_base if stated and demuxer.container.duration else None


def _counts_frames(mp3: Source) -> bool:
    head = mp3.read(0, 10)
    tag_size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:]))) if head[:3] == b"ID3" else 0
    return any(mark in mp3.read(tag_size, 128) for mark in (b"Xing", b"Info", b"VBRI"))


def _declared_size(source: Source) -> int | None:
    """The file's size according to its header, unless it was written as a stream."""
    head = source.read(0, 256).ljust(8)
    if head[:4] in (b"RIFF", b"FORM"):
        (size,) = struct.unpack("<I" if head[:4] == b"RIFF" else ">I", head[4:8])
        placeholder = not size or size % 2**31 >= 0x7F00_0000 or abs(size - 2**31) < 256
        return None if placeholder else size + 8
    if head[:4] == b"\x1a\x45\xdf\xa3" and (segment := head.find(_MATROSKA_SEGMENT)) in range(240):
        start = segment + len(_MATROSKA_SEGMENT)
        width = 9 - head[start].bit_length()
        unknown = 2 ** (7 * width) - 1
        size = int.from_bytes(head[start : start + width]) & unknown
        return None if size == unknown else start + width + size
    return None


def _lacks_bytes(source: Source) -> bool | None:
    """None if the header does not tell. Downloaders reserve a file's whole size, so a blank end tells nothing."""
    declared = _declared_size(source)
    if declared is not None and declared > source.size:
        return True
    return None if declared is None or not any(source.read(source.size - 1024, 1024)) else False


def _first_missing_sample(demuxer: Demuxer) -> float:
    times = [math.inf]
    for stream in filter(None, (demuxer.stream("video"), demuxer.stream("audio"))):
        index, size = stream.index_entries, demuxer.source.size
        if len(index) and (last := index[len(index) - 1]).pos + last.size > size:
            missing = next(entry for entry in index if entry.pos + entry.size > size)
            times.append(float(missing.timestamp * stream.time_base))
    return min(times)


def _first_junk(demuxer: Demuxer) -> float | None:
    """The time of the first bytes that are neither sound nor the tags of a concatenated file."""
    packets = (packet for packet in demuxer.from_start() if packet.size and packet.stream.type == "audio")
    for packet, following in itertools.pairwise(packets):
        if packet.pos is not None and following.pos is not None and following.pos - packet.pos > _LARGEST_SOUND_FRAME:
            between = demuxer.source.read(packet.pos, _LARGEST_SOUND_FRAME)
            if not re.search(rb"ID3[\x02-\x04]|APETAGEX", between):
                return time_of(packet)
    return None


def _refuse_timestamp_resets(demuxer: Demuxer) -> None:
    """MPEG streams are often joined byte to byte. A time then occurs more than once, and seeking is ambiguous."""
    index = (demuxer.stream("video") or demuxer.stream("audio")).index
    times: list[float] = []
    for step in range(_TIMESTAMP_CHECKS):
        run = demuxer.from_byte(demuxer.source.size * step // _TIMESTAMP_CHECKS)
        seen = (decode_time_of(packet) for packet in itertools.islice(run, 200) if packet.stream_index == index)
        times += itertools.islice((time for time in seen if time is not None), 1)
    if any(later < earlier - _HEADER_SLACK_SECONDS for earlier, later in itertools.pairwise(times)):
        raise demuxer.source.error(TIMESTAMPS_RESET)
