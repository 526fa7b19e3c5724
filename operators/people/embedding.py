"""Running the detector and the appearance model over frames and reference images, in batches."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from mmsi.attribution.appearance import Embeddings, FrameDetections
from mmsi.attribution.boxes import crop
from mmsi.grouping import groups
from mmsi.media import Frame
from operators.decode.references import load_image

if TYPE_CHECKING:
    from operators.people.models import Detector, Embedder


CROPS_PER_FRAME = 8  # A crop is so much smaller than a frame that its batches can be this much larger.
_KEPT_REFERENCES = 1024


class PersonEmbedder:
    def __init__(self, detector: "Detector", embedder: "Embedder", views: Sequence[float], batch_size: int) -> None:
        """`views` are the shares of a crop's height, from the top, that each get an embedding."""
        self._detector, self._embedder, self._views, self._batch_size = detector, embedder, views, batch_size
        self._references: OrderedDict[str, Embeddings] = OrderedDict()

    def detect(self, frames: Iterable[Frame]) -> dict[Frame, FrameDetections]:
        """The people in each distinct frame."""
        detected = {}
        for batch in self._frame_batches(frames):
            images = list(batch.values())
            found = self._detector(images)
            crops = (crop(image, one.box) for image, people in zip(images, found, strict=True) for one in people)
            embeddings = np.split(self._embed(crops), np.cumsum([len(people) for people in found])[:-1])
            for (frame, image), people, embedded in zip(batch.items(), found, embeddings, strict=True):
                detected[frame] = FrameDetections(frame.time, image.width / image.height, tuple(people), embedded)
        return detected

    def references(self, locations: Iterable[str]) -> dict[str, Embeddings]:
        """The views of each reference image. The most recently used are remembered."""
        wanted = list(dict.fromkeys(locations))
        new = [location for location in wanted if location not in self._references]
        self._references.update(zip(new, self._embed(map(load_image, new)), strict=True))
        embedded = {location: self._references[location] for location in wanted}
        for location in wanted:
            self._references.move_to_end(location)
        while len(self._references) > _KEPT_REFERENCES:
            self._references.popitem(last=False)
        return embedded

    def _frame_batches(self, frames: Iterable[Frame]) -> Iterator[dict[Frame, Image.Image]]:
        """Frames of one size at a time: padding would make a frame's boxes depend on its neighbours."""
        waiting: defaultdict[tuple[int, int], dict[Frame, Image.Image]] = defaultdict(dict)
        for frame in dict.fromkeys(frames):
            image = frame.image()
            waiting[image.size][frame] = image
            if len(waiting[image.size]) == self._batch_size:
                yield waiting.pop(image.size)
        yield from waiting.values()

    def _embed(self, crops: Iterable[Image.Image]) -> Embeddings:
        parts = (crop(image, (0, 0, 1, share)) for image in crops for share in self._views)
        vectors = [self._embedder(batch) for batch in groups(parts, self._batch_size * CROPS_PER_FRAME)]
        if not vectors:
            return np.zeros((0, len(self._views), 0), np.float32)
        return np.concatenate(vectors).reshape(-1, len(self._views), vectors[0].shape[-1])
