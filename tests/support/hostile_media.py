"""One of every kind of awkward or broken recording, made from a clean clip."""

import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.stream import Disposition
from PIL import Image

from mmsi.media import SAMPLE_RATE
from tests.support.media_files import X264, Picture, Track, read, write

_B_FRAMES = {"preset": "veryfast", "crf": "16", "g": "12", "x264-params": "bframes=3:b-adapt=0:scenecut=0"}
_VP8 = {"deadline": "realtime", "cpu-used": "8", "b": "2M", "qmax": "12", "g": "20"}
_X265 = {"preset": "ultrafast", "crf": "12", "x265-params": "log-level=none:keyint=15:pools=none:frame-threads=1"}
_EDGE = 0.3  # Seconds of sound that a late or short track lacks.


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    expect: Literal["same", "no sound", "no picture", "failure"] = "same"
    reason: str = ""  # Text that a failure's reason contains.
    good_until: float = 0.0  # A file that fails is still right up to here.
    silent: tuple[float, float] = (0, 0)  # The copy lacks this span's sound.
    frame_times: tuple[float, ...] | None = None  # The copy has only these of the clean clip's frames.
    grey: bool = False


Builder = Callable[[Path, Picture, Track], dict]
BUILDERS: dict[str, Builder] = {}
"""By file name. Each writes its file, and returns the fields in which its Case differs from the defaults."""


def write_all(folder: Path, source: Path) -> list[Case]:
    """`source` has sound and picture from zero, lasts ten seconds or more, and has sides divisible by four.

    A sample must span the whole recording to meet every failure.
    """
    folder.mkdir(parents=True, exist_ok=True)
    picture, track = read(source)
    return [write_one(folder, name, picture, track) for name in BUILDERS]


def write_one(folder: Path, name: str, picture: Picture, track: Track) -> Case:
    return Case(name, folder / name, **BUILDERS[name](folder / name, picture, track))


def _case(*names):
    def register(builder):
        BUILDERS.update(dict.fromkeys(names, builder))
        return builder

    return register


def _copy(name, streams=lambda p, t: (p, t), expected=None, **options):
    @_case(name)
    def build(path, picture, track):
        write(path, *streams(picture, track), **options)
        return expected or {}


def _picture(name, change=lambda pixels: pixels, expected=None, **fields):
    _copy(name, lambda p, t: (p.each(change, **fields), t), expected)


def _sound(name, layout, *gains, **fields):
    _copy(name, lambda p, t: (p, t.spread(layout, *gains, **fields)))


def _seconds(track):
    return track.channels.shape[1] / SAMPLE_RATE


def _resized(pixels, width, height):
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def _reordered(picture, **fields):
    return replace(picture, options=_B_FRAMES, **fields)


def _webm(picture, track):
    return replace(picture, codec="libvpx", options=_VP8), replace(track, codec="libopus", rate=48_000)


def _flac(track):
    return replace(track, codec="flac")


def _mp3(track):
    return replace(track, codec="libmp3lame", rate=44_100)


# Containers and clocks

_copy("b-frames.mp4", lambda p, t: (_reordered(p), t))
_copy("b-frames.mkv", lambda p, t: (_reordered(p), _flac(t)))
_copy("b-frames.flv", lambda p, t: (_reordered(p), t))
_copy("b-frames.avi", lambda p, t: (_reordered(p, tick=1 / p.rate), replace(t, codec="pcm_s16le")))
_copy("open-gop.mp4", lambda p, t: (replace(p, options=_B_FRAMES | {"x264-params": "open-gop=1:b-adapt=0"}), t))
_copy("intra-refresh.mp4", lambda p, t: (replace(p, options=X264 | {"intra-refresh": "1"}), t))
_copy("one-key-frame.mp4", lambda p, t: (replace(p, options=X264 | {"g": "9999"}), t))
_copy("starts-late.mp4", lambda p, t: (p.shifted(5), replace(t, start=5)))
_copy("starts-late.mkv", lambda p, t: (p.shifted(3600), replace(_flac(t), start=3600)))
_copy("broadcast.ts", lambda p, t: (_reordered(p).shifted(1000), replace(t, start=1000)))
_copy("clock-wraps.ts", lambda p, t: (p.shifted(95_438), replace(t, start=95_438)))  # 33 bits end at 95,443.7 s.
_copy("fragmented.mp4", movflags="frag_keyframe+delay_moov+default_base_moof")
_copy("codec-delay.webm", _webm)
_copy("no-duration-or-index.webm", _webm, live="1")
_copy("really-matroska.mp4", lambda p, t: (p, _flac(t)), format="matroska")
_copy("no-extension", format="mp4")
_copy("vidéo 100%d #1 [a*?]: 'b' & 会议.MP4", format="mp4")
_copy(
    "dvd.mpg",
    lambda p, t: (
        replace(p.shifted(1), codec="mpeg2video", options={"qmax": "2", "bf": "2"}, tick=1 / p.rate),
        replace(t, codec="mp2", rate=48_000, start=1),
    ),
)
_copy(
    "edit-list.mp4",  # An editor trims without encoding: what lies before zero stays in the file.
    lambda p, t: (
        _reordered(p, frames=[255 - p.frames[0]] * 4 + p.frames, times=[n / p.rate for n in range(-4, 0)] + p.times),
        replace(t, channels=np.hstack([t.channels[:, -8000:], t.channels]), start=-0.5),
    ),
)
_copy(
    "sound-starts-early.mkv",
    lambda p, t: (p.shifted(2), replace(_flac(t), channels=np.pad(t.channels, [(0, 0), (2 * SAMPLE_RATE, 0)]))),
)
_copy(
    "sound-starts-late.mp4",
    lambda p, t: (p, replace(t, channels=t.channels[:, round(_EDGE * SAMPLE_RATE) :], start=_EDGE)),
    {"silent": (0, _EDGE)},
)


@_case("sound-gap.mkv", "sound-gap.ts")
def _sound_gap(path, picture, track):
    """The gap takes the quietest moment, so that no word is lost."""
    width = round(_EDGE * SAMPLE_RATE)
    starts = range(2 * SAMPLE_RATE, track.channels.shape[1] - 2 * SAMPLE_RATE, width // 4)
    start = min(starts, key=lambda start: track.channels[0, start : start + width].std()) / SAMPLE_RATE
    codec = {"codec": "flac", "options": {"frame_size": "256"}} if path.suffix == ".mkv" else {"rate": 48_000}
    # Several frames share one timestamp in MPEG-TS, unless each gets a packet of its own.
    options = {"pes_payload_size": "0"} if path.suffix == ".ts" else {}
    write(path, picture, replace(track, gap=(start, start + _EDGE), **codec), **options)
    return {"silent": (start, start + _EDGE)}


@_case("picture-outlasts-sound.mp4")
def _short_sound(path, picture, track):
    write(path, picture, replace(track, channels=track.channels[:, : -round(_EDGE * SAMPLE_RATE)]))
    return {"silent": (_seconds(track) - _EDGE, _seconds(track))}


def _some_frames(name, wanted):
    @_case(name)
    def build(path, picture, track):
        kept = picture.keep(lambda time: wanted(time, _seconds(track)))
        write(path, _reordered(kept), _flac(track) if path.suffix == ".mkv" else track)
        return {"frame_times": tuple(kept.times)}


_some_frames("variable-rate.mp4", lambda time, _: time < 2 or round(time * 10) % 7 in (0, 1, 4))
_some_frames("long-still.mp4", lambda time, seconds: not 1 < time < seconds - 2)
_some_frames("long-still.mkv", lambda time, seconds: not 1 < time < seconds - 2)
_some_frames("sound-outlasts-picture.mp4", lambda time, seconds: time < seconds / 2)
_some_frames("sound-outlasts-picture.mkv", lambda time, seconds: time < seconds / 2)


# Geometry and colour


def _turned(degrees, mirrored):
    _picture(
        f"rotated-{degrees}{'-mirrored' * mirrored}.mp4",
        lambda pixels: np.rot90(pixels[:, ::-1] if mirrored else pixels, -degrees // 90),
        rotation=(degrees, mirrored),
    )


for _degrees in (0, 90, 180, 270):
    for _mirrored in (False, True) if _degrees else (True,):
        _turned(_degrees, _mirrored)


def _squeezed(pixels):
    return _resized(pixels, pixels.shape[1] // 2, pixels.shape[0])


def _hdr(name, transfer, curve, **encoder):
    """The clean picture as an HDR camera would store it, with white at 203 nits."""
    to_bt2020 = np.float32([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = np.float32(203 * (np.arange(256) / 255) ** 2.2)
    _picture(
        name,
        lambda pixels: (65_535 * curve(nits[pixels] @ to_bt2020.T)).astype(np.uint16),
        layout="yuv420p10le",
        tags={"color_trc": transfer, "color_primaries": 9, "colorspace": 9},
        conversion={"dst_colorspace": "BT2020"},
        **encoder,
    )


def _pq(nits):
    level = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * level) / (1 + 2392 / 128 * level)) ** (2523 / 32)


def _hlg(nits):
    luminance = np.maximum(nits @ np.float32([0.2627, 0.6780, 0.0593]), 1e-6)[..., None] / 1000
    scene = nits / 1000 * luminance ** (-1 / 6)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


_picture("wide-pixels.mp4", _squeezed, tags={"sample_aspect_ratio": Fraction(2)})
_picture(
    "wide-pixels-rotated.mp4",
    lambda pixels: _squeezed(np.rot90(pixels, -1)),
    tags={"sample_aspect_ratio": Fraction(2)},
    rotation=(90, False),
)
_picture("odd-size.mp4", lambda pixels: _resized(pixels, pixels.shape[1] + 1, pixels.shape[0] + 1), layout="yuv444p")
_picture("ten-bit.mp4", layout="yuv420p10le")
_picture("full-range.mp4", tags={"color_range": 2}, conversion={"dst_color_range": "JPEG"})
_picture("bt709.mp4", tags={"colorspace": 1}, conversion={"dst_colorspace": "ITU709"})
_picture("grey.mp4", expected={"grey": True}, layout="gray", tags={"color_range": 2})
_picture(
    "alpha.mov", lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]), codec="qtrle", layout="argb", options={}
)
_hdr("hdr-pq.mp4", 16, _pq)
_hdr("hdr-hlg-hevc.mov", 18, _hlg, codec="libx265", options=_X265)


@_case("interlaced.mp4")
def _interlaced(path, picture, track):
    """At twice the height, so that a field is the clean frame. The second field is the next frame."""
    pairs = zip(picture.frames, [*picture.frames[1:], picture.frames[-1]], strict=True)
    woven = [np.stack(pair, axis=1).repeat(2, axis=2).reshape(2 * len(pair[0]), -1, 3) for pair in pairs]
    options = X264 | {"x264-params": "tff=1"}
    write(path, replace(picture, frames=woven, layout="yuv422p", options=options), track)
    return {}


@_case("size-changes.ts")
def _size_changes(path, picture, track):
    """Two encodes of a stream that a downloader has joined, with one clock."""
    height, width = picture.frames[0].shape[:2]
    split = picture.times[len(picture.times) // 2]
    first = write(
        path, picture.keep(lambda time: time < split).shifted(1), replace(track, start=1, gap=(split + 1, 1e9))
    )
    opening = first.read_bytes()
    rest = picture.keep(lambda time: time >= split).each(lambda rgb: _resized(rgb, width * 3 // 2, height * 3 // 2))
    write(path, rest.shifted(1), replace(track, start=1, gap=(0, split + 1)))
    path.write_bytes(opening + path.read_bytes())
    return {}


# Sound

_sound("centre-speech-5.1.mp4", "5.1", 0, 0, 1, 0, 0, 0, codec="ac3", rate=48_000)
_sound("centre-speech-7.1.mkv", "7.1", 0, 0, 1, 0, 0, 0, 0, 0, codec="flac")
_sound("right-only.mp4", "stereo", 0, 1, rate=44_100)
_sound("phase-inverted.mp4", "stereo", 1, -1)
_sound("rate-11025.mov", "mono", 1, codec="pcm_u8", rate=11_025)
_sound("rate-37801.mov", "mono", 1, codec="pcm_f32le", rate=37_801)
_sound("rate-96000.mov", "stereo", 1, 1, codec="pcm_s24le", rate=96_000)
_copy(
    "second-track-is-default.mp4",
    lambda p, t: (
        p,
        replace(t, channels=t.channels[:, ::-1], disposition=Disposition.dub.value),
        replace(t, disposition=Disposition.default.value),
    ),
)
_copy("no-sound.mp4", lambda p, t: (p,), {"expect": "no sound"})
_copy("no-picture.m4a", lambda p, t: (t,), {"expect": "no picture"})
_copy("no-picture.opus", lambda p, t: (replace(t, codec="libopus", rate=48_000),), {"expect": "no picture"})
_copy("no-picture.wav", lambda p, t: (replace(t, codec="pcm_s16le", rate=44_100),), {"expect": "no picture"})
_copy(
    "variable-bit-rate.mp3",
    lambda p, t: (replace(_mp3(t), options={"abr": "1", "b": "96k"}),),
    {"expect": "no picture"},
)


@_case("cover-art.mp3", "cover-art.m4a")
def _cover_art(path, picture, track):
    cover = replace(picture.keep(lambda time: time == 0), codec="png", layout="rgb24", options={})
    sound, container = (_mp3(track), "mp3") if path.suffix == ".mp3" else (track, "mp4")
    write(path, sound, replace(cover, disposition=Disposition.attached_pic.value), format=container)
    return {"expect": "no picture"}


# Damage


def _failure(reason, good_until=0.0):
    return {"expect": "failure", "reason": reason, "good_until": good_until}


def _position_at(path, seconds):
    with av.open(str(path)) as file:
        start = (file.start_time or 0) / av.time_base
        return next(p.pos for p in file.demux() if p.pos and p.pts and p.pts * p.time_base >= start + seconds)


def _damaged(name, damage, reason, streams=lambda p, t: (p, t), **options):
    @_case(name)
    def build(path, picture, track):
        write(path, *streams(picture, track), **options)
        middle = _seconds(track) / 2
        path.write_bytes(damage(path.read_bytes(), _position_at(path, middle), _position_at(path, middle + 2)))
        return _failure(reason, good_until=middle - 1)


def _cut(data, start, _):
    return data[: start + 20]


def _unfinished(data, start, _):
    return data[:start].ljust(len(data), b"\0")


def _scrambled(data, start, end):
    return data[:start] + np.random.default_rng(0).bytes(end - start) + data[end:]


def _blanked(data, start, end):
    return data[:start] + bytes(end - start) + data[end:]


_damaged("truncated.mp4", _cut, "truncated", movflags="faststart")
_damaged("truncated.webm", _cut, "truncated", _webm)
_damaged("truncated.flv", _cut, "truncated")
_damaged("truncated.avi", _cut, "truncated", lambda p, t: (replace(p, tick=1 / p.rate), replace(t, codec="pcm_s16le")))
_damaged("truncated.wav", _cut, "truncated", lambda p, t: (replace(t, codec="pcm_s16le"),))
_damaged("truncated.flac", _cut, "truncated", lambda p, t: (_flac(t),))
_damaged("truncated.mp3", _cut, "truncated", lambda p, t: (_mp3(t),))
_damaged("unfinished-download.mp4", _unfinished, "damaged", movflags="faststart")
_damaged("unfinished-download.mkv", _unfinished, "truncated", lambda p, t: (p, _flac(t)))
_damaged("corrupt-packets.mp4", _scrambled, "damaged")
_damaged("corrupt-packets.mkv", _blanked, "damaged", lambda p, t: (p, _flac(t)), cluster_time_limit="1000")
_damaged("corrupt-packets.ts", _blanked, "damaged", lambda p, t: (p.shifted(1), replace(t, start=1)))
_damaged("corrupt-packets.flac", _blanked, "damaged", lambda p, t: (_flac(t),))
_damaged("corrupt-packets.mp3", _blanked, "damaged", lambda p, t: (_mp3(t),))


_damaged("corrupt-packets.opus", _blanked, "damaged", lambda p, t: (replace(t, codec="libopus", rate=48_000),))
_damaged("corrupt-hevc.mp4", _scrambled, "damaged", lambda p, t: (replace(p, codec="libx265", options=_X265), t))


@_case("captured-from-mid-stream.ts")
def _mid_stream(path, picture, track):
    """It opens with frames whose key frame came before the capture, and which no player shows."""
    lead_in = replace(picture, frames=picture.frames[:10], times=[1 + n / picture.rate for n in range(10)])
    start = float(1 + 10 / picture.rate)
    joined = replace(
        picture, frames=lead_in.frames + picture.frames, times=lead_in.times + picture.shifted(start).times
    )
    whole = write(path, joined, replace(track, start=start)).read_bytes()
    path.write_bytes(whole[_position_at(path, float(3 / picture.rate)) :])
    return {}


@_case("stopped-in-mid-frame.ts")
def _stopped(path, picture, track):
    whole = write(path, picture.shifted(1), replace(track, start=1)).read_bytes()
    with av.open(str(path)) as file:
        last = [packet for packet in file.demux(video=0) if packet.size][-1]
    path.write_bytes(whole[: last.pos + 100 + last.size // 3])
    return {"frame_times": tuple(picture.times[:-1])}


@_case("truncated-before-index.mp4")
def _no_index(path, picture, track):
    os.truncate(path, write(path, picture, track).stat().st_size // 2)
    return _failure("cut short")


@_case("joined.ts")
def _joined(path, picture, track):
    path.write_bytes(2 * write(path, picture, track).read_bytes())
    return _failure("run backwards")


@_case("raw-stream.h264")
def _raw_stream(path, picture, track):
    write(path, picture)
    return _failure("no supported media format")


@_case("photo.jpg")
def _photo(path, picture, track):
    Image.fromarray(picture.frames[0]).save(path)
    return _failure("still image")


@_case("archive.mp4")
def _archive(path, picture, track):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("clip.mp4", "")
    return _failure("archive")


@_case("folder.mp4")
def _folder(path, picture, track):
    path.mkdir(exist_ok=True)
    return _failure("is a folder")


def _not_media(name, content, reason):
    @_case(name)
    def build(path, picture, track):
        path.write_bytes(content)
        return _failure(reason)


BUILDERS["missing.mp4"] = lambda *_: _failure("does not exist")
_not_media("empty.mp4", b"", "is empty")
_not_media("noise.mp4", np.random.default_rng(1).bytes(20_000), "damaged")
_not_media("sign-in-page.mp4", b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "web page")
_not_media("server-error.mp4", b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "server's error")
_not_media("lfs-pointer.mp4", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS")
_not_media("concat.mp4", b"ffconcat version 1.0\nfile b-frames.mp4\n", "playlist")
_not_media("playlist.m3u8", b"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nbroadcast.ts\n#EXT-X-ENDLIST\n", "playlist")
