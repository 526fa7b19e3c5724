"""How the people of a last frame looked a little earlier. Nothing is computed until somebody is asked for."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from PIL import Image

from mmsi.attribution.appearance import Embeddings
from mmsi.attribution.boxes import Detection, crop
from mmsi.attribution.cuts import last_shot_start
from mmsi.attribution.following import follow_back
from mmsi.media import Frame
from mmsi.records import Box

_HOW_FAR_BACK = (0.5, 1.0)  # As shares of the shot's frames. Neighbouring frames are too alike to add much.


class SecondLooks:
    def __init__(
        self, frames: Sequence[Frame], found: Sequence[Detection], embed: Callable[[Iterable[Image.Image]], Embeddings]
    ) -> None:
        """`frames` are in time order, and `found` are the people of the last."""
        self._frames, self._found, self._embed = frames, found, embed
        self._paths: dict[int, dict[int, Box]] = {}

    def each(self) -> list[Callable[[list[int]], dict[int, Embeddings]]]:
        return [partial(self._look, share) for share in _HOW_FAR_BACK]

    def _look(self, share: float, people: list[int]) -> dict[int, Embeddings]:
        index = int((1 - share) * (len(self._shot) - 1))
        # In a short shot both looks fall on one frame, which must count once.
        boxes = {number: box for number in people if (box := self._path(number).pop(index, None))}
        return dict(zip(boxes, self._embed(crop(self._shot[index], box) for box in boxes.values()), strict=True))

    def _path(self, number: int) -> dict[int, Box]:
        if number not in self._paths:
            times = [frame.time for frame in self._frames[-len(self._shot) :]]
            self._paths[number] = follow_back(self._found[number].box, self._shot, times)
        return self._paths[number]

    @cached_property
    def _shot(self) -> list[Image.Image]:
        images = [frame.image() for frame in self._frames]
        return images[last_shot_start(images) :]
