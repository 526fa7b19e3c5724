"""The rows of `warnings/`, and their count for the summary and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from mmsi import storage
from mmsi.corpus.problems import counted
from mmsi.labelling.recordings import Recording
from mmsi.records import Result, Sample, StageWarning

_SHOWN = 5


class SampleWarnings:
    """Counts the rows as it gives them. In a labelling run, a recording's doubts are not repeated for its questions."""

    def __init__(
        self,
        of_recordings: Mapping[Recording, Sequence[StageWarning]] | None = None,
        of_scenes: Mapping[str, Sequence[StageWarning]] | None = None,
    ) -> None:
        """A scene's doubts go to its first sample."""
        self._of_scenes = dict(of_scenes or {})
        self._of_recordings = {each.video: (each.name, found) for each, found in (of_recordings or {}).items()}
        self._count = self._warned = 0
        self._examples: dict[str, str] = {}

    def of_recordings(self) -> Iterator[dict[str, str]]:
        for name, found in self._of_recordings.values():
            yield from self._rows(name, found)

    def of_sample(self, sample: Sample, result: Result) -> Iterator[dict[str, str]]:
        _, said = self._of_recordings.get(sample.clip.video or "", ("", ()))
        found = (*self._of_scenes.pop(sample.clip.scene, ()), *result.cues.warnings)
        return self._rows(result.sample_id, (each for each in found if each not in said))

    def lines(self) -> list[str]:
        if not self._count:
            return []
        unit = "recordings and samples" if self._of_recordings else "samples"
        total = f"warnings/ holds {counted(self._count, 'warning')}, on {self._warned:,} of the {unit}."
        return [total, *(f"{where}: {message}" for message, where in self._examples.items())]

    def _rows(self, name: str, found: Iterable[StageWarning]) -> Iterator[dict[str, str]]:
        for number, each in enumerate(dict.fromkeys(found)):
            message = storage.redact(each.message)
            self._count += 1
            self._warned += number == 0
            if len(self._examples) < _SHOWN:
                self._examples.setdefault(message, f"{name} ({each.stage})")
            yield {"sample_id": name, "stage": each.stage, "message": message}
