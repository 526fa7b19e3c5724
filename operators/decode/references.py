"""Participants' reference voices and images."""

import io
import warnings
from contextlib import closing

import numpy as np
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin

from mmsi.media import Waveform
from operators.decode import probe
from operators.decode.limits import MAX_PHOTO_BYTES, MAX_PHOTO_PIXELS, MAX_VOICE_SECONDS
from operators.decode.pixels import fitted
from operators.decode.recording import open_recording
from operators.decode.source import Source

PHOTO_SIZE = 2048
"""A photo is scaled down to fit a square of this many pixels. No model looks at more."""

_PHOTO_FORMATS = ("PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
_SILENCE = 1e-4  # -80 dB: the last bits of a muted microphone.
_MIN_VOICE_SECONDS = 0.1
_TOO_LARGE = "is too large for a reference photo. Crop it to the person and save it as JPEG."


def load_voice(location: str) -> Waveform:
    """The whole file's sound."""
    with open_recording(location) as recording:
        if recording.duration > MAX_VOICE_SECONDS:
            raise recording.error(
                f"lasts {recording.duration:.0f} s; the limit for a reference voice is {MAX_VOICE_SECONDS:g} s. "
                "Cut out 5 to 10 s in which only this person speaks."
            )
        sound = recording.sound(0, recording.duration)
    remedy = "Give a recording of the person speaking for about 5 s."
    if sound is None:
        raise recording.error(f"has no sound. {remedy}")
    if sound.end < _MIN_VOICE_SECONDS:
        raise recording.error(f"is too short to hold a voice ({sound.end:.2f} s). {remedy}")
    waveform = sound.waveform()
    if np.ptp(waveform) < 2 * _SILENCE:
        raise recording.error(f"is silent. {remedy}")
    return waveform


def load_image(location: str) -> Image.Image:
    """The photo as a viewer shows it: upright, in sRGB, on white where it is transparent."""
    with closing(Source(location)) as source:
        probe.refuse_non_media(source)
        if source.size > MAX_PHOTO_BYTES:
            raise source.error(_TOO_LARGE)
        data = source.read(0, source.size)
        if probe.is_heic(source):
            _register_heic(source)
        try:
            with warnings.catch_warnings(action="ignore"):  # Of large pictures and of odd EXIF data.
                return _as_viewed(_opened(data))
        except Image.DecompressionBombError as error:
            raise source.error(_TOO_LARGE) from error
        except Image.UnidentifiedImageError as error:
            raise source.error("is not a readable image. Export it as JPEG or PNG.") from error
        except Exception as error:  # Each of Pillow's formats has errors of its own.
            raise source.error(f"is a damaged or truncated image ({error}). Copy it again.") from error


def _register_heic(source: Source) -> None:
    try:
        import pi_heif
    except ImportError as error:
        remedy = "Install it with `pip install 'omni-mmsi[heic]'`, or export the photo as JPEG."
        raise source.error(f"is a HEIC photo, which needs the `heic` extra. {remedy}") from error
    pi_heif.register_heif_opener()


def _opened(data: bytes) -> Image.Image:
    # JPEG can be decoded at an eighth of its size, so it need not obey Pillow's lower limit on pixels.
    file = io.BytesIO(data)
    is_jpeg = data.startswith(b"\xff\xd8\xff")
    formats = [*_PHOTO_FORMATS, *Image.OPEN.keys() & {"HEIF"}]
    image = JpegImagePlugin.JpegImageFile(file) if is_jpeg else Image.open(file, formats=formats)
    if image.width * image.height > MAX_PHOTO_PIXELS:
        raise Image.DecompressionBombError
    image.draft(None, fitted(*image.size, PHOTO_SIZE))
    return image


def _as_viewed(stored: Image.Image) -> Image.Image:
    profile = stored.info.get("icc_profile")
    image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255.
        levels = np.nan_to_num(np.asarray(image, np.float32))
        white = 65_535 if image.mode.startswith("I;16") else next((w for w in (1, 255) if levels.max() <= w), 65_535)
        image = Image.fromarray(np.rint(levels.clip(0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "CMYK":
        image = image.convert("RGB")
    image.thumbnail((PHOTO_SIZE, PHOTO_SIZE))
    image = (_in_srgb(image, profile) if profile else image).convert("RGB")
    image.info.clear()
    return image


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # Viewers, too, ignore a profile that does not fit the picture.
        return image
