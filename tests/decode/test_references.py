import io
import struct
import sys
import wave
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from mmsi.errors import SampleError
from mmsi.media import SAMPLE_RATE, Sound
from operators.decode.references import PHOTO_SIZE, load_image, load_voice
from tests.support.media_checks import assert_same_sound, difference
from tests.support.media_files import Track, pattern, warble, write

PHOTO = Image.fromarray(pattern(1).frames[2])
TURN = Image.Transpose


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            [
                TURN.FLIP_LEFT_RIGHT,
                TURN.ROTATE_180,
                TURN.FLIP_TOP_BOTTOM,
                TURN.TRANSPOSE,
                TURN.ROTATE_90,
                TURN.TRANSVERSE,
                TURN.ROTATE_270,
            ],
            2,
        )
    ),
)
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PHOTO.transpose(stored).save(tmp_path / f"a{suffix}", exif=exif)
    assert difference(load_image(str(tmp_path / f"a{suffix}")), PHOTO) < 4


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "CMYK"), ("a.tiff", "CMYK"), ("a.png", "RGBA"), ("a.gif", "RGB"), ("a.avif", "RGB"), ("a.bmp", "RGB")],
)
def test_colour_modes_become_rgb(tmp_path, name, mode):
    PHOTO.convert(mode).save(tmp_path / name)
    image = load_image(str(tmp_path / name))
    assert image.mode == "RGB"
    assert difference(image, PHOTO) < 4


@pytest.mark.parametrize(("name", "scale"), [("a.png", np.uint16(257)), ("a.tiff", np.float32(1 / 255))])
def test_deep_grey_is_scaled_and_not_clipped(tmp_path, name, scale):
    grey = PHOTO.convert("L")
    Image.fromarray(np.asarray(grey) * scale).save(tmp_path / name)
    assert difference(load_image(str(tmp_path / name)), grey.convert("RGB")) == 0


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_what_is_transparent_becomes_white(tmp_path, mode, options):
    Image.new(mode, (8, 8)).save(tmp_path / "a.png", **options)
    assert np.asarray(load_image(str(tmp_path / "a.png"))).min() == 255


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    Image.merge("RGB", PHOTO.split()[::-1]).save(tmp_path / "swapped.png", icc_profile=red_for_blue)
    PHOTO.save(tmp_path / "broken.png", icc_profile=b"no profile")
    assert difference(load_image(str(tmp_path / "swapped.png")), PHOTO) < 1
    assert difference(load_image(str(tmp_path / "broken.png")), PHOTO) == 0


def test_a_large_photo_is_scaled_down(tmp_path):
    PHOTO.resize((9000, 600), Image.Resampling.NEAREST).save(tmp_path / "a.jpg")
    image = load_image(str(tmp_path / "a.jpg"))
    assert image.width == PHOTO_SIZE
    assert difference(image.resize(PHOTO.size, Image.Resampling.BOX), PHOTO) < 4


def encoded(kind):
    file = io.BytesIO()
    PHOTO.save(file, kind)
    return file.getvalue()


def png_claiming(side):
    png = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


BAD_PHOTOS = {
    "is empty": b"",
    "web page": b"<html>Not found</html>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "truncated": encoded("JPEG")[:-200],
    "damaged": encoded("PNG")[:300],
    "too large": png_claiming(50_000),
    "not a readable image": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n",
}


@pytest.mark.parametrize("reason", BAD_PHOTOS)
def test_a_bad_photo_is_refused_with_its_cause(tmp_path, reason):
    (tmp_path / "a.jpg").write_bytes(BAD_PHOTOS[reason])
    with pytest.raises(SampleError, match=rf"a\.jpg .*{reason}"):
        load_image(str(tmp_path / "a.jpg"))


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.m4a", "aac", 44_100),
        ("a.ogg", "libopus", 48_000),
        ("a.webm", "libopus", 48_000),
        ("a.mp3", "libmp3lame", 22_050),
        ("b.m4a", "alac", 44_100),
        ("a.caf", "pcm_s16le", 44_100),
        ("a.aiff", "pcm_s16be", 32_000),
        ("a.wav", "pcm_mulaw", 8000),
        ("b.wav", "adpcm_ms", 16_000),
    ],
)
def test_a_voice_note_sounds_like_the_original(tmp_path, name, codec, rate):
    track = warble(2)
    voice = load_voice(str(write(tmp_path / name, replace(track, codec=codec, rate=rate))))
    assert voice.dtype == np.float32
    assert len(voice) / SAMPLE_RATE == pytest.approx(2, abs=0.1)
    assert_same_sound(Sound.from_waveform(voice), track)


def test_an_amr_note_is_read(tmp_path):
    """PyAV has no AMR encoder, but any 31 bytes are a valid frame of 20 ms."""
    noise = np.random.default_rng(0)
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + b"".join(b"\x3c" + noise.bytes(31) for _ in range(100)))
    assert len(load_voice(str(tmp_path / "a.amr"))) == 2 * SAMPLE_RATE


@pytest.mark.parametrize(
    ("name", "stream", "reason"),
    [
        ("a.wav", Track(np.zeros((1, 16_000)), codec="pcm_s16le"), "is silent"),
        ("a.wav", replace(warble(0.01), codec="pcm_s16le"), "too short"),
        ("a.mp4", pattern(1), "has no sound"),
    ],
)
def test_a_voice_note_without_a_voice_is_refused(tmp_path, name, stream, reason):
    with pytest.raises(SampleError, match=reason):
        load_voice(str(write(tmp_path / name, stream)))


def test_a_header_without_sound_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
    with pytest.raises(SampleError, match="empty"):
        load_voice(str(tmp_path / "a.wav"))


def test_a_whole_meeting_is_no_reference_voice(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 1, 1000, 0, "NONE", ""))
        file.writeframes(bytes(601_000))
    with pytest.raises(SampleError, match="lasts 601 s; the limit"):
        load_voice(str(tmp_path / "a.wav"))


HEIC = Path(__file__).with_name("files") / "tiled-and-turned.heic"


def test_a_heic_photo_is_joined_from_its_tiles_and_turned_upright():
    """Stored as a phone does: 192 by 128 in six tiles, red at the top left, with a quarter turn clockwise."""
    pytest.importorskip("pi_heif")
    image = load_image(str(HEIC))
    assert image.size == (128, 192)
    corners = [image.getpixel(place) for place in ((10, 10), (118, 10), (118, 182))]
    assert np.allclose(corners, [(30, 30, 200), (200, 30, 30), (30, 200, 30)], atol=12)


def test_without_its_extra_a_heic_photo_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(SampleError, match=r"omni-mmsi\[heic\]"):
        load_image(str(HEIC))
