"""Skipping frames that nobody asked for never changes those that somebody did."""

from fractions import Fraction

import av
import numpy as np
import pytest

from mmsi.media import FrameRequest
from operators.decode import picture
from operators.decode.recording import open_recording
from operators.decode.skipping import Unwanted


def write(file, milliseconds, options):
    backdrop = np.random.default_rng(0).integers(0, 256, (6, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", 25, {"x264-params": f"b-adapt=0:keyint=30:{options}"})
        stream.width, stream.height = 64, 48
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(backdrop[:, number : number + 64].copy(), "rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.mark.parametrize("options", ["bframes=3", "bframes=5:b-pyramid=none", "bframes=3:open-gop=1"])
@pytest.mark.parametrize("gaps", [[40], [10, 40, 40, 300]], ids=["steady", "variable"])
def test_frames_are_those_of_decoding_everything(tmp_path, monkeypatch, options, gaps):
    random, file, verdicts = np.random.default_rng(0), str(tmp_path / "clip.mp4"), []
    write(file, milliseconds := np.cumsum([0, *random.choice(gaps, 120)]), options)
    times = [random.uniform(0, milliseconds[-1] / 1000 + 0.1, count) for count in (1, 2, 5, 12, 30, 200)]
    times.append(milliseconds[::7] / 1000)

    class Watched(Unwanted):
        def __call__(self, packet):
            verdicts.append(super().__call__(packet))
            return verdicts[-1]

    def read(unwanted):
        monkeypatch.setattr(picture, "Unwanted", unwanted)
        with open_recording(file) as recording:
            return [recording.frames(FrameRequest(float(time), 64) for time in own) for own in times]

    assert read(Watched) == read(lambda _: Unwanted(()))
    assert any(verdicts)
