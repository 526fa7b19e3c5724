"""Following faces through one cell of a recording.

The detector looks twice a second and after a cut. In between, each face's mesh says where to look for it next. Nothing
looks ahead, so a reading is the same however much of the cell is read.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from PIL import Image, ImageOps

from mmsi.attribution.boxes import inside
from mmsi.attribution.cuts import is_cut
from mmsi.faces.split_screens import tile_at
from mmsi.faces.tracks import CLEAR, LONGEST_GAP, STEP, Floats, Track, clarity
from operators.faces import motion
from operators.faces.dlib_resnet import DlibResNet, aligned
from operators.faces.mediapipe_models import DetectedFace, MediaPipe, Mesh
from operators.faces.patches import Region

_DETECT_SECONDS, _SMALL_FACES_SECONDS, _POSE_SECONDS, _EMBED_SECONDS = 0.45, 0.9, 0.45, 1.8
_SURE = 0.7  # The confidence that a detection needs if no mesh fits it, as in profile.
_SUDDEN_CHANGE = 0.25
_ONE_FRAME_SLACK = 1.1  # A single frame's embedding strays further than a track's.
_LEAST_IRIS_FACE = 80  # Pixels.
_FACE_SHARE = 1 / 1.5  # Of its region.


@dataclass(slots=True)
class _Reading:
    time: float
    region: Region
    mouth: float = math.nan
    lips: float = math.nan
    change: float = math.nan
    pose: tuple[float, float] = (math.nan, math.nan)
    eyes: float = math.nan
    tile: float = math.nan
    embedding: Floats | None = None

    @property
    def is_clear(self) -> bool:
        return self.embedding is not None and bool(clarity(np.array(self.pose)) >= CLEAR)


@dataclass(slots=True, eq=False)
class _Followed:
    after_cut: bool
    readings: list[_Reading] = field(default_factory=list)
    patch: Floats | None = None  # Set while a mesh fits.
    posed_at: float = -math.inf
    embedded_at: float = -math.inf

    @property
    def last(self) -> _Reading:
        return self.readings[-1]


class Tracker:
    def __init__(self, models: MediaPipe, recogniser: DlibResNet, same_person: float) -> None:
        self._models, self._recogniser = models, recogniser
        self._other_person = _ONE_FRAME_SLACK * same_person

    def __call__(self, video: str, start: float, pictures: Iterable[tuple[float, Image.Image]]) -> list[Track]:
        """A picture from before `start` serves only to tell whether the cell begins with a cut."""
        pictures = iter(pictures)
        if (first := next(pictures, None)) is None:
            return []
        # The models are not quite symmetric. So that a mirrored video gives the same, its brighter side is put left.
        left, right = np.asarray(first[1].convert("F").resize((2, 1), Image.Resampling.BOX))[0]
        if left >= right:
            return self._tracks(video, start, chain([first], pictures))
        mirrored = ((time, ImageOps.mirror(image)) for time, image in chain([first], pictures))
        return [track.mirrored() for track in self._tracks(video, start, mirrored)]

    def _tracks(self, video: str, start: float, pictures: Iterable[tuple[float, Image.Image]]) -> list[Track]:
        every: list[_Followed] = []
        current: list[_Followed] = []
        before, size, detected_at, searched_at = None, (1, 1), -math.inf, -math.inf
        for time, image in pictures:
            small = image.resize((128, 72), Image.Resampling.NEAREST)
            cut, before, size = before is not None and is_cut(before, small), small, image.size
            if time < start:
                continue
            current = [] if cut else [each for each in current if time - each.last.time <= LONGEST_GAP]
            replaced = [each for each in current if not self._follow(each, time, image)]
            current = _without_doubles([each for each in current if each not in replaced])
            if cut or replaced or time - detected_at >= _DETECT_SECONDS:
                unmeshed = any(each.patch is None for each in current)
                search = bool(cut or replaced or unmeshed) or time - searched_at >= _SMALL_FACES_SECONDS
                detected_at, searched_at = time, time if search else searched_at
                new = self._detect(current, time, image, search, after_cut=cut)
                current, every = current + new, every + new
                _note_tiles([each.last for each in current if each.last.time == time], image)
        return [self._track(video, size, each) for each in every]

    def _follow(self, face: _Followed, time: float, image: Image.Image) -> bool:
        """False if somebody else is in its place. A face that turned away keeps its place for the detector."""
        mesh = self._models.mesh(image, face.last.region)
        if mesh and time - face.last.time > 2 * STEP:  # It may have moved too far for one fit.
            mesh = self._models.mesh(image, mesh.region)
        if mesh is None:
            face.patch = None
        return mesh is None or self._read(face, time, image, mesh)

    def _detect(
        self, current: list[_Followed], time: float, image: Image.Image, search: bool, *, after_cut: bool
    ) -> list[_Followed]:
        new: list[_Followed] = []
        for found in self._models.detect(image, small_faces=search):
            known = next((each for each in current + new if _coincide(each.last.region, found.region)), None)
            if known and known.last.time == time:
                continue
            mesh = settled_mesh(self._models, image, found)
            face = known or _Followed(after_cut)
            if mesh and not any(_coincide(each.last.region, mesh.region) for each in current + new if each is not face):
                if not self._read(face, time, image, mesh):
                    current.remove(face)
                    known, face = None, _Followed(after_cut)
                    self._read(face, time, image, mesh)
            elif not mesh and (known or found.confidence >= _SURE):
                face.readings.append(_Reading(time, found.region, pose=(found.yaw, 0.0)))
            if face.readings and not known:
                new.append(face)
        return new

    def _read(self, face: _Followed, time: float, image: Image.Image, mesh: Mesh) -> bool:
        """Add a reading, unless it shows somebody else."""
        reading, patch = _Reading(time, mesh.region, mesh.mouth), motion.patch_of(image, _face_in(mesh.region))
        if face.patch is not None:
            reading.change, reading.lips = motion.between(face.patch, patch)
        # A video call swaps two tiles without any cut.
        sudden = reading.change > max(_SUDDEN_CHANGE, 3 * face.last.change) if face.readings else False
        if sudden or time - face.posed_at >= _POSE_SECONDS:
            face.posed_at, reading.pose = time, self._pose(image, mesh)
            if abs(mesh.region.across) * _FACE_SHARE >= _LEAST_IRIS_FACE:
                reading.eyes = self._models.iris_offset(image, mesh)
            if sudden or time - face.embedded_at >= _EMBED_SECONDS:
                reading.embedding = self._recogniser([aligned(image, mesh.alignment_points)])[0]
                known = [each.embedding for each in face.readings if each.is_clear] if reading.is_clear else []
                if known and np.linalg.norm(np.array(known) - reading.embedding, axis=1).min() > self._other_person:
                    return False
                face.embedded_at = time
        face.patch = patch
        face.readings.append(reading)
        return True

    def _pose(self, image: Image.Image, mesh: Mesh) -> tuple[float, float]:
        """The mesh leans a little to one side, which its mirror image cancels."""
        (yaw, pitch), other = mesh.pose, self._models.mesh(image, mesh.region, mirrored=True)
        return ((yaw - other.pose[0]) / 2, (pitch + other.pose[1]) / 2) if other else (yaw, pitch)

    def _track(self, video: str, size: tuple[int, int], face: _Followed) -> Track:
        readings = face.readings
        unknown = np.full(len(readings), np.nan, np.float32)

        def column(name: str) -> Floats:
            return np.array([getattr(each, name) for each in readings], np.float32)

        return Track(
            video=video,
            aspect=size[0] / size[1],
            after_cut=face.after_cut,
            times=np.array([each.time for each in readings]),
            boxes=np.array([_box(each.region, size) for each in readings], np.float32),
            mouths=column("mouth"),
            lips=column("lips"),
            changes=column("change"),
            loudness=unknown,
            speech=unknown,
            talking=unknown,
            poses=column("pose"),
            eyes=column("eyes"),
            tiles=column("tile"),
            embedded=np.array([each.embedding is not None for each in readings]),
            embeddings=np.array([each.embedding for each in readings if each.embedding is not None], np.float32),
        )


def settled_mesh(models: MediaPipe, image: Image.Image, found: DetectedFace) -> Mesh | None:
    """A detection frames the face only roughly, so the mesh is fitted twice."""
    first = models.mesh(image, found.region)
    return first and models.mesh(image, first.region)


def _face_in(region: Region) -> Region:
    return Region(region.centre, region.across * _FACE_SHARE)


def _coincide(one: Region, other: Region) -> bool:
    return abs(one.centre - other.centre) < 0.6 * _FACE_SHARE * max(abs(one.across), abs(other.across))


def _without_doubles(faces: list[_Followed]) -> list[_Followed]:
    """Where one face passes another, both meshes may settle on the nearer. Neither can be trusted after that."""
    meshed = [each for each in faces if each.patch is not None]
    doubles = [
        one
        for one in meshed
        for other in meshed
        if one is not other
        and abs(one.last.region.centre - other.last.region.centre) < 0.15 * abs(one.last.region.across)
    ]
    return [each for each in faces if each not in doubles]


def _note_tiles(readings: list[_Reading], image: Image.Image) -> None:
    if len(readings) > 1:
        tiles = tile_at(image, np.array([each.region.centre for each in readings]))
        for reading, tile in zip(readings, tiles, strict=True):
            reading.tile = float(tile)


def _box(region: Region, size: tuple[int, int]) -> tuple[float, ...]:
    reach = abs(region.across) * _FACE_SHARE / 2 * (1 + 1j)
    low, high = region.centre - reach, region.centre + reach
    return inside((low.real / size[0], low.imag / size[1], high.real / size[0], high.imag / size[1]))
