"""A reference voice or image as the content of a file, without loss."""

import io
import wave

from PIL import Image

from mmsi.media import SAMPLE_RATE, Sound, Waveform


def wav(waveform: Waveform) -> bytes:
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(Sound.from_waveform(waveform).samples.astype("<i2").tobytes())
    return content.getvalue()


def png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()
