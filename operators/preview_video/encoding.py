"""A video and its overlay as an MP4 file that any player opens: H.264 and AAC."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

import av
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, VideoReformatter
from PIL import Image

from mmsi.media import SAMPLE_RATE, Frame, Sound
from operators.preview_video.overlay import Overlay
from operators.preview_video.reading import RATE, Video

_WITHOUT_PICTURE = (640, 360)
_BACKGROUND = (32, 32, 36)
_MIN_LONG_SIDE = 480  # Text is illegible on a smaller picture.
_BT709 = 1


def encode(video: Video, overlay: Overlay, file: str) -> Iterator[float]:
    """Yields the seconds encoded so far, after each span."""
    first = next(video.spans)
    size, has_sound = _size(first.frames[0]), first.sound is not None
    spans = chain([first], video.spans)
    scaler, frames, samples = VideoReformatter(), 0, 0
    with av.open(file, "w", format="mp4", container_options={"movflags": "+faststart"}) as container:
        picture = _picture_stream(container, size)
        track = container.add_stream("aac", SAMPLE_RATE, layout="mono", bit_rate=64_000) if has_sound else None
        for span in spans:
            for time, shown in zip(span.times, span.frames, strict=True):
                # A frame of another shape is stretched, so that boxes stay on their people.
                image = shown.image().resize(size) if shown else Image.new("RGB", size, _BACKGROUND)
                overlay.draw(image, time, video.duration)
                frame = scaler.reformat(
                    av.VideoFrame.from_image(image),
                    format="yuv420p",
                    dst_colorspace=_BT709,
                    dst_color_range=ColorRange.MPEG,
                )
                frame.pts, frame.time_base = frames, Fraction(1, RATE)
                container.mux(picture.encode(frame))
                frames += 1
            if track and span.sound and len(span.sound.samples):
                container.mux(track.encode(audio_frame(span.sound, samples)))
                samples += len(span.sound.samples)
            yield min(frames / RATE, video.seconds)
        for stream in filter(None, (picture, track)):
            container.mux(stream.encode(None))


def _picture_stream(container: Any, size: tuple[int, int]) -> Any:
    stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "23"}, width=size[0], height=size[1])
    stream.pix_fmt = "yuv420p"
    codec = stream.codec_context
    codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    return stream


def _size(frame: Frame | None) -> tuple[int, int]:
    """Even, as H.264 needs."""
    if frame is None:
        return _WITHOUT_PICTURE
    width, height = frame.image().size
    scale = max(1.0, _MIN_LONG_SIDE / max(width, height))
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)


def audio_frame(sound: Sound, first_sample: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(sound.waveform()[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, first_sample, Fraction(1, SAMPLE_RATE)
    return frame
