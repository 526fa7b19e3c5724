"""The quick way to RGB gives the pixels of FFmpeg's plain one."""

import av
import numpy as np
import pytest
from av.video.reformatter import Interpolation

from operators.decode.pixels import Renderer


@pytest.mark.parametrize(
    "layout", ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "nv12", "gray", "bgr24"]
)
@pytest.mark.parametrize("size", [800, 45])
def test_planes_give_the_pixels_of_packed_rgb(layout, size):
    noise = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(noise, "rgb24").reformat(format=layout)
    image = Renderer()(frame, 1.0, size)
    exact = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    packed = frame.reformat(*image.size, "rgb24", interpolation=exact).to_ndarray()
    assert np.array_equal(image, packed)
