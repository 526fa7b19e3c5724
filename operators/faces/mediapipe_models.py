"""MediaPipe's face detector, face mesh and iris model, run by LiteRT."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.special import expit

from mmsi.settings.faces import MEDIAPIPE, FacesSettings
from operators.faces.patches import Points, Region
from operators.packaged_weights import PackagedWeights
from operators.runtime import Runtime, loading

_FILES = {
    "face_detection_full_range_sparse.tflite": "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    "face_landmark.tflite": "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    "iris_landmark.tflite": "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f",
}
# The last release that holds the files. Its own library pins numpy below 2, and is not needed to run them.
_WEIGHTS = PackagedWeights(
    "mediapipe==0.10.21", "faces.landmarks", _FILES, ("--platform=manylinux_2_28_x86_64", "--python-version=3.11")
)
_SIZE, _EYE_SIZE, _ANCHORS = 192, 64, 48
_TILE, _TILE_OVERLAP = 512, 96  # Pixels. In a tile a face of 40 pixels still spans 15 of the detector's.
_LEAST_CONFIDENCE = 0.5
_MARGIN, _EYE_MARGIN = 1.5, 2.3  # The framing that the mesh and the iris model were trained on.
_NOSE_DEPTH = 0.7  # In front of the ears, in widths of the head.

# Points of the mesh. Left and right are the picture's.
_EYES = ((33, 133), (362, 263))
_ALIGNMENT = [33, 133, 362, 263, 2]
_UPPER_LIP, _LOWER_LIP = [82, 13, 312], [87, 14, 317]
_BRIDGE, _UNDER_NOSE, _FOREHEAD, _CHIN = 168, 2, 10, 152
_LEFT_SIDE, _RIGHT_SIDE = [33, 234, 93], [263, 454, 323]


@dataclass(frozen=True, slots=True, eq=False)
class DetectedFace:
    centre: complex
    size: float
    confidence: float
    points: Points  # The eyes, the nose, the mouth and the ears.

    @property
    def region(self) -> Region:
        # In profile the eyes nearly coincide, but they stay above the mouth.
        down = self.points[3] - self.points[:2].mean()
        return Region(self.centre, complex(np.exp(1j * np.angle(-1j * down))) * self.size * _MARGIN)

    @property
    def yaw(self) -> float:
        """Radians to the picture's right, from how far the nose is out of the middle between the ears."""
        _, _, nose, _, one_ear, other_ear = self.points.real
        return math.atan2((nose - (one_ear + other_ear) / 2) / _NOSE_DEPTH, abs(other_ear - one_ear))


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    points: Points
    depths: NDArray[np.float64]  # In pixels, away from the camera.

    @property
    def region(self) -> Region:
        """Where to look for this face in the next frame."""
        turn = np.exp(1j * np.angle(-1j * (self.points[_CHIN] - self.points[_FOREHEAD])))
        upright = self.points / turn
        low, high = (complex(edge(upright.real), edge(upright.imag)) for edge in (np.min, np.max))
        return Region((low + high) / 2 * turn, max((high - low).real, (high - low).imag) * _MARGIN * turn)

    @property
    def alignment_points(self) -> Points:
        return self.points[_ALIGNMENT]

    @property
    def mouth(self) -> float:
        """The gap between the lips, in lengths of the nose, which a turn of the head does not shorten."""
        gap = np.abs(self.points[_UPPER_LIP] - self.points[_LOWER_LIP]).mean()
        return float(gap / np.linalg.norm(self._in_space([_BRIDGE]) - self._in_space([_UNDER_NOSE])))

    @property
    def pose(self) -> tuple[float, float]:
        """Where the head points, in radians to the picture's right and downwards."""
        across = self._in_space(_RIGHT_SIDE) - self._in_space(_LEFT_SIDE)
        x, y, z = np.cross(self._in_space([_CHIN]) - self._in_space([_FOREHEAD]), across)
        return math.atan2(x, -z), math.atan2(y, math.hypot(x, z))

    def _in_space(self, indices: list[int]) -> NDArray[np.float64]:
        point = self.points[indices].mean()
        return np.array([point.real, point.imag, self.depths[indices].mean()])


class MediaPipe:
    def __init__(self, settings: FacesSettings, runtime: Runtime) -> None:
        name = settings.landmarks
        folder = _WEIGHTS.fetch() if name == MEDIAPIPE else runtime.fetch(name, "faces.landmarks", list(_FILES))
        with loading(name, "faces.landmarks"):
            self._detector, self._mesh, self._iris = (_Network(folder / file) for file in _FILES)

    def detect(self, image: Image.Image, *, small_faces: bool = True) -> list[DetectedFace]:
        """The surest first."""
        found = [face for tile in _tiles(image.size, small_faces) for face in self._detect_in(image, tile)]
        return _distinct(found)

    def mesh(self, image: Image.Image, region: Region, *, mirrored: bool = False) -> Mesh | None:
        """None if the region shows no face. With `mirrored`, the mesh of the region's mirror image, in its place."""
        patch = region.cut(image, _SIZE)
        points, presence = self._mesh(np.asarray(ImageOps.mirror(patch) if mirrored else patch, np.float32) / 255)
        if presence.item() < 0:
            return None
        x, y, z = points.reshape(-1, 3).T.astype(np.float64) / _SIZE
        return Mesh(region.placed(x + 1j * y), z * abs(region.across))

    def iris_offset(self, image: Image.Image, mesh: Mesh) -> float:
        """How far the irises are to the picture's right of the eyes' middles, in widths of an eye."""
        offsets, widths = [], []
        for flipped, (left, right) in enumerate(mesh.points[list(corners)] for corners in _EYES):
            patch = Region((left + right) / 2, (right - left) * _EYE_MARGIN).cut(image, _EYE_SIZE)
            contour, iris = self._iris(np.asarray(ImageOps.mirror(patch) if flipped else patch, np.float32) / 255)
            outer, inner = contour.reshape(-1, 3)[[0, 8], 0]
            offset = (iris[0, 0] - (outer + inner) / 2) / max(1.0, abs(inner - outer))
            offsets.append(-offset if flipped else offset)
            widths.append(abs(right - left) ** 2)  # The far eye of a turned head says little.
        return float(np.average(offsets, weights=widths))

    def _detect_in(self, image: Image.Image, tile: tuple[int, int, int]) -> list[DetectedFace]:
        left, top, side = tile
        patch = image.crop((left, top, left + side, top + side))
        patch = patch.resize((_SIZE, _SIZE), Image.Resampling.BILINEAR, reducing_gap=1.0)
        shapes, logits = (each[0] for each in self._detector(np.asarray(patch, np.float32) / 127.5 - 1))
        found = []
        for index in np.flatnonzero(expit(logits[:, 0]) >= _LEAST_CONFIDENCE):
            row, column = divmod(int(index), _ANCHORS)
            anchor = complex(left, top) + complex(column + 0.5, row + 0.5) / _ANCHORS * side
            centre, size, *points = (shapes[index, ::2] + 1j * shapes[index, 1::2]) / _SIZE * side
            confidence = float(expit(logits[index, 0]))
            found.append(
                DetectedFace(anchor + complex(centre), float(size.real), confidence, anchor + np.array(points))
            )
        return _distinct(found)


class _Network:
    def __init__(self, file: Path) -> None:
        # One thread: these are too small to gain from more.
        self._interpreter = Interpreter(str(file), num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [each["index"] for each in self._interpreter.get_output_details()]

    def __call__(self, pixels: NDArray[np.floating]) -> list[NDArray[np.float32]]:
        self._interpreter.set_tensor(self._input, pixels[None])
        self._interpreter.invoke()
        return list(map(self._interpreter.get_tensor, self._outputs))


def _tiles(size: tuple[int, int], small_faces: bool) -> Iterator[tuple[int, int, int]]:
    """Squares, as left, top and side: the whole picture, and for small faces a grid over it."""
    longer = max(size)
    yield (size[0] - longer) // 2, (size[1] - longer) // 2, longer
    if small_faces and longer > _TILE:
        counts = (math.ceil((side - _TILE_OVERLAP) / (_TILE - _TILE_OVERLAP)) for side in size)
        starts = (np.linspace(0, max(0, side - _TILE), max(1, n)) for side, n in zip(size, counts, strict=True))
        yield from ((round(left), round(top), _TILE) for left, top in product(*starts))


def _distinct(found: list[DetectedFace]) -> list[DetectedFace]:
    kept: list[DetectedFace] = []
    for face in sorted(found, key=lambda face: -face.confidence):
        if all(abs(face.centre - other.centre) > 0.5 * max(face.size, other.size) for other in kept):
            kept.append(face)
    return kept
