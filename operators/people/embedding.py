"""Running the detector and the appearance model over frames and reference images, in batches."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from mmsi.attribution.appearance import Embeddings, FrameDetections, averaged
from mmsi.attribution.boxes import crop
from mmsi.grouping import groups
from mmsi.media import Frame
from operators.decode.references import load_image

if TYPE_CHECKING:
    from operators.people.models import Detector, Embedder


CROPS_PER_FRAME = 8  # A crop is so much smaller than a frame that its batches can be this much larger.
_KEPT_REFERENCES = 1024

Views = tuple[float, ...]
"""The shares of a crop's height, from the top, that each get an embedding."""


@dataclass(frozen=True, slots=True, eq=False)
class Reference:
    embedding: Embeddings  # Views by features.
    tallness: float  # The image's height over its width.


class PersonEmbedder:
    def __init__(
        self, detector: "Detector", embedder: "Embedder", views: Views, batch_size: int, *, mirrors: bool = False
    ) -> None:
        """`views` are the references'. With `mirrors` each is averaged with its mirror image, as people turn round."""
        self._detector, self._embedder, self._views, self._batch_size = detector, embedder, views, batch_size
        self._mirrors = mirrors
        self._references: OrderedDict[str, Reference] = OrderedDict()

    def detect(self, frames: Iterable[Frame], views: Views) -> dict[Frame, FrameDetections]:
        """The people in each distinct frame."""
        detected = {}
        for batch in self._frame_batches(frames):
            images = list(batch.values())
            found = self._detector(images)
            crops = (crop(image, one.box) for image, people in zip(images, found, strict=True) for one in people)
            embeddings = np.split(self.embed(crops, views), np.cumsum([len(people) for people in found])[:-1])
            for (frame, image), people, embedded in zip(batch.items(), found, embeddings, strict=True):
                detected[frame] = FrameDetections(frame.time, image.width / image.height, tuple(people), embedded)
        return detected

    def references(self, locations: Iterable[str]) -> dict[str, Reference]:
        """The most recently used are remembered."""
        wanted = list(dict.fromkeys(locations))
        for new in groups([location for location in wanted if location not in self._references], self._batch_size):
            self._references.update(zip(new, self._as_references(list(map(load_image, new))), strict=True))
        embedded = {location: self._references[location] for location in wanted}
        for location in wanted:
            self._references.move_to_end(location)
        while len(self._references) > _KEPT_REFERENCES:
            self._references.popitem(last=False)
        return embedded

    def embed(self, crops: Iterable[Image.Image], views: Views) -> Embeddings:
        parts = (crop(image, (0, 0, 1, share)) for image in crops for share in views)
        vectors = [self._embedder(batch) for batch in groups(parts, self._batch_size * CROPS_PER_FRAME)]
        if not vectors:
            return np.zeros((0, len(views), 0), np.float32)
        return np.concatenate(vectors).reshape(-1, len(views), vectors[0].shape[-1])

    def _as_references(self, images: Sequence[Image.Image]) -> list[Reference]:
        embeddings = self.embed(images, self._views)
        if self._mirrors:
            embeddings = averaged([embeddings, self.embed(map(ImageOps.mirror, images), self._views)])
        return [Reference(own, image.height / image.width) for own, image in zip(embeddings, images, strict=True)]

    def _frame_batches(self, frames: Iterable[Frame]) -> Iterator[dict[Frame, Image.Image]]:
        """Frames of one size at a time: padding would make a frame's boxes depend on its neighbours."""
        waiting: defaultdict[tuple[int, int], dict[Frame, Image.Image]] = defaultdict(dict)
        for frame in dict.fromkeys(frames):
            image = frame.image()
            waiting[image.size][frame] = image
            if len(waiting[image.size]) == self._batch_size:
                yield waiting.pop(image.size)
        yield from waiting.values()
