"""What the temporal importers share: reading a file's entries, and finding the videos that they name."""

import argparse
import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from mmsi import storage
from mmsi.corpus import cells, files
from mmsi.corpus.cells import BadCell
from mmsi.corpus.limits import MAX_CLIP_SECONDS
from mmsi.corpus.lines import Unreadable, read_lines
from mmsi.corpus.problems import Problems, listing, shown
from mmsi.corpus.tables import without_repeats
from mmsi.errors import Refusal, SampleError
from mmsi.importers.imported import Imported, Notes, OpenRecording
from mmsi.records import Event, Sample
from mmsi.temporal.videos import is_video, video_stem

T = TypeVar("T")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NEGATIVE = re.compile(r"-\d+(?:[.,]\d+)?")


class Annotations:
    """Reads one annotation file into samples. Every bad entry is reported, in one `Refusal`."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.location = storage.absolute(arguments.source)
        self.notes = Notes()
        self._videos = arguments.videos and storage.absolute(arguments.videos)
        self._problems = Problems("line")
        with storage.reaching(self.location):
            described = storage.info(self.location)
        if described is None:
            raise Refusal(f"{self.location} does not exist.{files.similar_file(self.location)} Check the path.")
        if described["type"] == "directory":
            raise Refusal(f"{self.location} is a folder. Give the annotation file itself.")

    def lines(self) -> Iterator[tuple[int, str]]:
        """The non-empty lines, numbered from 1."""

        def note_encoding(line: int) -> None:
            self.notes.add("Lines read as Windows-1252, since they are not UTF-8", str(line))

        try:
            lines = enumerate(read_lines(self.location, note_encoding), start=1)
            yield from ((number, line.strip()) for number, line in lines if line.strip())
        except Unreadable as error:
            raise Refusal(f"{self.location}{f', line {error.row}' if error.row else ''}: {error}") from error

    def document(self) -> Any:
        with storage.reaching(self.location):
            content = storage.read(self.location)
        try:
            return json.loads(content, object_pairs_hook=without_repeats)
        except (ValueError, RecursionError) as error:
            cause = str(error).rstrip(".")
            raise Refusal(
                f"{self.location} is not valid JSON ({cause}). Give the file as published, in UTF-8."
            ) from error

    def read(
        self, entries: Iterable[tuple[int | str, T]], reader: Callable[[Any, T], Iterable[Sample]]
    ) -> list[Sample]:
        """An entry comes with its line's number, or else with words that name it. `reader` raises `BadCell`."""
        samples: dict[str, Sample] = {}
        for place, entry in entries:
            try:
                for sample in reader(place, entry):
                    field({"the id": sample.clip.sample_id}, "the id", cells.name)
                    if samples.setdefault(sample.clip.sample_id, sample) is not sample:
                        raise BadCell(f"the id {shown(sample.clip.sample_id)} was used before. Keep one.")
            except BadCell as error:
                line, prefix = (place, "") if isinstance(place, int) else (None, f"{shown(place)}: ")
                self._problems.add(self.location, line, "entry", f"{prefix}{error}")
        self._problems.refuse_if_any()
        if not samples:
            raise Refusal(
                "\n  ".join([f"{self.location} holds no sample. Check the file and the format.", *self.notes.lines()])
            )
        return list(samples.values())

    def event(self, place: object, ends: object, text: str | None = None) -> Event:
        """The published files have spans that run backwards, or start just before zero."""
        if not isinstance(ends, list) or len(ends) != 2:
            raise BadCell(f"{shown(ends)} is no span. Write [start, end], in seconds.")
        times = [field({"time": end}, "time", _time) for end in ends]
        if times[0] > times[1]:
            self.notes.add("Spans whose ends were swapped", str(place))
        return Event(min(times), max(times), text)

    def end(self, place: object, entry: object) -> float | None:
        duration = field(entry, "duration", cells.seconds)
        if 0 < duration <= MAX_CLIP_SECONDS:
            return duration
        self.notes.add("Durations left out, being zero or over an hour", str(place))
        return None

    def imported(self, samples: Sequence[Sample], open_recording: OpenRecording | None = None) -> Imported:
        """A sample's scene names its video. With `open_recording`, scored moments get the duration that they lack."""
        for sample in samples:
            if not sample.events:
                self.notes.add("Samples without gold events, which are answered but not scored", sample.clip.sample_id)
        if not self._videos:
            return Imported(
                samples, notes=[*self.notes.lines(), "Without --videos, the corpus can be scored but not run."]
            )
        videos = self._find_videos(self._videos, list(dict.fromkeys(sample.clip.scene for sample in samples)))
        samples = [replace(each, clip=replace(each.clip, video=videos[each.clip.scene])) for each in samples]
        if open_recording:
            samples = [self._timed(sample, open_recording) for sample in samples]
        return Imported(samples, notes=self.notes.lines())

    def _find_videos(self, folder: str, names: Sequence[str]) -> dict[str, str]:
        with storage.reaching(folder):
            present = [path for path in storage.files_under(folder) if is_video(path)]
        exact, by_stem = set(present), dict[str, list[str]]()
        for path in present:
            by_stem.setdefault(video_stem(path), []).append(path)
        found = {}
        for name in names:
            if paths := [name] if name in exact else by_stem.get(video_stem(name)):
                found[name] = storage.join(folder, paths[0])
                if len(paths) > 1:
                    self.notes.add("Videos with several files, of which the first is used", ", ".join(paths[:3]))
        if not found:
            raise Refusal(
                f"--videos {folder} holds none of the videos, such as {listing(names[:3])}. "
                "Give the folder that holds them under those names, or leave --videos out."
            )
        # A missing video fails its samples, which stay in every figure's denominator, and may be put there later.
        for name in (name for name in names if name not in found):
            self.notes.add("Videos not found, whose samples will fail", name)
            found[name] = storage.join(folder, posixpath.basename(name) + ".mp4" * (not is_video(name)))
        return found

    def _timed(self, sample: Sample, open_recording: OpenRecording) -> Sample:
        clip = sample.clip
        if clip.end is not None or not clip.video or not any(event.score is not None for event in sample.events):
            return sample
        try:
            with open_recording(clip.video) as recording:
                end = round(recording.duration, 3)
        except (SampleError, OSError):
            self.notes.add("Videos whose duration could not be read", clip.scene)
            return sample
        return replace(sample, clip=replace(clip, end=end)) if 0 < end - clip.start <= MAX_CLIP_SECONDS else sample


def field(entry: object, key: str, read: Callable[[Any], T | None]) -> T:
    """A value that must be there."""
    if not isinstance(entry, dict):
        raise BadCell(f"{shown(entry)} is not a JSON object. Check that the file is in this format.")
    if entry.get(key) is None or (value := cells.field(entry, key, read)) is None:
        raise BadCell(f"{key} is {'empty' if key in entry else 'missing'}. Fill it in, or check the file's format.")
    return value


def _time(value: object) -> float | None:
    if isinstance(value, str) and _AMBIGUOUS.fullmatch(value):
        whole, fraction = value.replace(",", ""), value.replace(",", ".")
        raise BadCell(f"{shown(value)} could mean {whole} or {fraction} seconds. Write one of those.")
    negative = _NEGATIVE.fullmatch(value) if isinstance(value, str) else isinstance(value, int | float) and value < 0
    return 0.0 if negative else cells.seconds(value)


def listed(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise BadCell(f"{shown(value)} is not a list. Write it in [...].")
    return value


def sentence(value: object) -> str:
    if not isinstance(value, str):
        raise BadCell(f"{shown(value)} is not text. Write it in quotes.")
    return cells.text(value) or ""
