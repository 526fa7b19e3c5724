"""What a file's last bytes show, where its header states no length or a wrong one."""

import re
import struct
from collections import Counter
from collections.abc import Iterator

from operators.decode.source import Source

_TS_PACKET_SIZES = (188, 192, 204)
_TS_SYNC, _TS_FRAME_START, _TS_ADAPTATION = 0x47, 0x40, 0x20
_TS_TAIL = 512 << 10  # Holds the start of the last frame.
_LARGEST_OGG_PAGE = 65_307
_OGG_LAST_PAGE = 4
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"
_LARGEST_CLUSTER = 5 << 20  # FFmpeg's own limit.
_NAME = re.compile(rb"[A-Za-z0-9][ -~]{3}|ID3.|TAG.", re.DOTALL)
_PADDING_BYTES = 4096


def seems_cut_off(source: Source, container: str) -> bool:
    check = {"mpegts": _ts, "ogg": _ogg, "aac": _adts, "mov": _fragmented, "matroska": _live_matroska}.get(container)
    return bool(check and check(source))


def has_samples_past_header(source: Source) -> bool:
    """A recorder writes its header now and then, so after a crash more sound follows than the header says."""
    end = _end_of_samples(source)
    if end is None or source.size - end < _PADDING_BYTES:
        return False
    following = source.read(end, 28)
    order = "<I" if source.read(0, 1) == b"R" else ">I"
    for at in (0, 1):  # After an odd length, writers disagree on whether to pad.
        if following[at : at + 3] in (b"ID3", b"TAG", b"APE") and not following[at + 3 : at + 4].startswith(b"\xff"):
            return False
        size = struct.unpack_from(order, following, at + 4)[0]
        if _NAME.fullmatch(following[at : at + 4]) and end + at + 8 + size <= source.size + 1:
            return False
    # Space that was reserved and never written is blank to the end.
    places = (end + (source.size - end) * step // 8 for step in range(8))
    return any(any(source.read(place, _PADDING_BYTES)) for place in places)


def _end_of_samples(source: Source) -> int | None:
    head = source.read(0, 40).ljust(40)
    if head[:4] == b".snd":
        return sum(struct.unpack(">II", head[4:12]))
    if head[:4] == b"RF64":
        start = next((start for name, start, _ in _chunks(source, 12, "<4sI") if name == b"data"), None)
        return start and start + struct.unpack("<Q", head[28:36])[0]
    layouts = {b"RIFF": (12, "<4sI"), b"FORM": (12, ">4sI"), b"caff": (8, ">4sQ"), b"riff": (40, "<4s12xQ")}
    if head[:4] not in layouts or head[8:12] == b"AVI ":
        return None
    return next((end for name, _, end in _chunks(source, *layouts[head[:4]]) if name in (b"data", b"SSND")), None)


def _chunks(source: Source, position: int, layout: str) -> Iterator[tuple[bytes, int, int]]:
    """Each one's name, and where its content starts and ends."""
    header = struct.calcsize(layout)
    for _ in range(64):
        if position + header > source.size:
            return
        name, size = struct.unpack(layout, source.read(position, header))
        is_w64 = header == 24  # Its sizes count the header, and it pads to eight bytes.
        end = position + size + (0 if is_w64 else header)
        yield name, position + header, end
        position = end + -end % {8: 2, 12: 1, 24: 8}[header]


def _ts(source: Source) -> bool:
    tail = source.read(source.size - _TS_TAIL, _TS_TAIL)
    for size in _TS_PACKET_SIZES:
        last = len(tail) - (188 if size == 192 else size)  # The four more bytes of M2TS come first.
        packets = [tail[at : at + 188] for at in range(last, -1, -size)]
        if all(packet[0] == _TS_SYNC for packet in packets[:4]):
            return _ends_in_mid_frame(packets)
    return True


def _ends_in_mid_frame(last_first: list[bytes]) -> bool:
    """A frame of sound states its length. One of video does not, but ends in stuffing 183 times in 184."""
    final: dict[int, bytes] = {}
    sizes: Counter[int] = Counter()
    whole = set()
    for packet in last_first:
        if packet[0] != _TS_SYNC or (stream := int.from_bytes(packet[1:3]) & 0x1FFF) in whole:
            continue
        payload = packet[5 + packet[4] :] if packet[3] & _TS_ADAPTATION else packet[4:]
        last = final.setdefault(stream, packet)
        sizes[stream] += len(payload)
        if packet[1] & _TS_FRAME_START and payload.startswith(b"\0\0\x01"):
            is_stuffed = last[3] & _TS_ADAPTATION or last[-4:] in (bytes(4), b"\xff" * 4)
            stated = int.from_bytes(payload[4:6])
            if sizes[stream] < 6 + stated or not (stated or is_stuffed):
                return True
            whole.add(stream)
    return False


def _adts(source: Source) -> bool:
    """Whether no run of frames, each of which states its length, reaches the end or the tags there."""
    tail = re.split(rb"APETAGEX|TAG(?=.{125}\Z)", source.read(source.size - 16_384, 16_384), flags=re.DOTALL)[0]
    ends = {
        found.start() + (int.from_bytes(found[1][3:6]) >> 5 & 0x1FFF)
        for found in re.finditer(rb"(?s)(?=(\xff[\xf0\xf1\xf8\xf9].{4}))", tail)
    }
    return len(tail) not in ends


def _ogg(source: Source) -> bool:
    tail = source.read(source.size - _LARGEST_OGG_PAGE, _LARGEST_OGG_PAGE)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return True
    return not page[5] & _OGG_LAST_PAGE


def _fragmented(source: Source) -> bool:
    if source.read(source.size - 12, 4) == b"mfro":  # The index, which is written last.
        return False
    position, names, by_ffmpeg = 0, [], False
    while position + 8 <= source.size:
        size, name, large = struct.unpack(">I4sQ", source.read(position, 16).ljust(16))
        size = large if size == 1 else size or source.size - position
        if size < 8:
            break
        if name == b"moov":
            by_ffmpeg = b"Lavf" in source.read(position + size - 256, 256)
        names.append(name)
        position += size
    if b"moof" not in names:
        return False
    # FFmpeg ends a whole file with the index, but not the segments of a stream.
    lacks_index = by_ffmpeg and not {b"styp", b"sidx", b"mfra"}.intersection(names)
    return position != source.size or names[-1] == b"moof" or lacks_index


def _live_matroska(source: Source) -> bool:
    if b"\x44\x89" in source.read(0, 8192):  # It states its duration.
        return False
    tail = source.read(source.size - _LARGEST_CLUSTER, _LARGEST_CLUSTER)
    found = tail.rfind(_MATROSKA_CLUSTER)
    if found < 0 or not (cluster := tail[found + len(_MATROSKA_CLUSTER) :]):
        return False
    width = 9 - cluster[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(cluster[:width]) & unknown
    return size != unknown and width + size > len(cluster)
