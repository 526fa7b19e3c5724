"""Distinguishes data lost to damage from a gap in the recording."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import av

from operators.decode.demuxer import TIMESTAMPS_RESET, Demuxer, decode_time_of, length_of

_RESYNCHRONISING = {"matroska", "ogg", "flv"}  # These skip damaged bytes silently.
_GAPLESS = {"flac"}
_FRAMING_BYTES = 1024  # More than lies between two packets of a healthy file.
_SUSPECT_PACKETS = 3  # Parsers hold packets back, so a gap shows a little after its cause.
_GAP_SECONDS = 0.05
_REORDERING_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Loss:
    start: float
    end: float


def packets_and_losses(demuxer: Demuxer, kind: str, run: Iterator[av.Packet]) -> Iterator[av.Packet | Loss]:
    """One stream's packets, with a Loss wherever its clock jumps just after signs of damage."""
    wanted = demuxer.stream(kind).index
    demuxer.only(kind)
    skips = _SkippedBytes()
    reached: float | None = None
    suspect_packets = 0
    for packet in run:
        if not packet.size:
            yield Loss(-math.inf if reached is None else reached, math.inf)
            return
        if packet.is_corrupt or (demuxer.format in _RESYNCHRONISING and skips.before(packet)):
            suspect_packets = _SUSPECT_PACKETS + 1
        if packet.stream_index != wanted:
            continue
        time = decode_time_of(packet)
        if time is not None and reached is not None:
            if (suspect_packets or demuxer.format in _GAPLESS) and time > reached + _GAP_SECONDS:
                yield Loss(reached, time)
            if time < reached - length_of(packet) - _REORDERING_SECONDS and demuxer.format != "mov":
                raise demuxer.source.error(TIMESTAMPS_RESET)
        if time is not None:
            reached = time + length_of(packet)
        suspect_packets = max(0, suspect_packets - 1)
        yield packet


class _SkippedBytes:
    def __init__(self) -> None:
        self._position: int | None = None
        self._size = 0

    def before(self, packet: av.Packet) -> bool:
        skipped = False
        if packet.pos is not None and packet.pos != self._position:  # Packets of one block or page share a position.
            skipped = self._position is not None and packet.pos > self._position + self._size + _FRAMING_BYTES
            self._position, self._size = packet.pos, 0
        self._size += packet.size + sum(extra.data_size for extra in packet.iter_sidedata())  # Such as alpha.
        return skipped
