"""An importer's result, and writing it as a corpus without overwriting any file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from mmsi import storage
from mmsi.corpus import files
from mmsi.corpus.writing import write_references, write_samples
from mmsi.errors import Refusal
from mmsi.media import Frame, FrameRequest, Sound
from mmsi.records import Participant, Sample

_EXAMPLES = 5


class Recording(Protocol):
    @property
    def duration(self) -> float: ...

    def sound(self, start: float, end: float) -> Sound | None: ...

    def frames(self, requests: Iterable[FrameRequest]) -> dict[FrameRequest, Frame]: ...


OpenRecording = Callable[[str], AbstractContextManager[Recording]]


class Notes:
    """Warnings that do not stop an import: the count of each kind, and its first few locations."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    def add(self, what: str, place: str) -> None:
        self._places.setdefault(what, []).append(place)

    def lines(self) -> list[str]:
        return [
            f"{what} ({len(places):,}): {'; '.join(places[:_EXAMPLES])}{'; ...' * (len(places) > _EXAMPLES)}"
            for what, places in self._places.items()
        ]


@dataclass(frozen=True, slots=True)
class Imported:
    samples: Sequence[Sample]
    scenes: Mapping[str, Sequence[Participant]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)  # The references' contents, by location.
    notes: Sequence[str] = ()

    def summary(self) -> list[str]:
        counts = Counter((sample.split, sample.clip.task) for sample in self.samples)
        lines = []
        for split in dict.fromkeys(split for split, _ in counts):
            tasks = ", ".join(f"{count:,} {task}" for (of, task), count in sorted(counts.items()) if of == split)
            lines.append(f"{split or 'Samples'}: {tasks}.")
        if people := [who for participants in self.scenes.values() for who in participants]:
            voices, images = sum(bool(who.voices) for who in people), sum(bool(who.images) for who in people)
            lines.append(
                f"Scenes: {len(self.scenes):,}. Participants: {len(people):,}, "
                f"of whom {voices:,} have a reference voice and {images:,} an image."
            )
        return lines


def require_free(folder: str) -> None:
    with storage.reaching(folder):
        described = storage.info(folder)
    if described and described["type"] != "directory":
        raise Refusal(f"--output {folder} is a file. Give a folder.")
    for stem in ("samples", "references"):
        if table := files.table_in(folder, stem):
            raise Refusal(_taken(table))


def store(folder: str, imported: Imported) -> None:
    """The samples are written last, so an interrupted import leaves no corpus and can be repeated."""
    require_free(folder)
    present = set(filter(storage.exists, imported.files))
    if taken := [location for location in sorted(present) if storage.read(location) != imported.files[location]]:
        raise Refusal(_taken(taken[0]))
    try:
        for location in imported.files.keys() - present:
            storage.write(location, imported.files[location])
        if imported.scenes:
            write_references(folder, imported.scenes)
        write_samples(folder, imported.samples)
    except OSError as error:
        raise Refusal(f"cannot write to {folder} ({error}). Choose another --output.") from error


def _taken(location: str) -> str:
    return f"{location} exists already, and an import replaces nothing. Choose another --output, or remove it."
