"""Following a box back by its pixels."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mmsi.attribution.boxes import iou
from mmsi.attribution.following import follow_back

SIZE = (320, 180)
TIMES = [0.0, 0.5, 1.0, 1.5]


def box_at(left):
    return (left / SIZE[0], 60 / SIZE[1], (left + 20) / SIZE[0], 120 / SIZE[1])


def picture(*people, light=1.0):
    """Each person is a left edge and the colour of a coat."""
    image = Image.new("RGB", SIZE, (150, 150, 150))
    for left, coat in people:
        ImageDraw.Draw(image).rectangle((left, 60, left + 19, 89), coat)
        ImageDraw.Draw(image).rectangle((left, 90, left + 19, 119), (20, 20, 60))
    return Image.fromarray((np.asarray(image) * light).astype(np.uint8))


def test_a_walker_is_followed_past_somebody_in_another_coat():
    lefts = [80, 105, 130, 155]
    images = [picture((155, "green"), (left, "red"), light=0.7 + 0.1 * n) for n, left in enumerate(lefts)]
    path = follow_back(box_at(155), images, TIMES)
    assert path.keys() == {0, 1, 2}
    assert all(iou(box, box_at(lefts[index])) > 0.8 for index, box in path.items())


def test_pictures_in_which_nothing_changed_are_left_out():
    still = picture((100, "red"))
    assert follow_back(box_at(100), [picture((100, "red"), light=0.7), still, still, still], TIMES).keys() == {0}


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0.999, 0.999, 1, 1), (0, 0.2, 0.001, 0.9), (0, 0.5, 1, 0.501)])
@pytest.mark.parametrize("times", [TIMES, [0.0, 100.0, 200.0, 200.001]])
def test_any_box_and_any_times_give_boxes_on_the_picture(box, times):
    images = [Image.fromarray(np.random.default_rng(n).integers(0, 256, (18, 32, 3), np.uint8)) for n in range(4)]
    for left, top, right, bottom in follow_back(box, images, times).values():
        assert 0 <= left < right <= 1
        assert 0 <= top < bottom <= 1
