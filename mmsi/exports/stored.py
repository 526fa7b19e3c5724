"""A finished run, read a recording at a time."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.corpus import cells, files
from mmsi.corpus.columns import Columns
from mmsi.corpus.problems import Problems, listing
from mmsi.errors import Refusal
from mmsi.exports.merging import merged
from mmsi.exports.names import file_stems, without_common_folder
from mmsi.labelling.recordings import recording_of
from mmsi.labelling.reviews import Reviews, words_of
from mmsi.metrics import table as scores
from mmsi.records import Clip, Event, Face, Look, Person, Utterance, Word
from mmsi.run import layout, record, tables
from mmsi.run.enrolment_notes import Notes
from mmsi.settings import DecodeSettings
from mmsi.tasks import TASKS

Row = dict[str, Any]
_LATER_TABLES = ("faces", "looks", "warnings")
_NAMES = {"speaker", "participant", "target", "last_speaker", "answer", "unreviewed_answer"}


@dataclass(frozen=True, slots=True)
class Recording:
    name: str  # Its path, relative to the corpus or to the labelled folder. For samples without one, their scene.
    stem: str  # What to call its files.
    video: str | None
    clips: tuple[Clip, ...]


class StoredRun:
    def __init__(self, location: str, corpus: str | None = None) -> None:
        """`corpus` stands in for the one that run.json names."""
        self.location = location
        self._record = record.require_answers(location)
        if not self._record.is_published:
            raise Refusal(
                f"{location} is not complete (its status is {self._record.status}). "
                "Wait for its job, or repeat the command that made it."
            )
        self._labelling = self._record.kind == "labelling"
        self._tables: dict[str, _Lookup] = {}
        self.reviews = Reviews(location)
        if self._labelling:
            self.recordings = self._labelled()
        else:
            manifest = files.table_at(corpus, "samples") if corpus else self._record.corpus
            self.recordings = _evaluated(self._clips(manifest), files.parent(manifest))

    @property
    def has_timed_turns(self) -> bool:
        """A reasoner that writes its own cues gives them no times."""
        return bool(self._labelling or self._record.cues.source != "reasoner")

    @property
    def timeline(self) -> DecodeSettings:
        return self._record.timeline

    @property
    def has_gaps(self) -> bool:
        return bool(self._record.status == "stopped" or self._record.counts["failed"])

    def turns(self, recording: Recording) -> list[Utterance]:
        if self._labelling:
            (listed,) = self._lookup("recordings", "recording")[recording.name]
            rows = self._named(listed["scene"], self._transcript(recording.name))
            return sorted(map(utterance_of, rows), key=lambda turn: turn.start)
        utterances = self._lookup("utterances", "sample_id")
        samples = [list(map(utterance_of, utterances[clip.sample_id])) for clip in recording.clips]
        return merged(samples, one_voice_at_a_time="asr" in self._record.cues.perceived_by)

    def people(self, clip: Clip) -> list[Person]:
        rows = self._rows("people", clip)
        return [Person(row["participant"], tuple(row["box"]), row["score"]) for row in rows]

    def faces(self, clip: Clip) -> list[Face]:
        rows = self._rows("faces", clip)
        return [Face(row["participant"], row["time"], tuple(row["box"]), row["speaking"]) for row in rows]

    def looks(self, clip: Clip) -> list[Look]:
        rows = [row for row in self._rows("looks", clip) if row["participant"] != row["target"]]
        return [Look(row["participant"], row["target"], row["start"], row["end"], row["score"]) for row in rows]

    def shows_somebody_erased(self, recording: Recording) -> bool:
        scenes = {clip.scene for clip in recording.clips}
        if self._labelling:
            scenes |= {row["scene"] for row in self._lookup("recordings", "recording")[recording.name]}
        return not scenes.isdisjoint(Notes.read(self.location).erased)

    def answer(self, clip: Clip) -> Row | None:
        """Its row in `answers/`, which a failed sample lacks. One that was reviewed has the reviewer's answer."""
        if (row := next(iter(self._lookup("answers", "sample_id")[clip.sample_id]), None)) is None:
            return None
        if review := self.reviews.labels.get(clip.sample_id):
            words = words_of(list(map(utterance_of, self._lookup("utterances", "sample_id")[clip.sample_id])))
            present = (each["participant"] for each in row["players"])
            if decision := self.reviews.decision(clip.sample_id, row["last_speaker"], row["answer"], words, present):
                row |= {"review": decision, "unreviewed_answer": row["answer"], "answer": review.answer}
                row |= {} if decision == "accepted" else {"confidence": None, "outcome": review.answer and "answered"}
        return self._named(clip.scene, [row])[0]

    def events(self, clip: Clip) -> list[Event]:
        """What a temporal task found."""
        if TASKS[clip.task].has_participants:
            return []
        rows = self._lookup("events", "sample_id")[clip.sample_id]
        return [Event(row["start"], row["end"], row["text"], row["score"]) for row in rows]

    def _rows(self, table: str, clip: Clip) -> list[Row]:
        return self._named(clip.scene, self._lookup(table, "sample_id")[clip.sample_id])

    def _named(self, scene: str, rows: list[Row]) -> list[Row]:
        """Under the names that a review gave."""
        if scene not in self.reviews.names:
            return rows
        name = partial(self.reviews.name, scene)
        return [row | {key: name(row[key]) for key in row.keys() & _NAMES} for row in rows]

    def _clips(self, manifest: str, but: Container[str] = ()) -> list[Clip]:
        """The tables do not say which recording a sample is from, and the corpus may have been edited since."""
        table = self._read(scores.FOLDER).select(["sample_id", "scene", "task", "start", "end"])
        rows = [row for row in table.to_pylist() if row["sample_id"] not in but]
        if not rows:
            return []
        remedy = "Give the run's corpus with --corpus."
        with storage.reaching(manifest):
            if not storage.exists(manifest):
                raise Refusal(f"{manifest}, which says what recording each sample is from, is gone. {remedy}")
        videos = _videos(manifest, strict=self._record.reads_strictly)
        if gone := [row["sample_id"] for row in rows if row["sample_id"] not in videos]:
            raise Refusal(f"{manifest} lacks {len(gone):,} of the run's samples: {listing(gone, 3)}. {remedy}")
        return [Clip(**row, video=videos[row["sample_id"]]) for row in rows]

    def _labelled(self) -> list[Recording]:
        listed = self._read("recordings").to_pylist()
        # A recording that failed stands among the samples under its own name. The run may have moved.
        failed = {row["recording"] for row in listed if row["failure"]}
        clips = self._clips(storage.join(self.location, layout.QUESTIONS, "samples.jsonl"), but=failed)
        own = defaultdict(list)
        for clip in clips:
            # A question from a transcript alone has no video, but its id begins with its recording's name.
            own[storage.redact(clip.video) if clip.video else recording_of(clip.sample_id)].append(clip)
        # One that failed in part keeps the transcript of the rest.
        rows = [row for row in listed if not row["failure"] or self._transcript(row["recording"])]
        stems = file_stems([row["recording"] for row in rows])
        return [
            Recording(name, stems[name], row["video"], tuple(own[storage.redact(row["video"])] or own[name]))
            for row in rows
            for name in [row["recording"]]
        ]

    def _transcript(self, recording: str) -> list[Row]:
        return self._lookup("transcripts", "recording")[recording]

    def _lookup(self, folder: str, key: str) -> "_Lookup":
        if folder not in self._tables:
            self._tables[folder] = _Lookup(self._read(folder), key)
        return self._tables[folder]

    def _read(self, folder: str) -> pa.Table:
        return read_table(self.location, self._record, folder)


def read_table(run: str, stored: record.Record, folder: str) -> pa.Table:
    """A table that the run's release did not write has no rows."""
    table = storage.join(run, folder)
    try:
        names = [name for name in storage.files_under(table) if re.fullmatch(r"part-\d+\.parquet", name)]
        listed = [name.partition("/")[2] for name in stored.all_files if name.startswith(f"{folder}/")]
        if not listed and folder in _LATER_TABLES:
            return tables.SCHEMAS[folder].empty_table()
        contents = (storage.read(storage.join(table, name)) for name in sorted({*names, *listed}))
        return pa.concat_tables(pq.ParquetFile(io.BytesIO(each)).read(use_threads=False) for each in contents)
    except (FileNotFoundError, pa.ArrowException) as error:
        raise Refusal(f"{table} is missing or damaged. Repeat the command that made the run.") from error


class _Lookup:
    """A table's rows by one column. They stay in Arrow's compact form until they are asked for."""

    def __init__(self, table: pa.Table, key: str) -> None:
        self._table = table
        self._spans: dict[str, list[tuple[int, int]]] = defaultdict(list)  # The offset and length of each run of rows.
        offset = 0
        for value, rows in groupby(table[key].to_pylist()):
            self._spans[value].append((offset, length := len(list(rows))))
            offset += length

    def __getitem__(self, value: str) -> list[Row]:
        return [row for span in self._spans.get(value, ()) for row in self._table.slice(*span).to_pylist()]


def _videos(manifest: str, *, strict: bool) -> dict[str, str | None]:
    """Each sample's recording. Other columns are not read, so their problems do not stop an export."""
    problems = Problems(strict=strict)
    columns = Columns(manifest, {"sample_id": cells.name, "video": cells.path}, ("sample_id",), problems)
    rows = [columns.read(number, row)[0] for number, row in columns.table]
    problems.refuse_if_any()
    resolved = {
        path: files.resolve(files.parent(manifest), path) for path in {row.get("video") for row in rows} if path
    }
    return {row["sample_id"]: resolved.get(row.get("video")) for row in rows}


def _evaluated(clips: Iterable[Clip], corpus: str) -> list[Recording]:
    own = defaultdict(list)
    for clip in clips:
        own[storage.redact(clip.video).removeprefix(f"{corpus}/") if clip.video else clip.scene].append(clip)
    short = without_common_folder(own)
    stems = file_stems(short.values())
    return [Recording(name, stems[short[name]], group[0].video, tuple(group)) for name, group in own.items()]


def utterance_of(row: Row) -> Utterance:
    words = _spaced(row["text"], row["words"] or ())
    return Utterance(row["speaker"], row["start"], row["end"], row["text"], row["score"], words)


def _spaced(text: str, words: Sequence[Mapping[str, Any]]) -> tuple[Word, ...]:
    """Stored words have lost their spaces, which the turn's text still shows. Empty if they do not spell it."""
    # The first word may follow another sample's last, and needs a space unless its script has none.
    text = text if text and unicodedata.east_asian_width(text[0]) == "W" else f" {text}"
    cuts: list[int] = []
    position = 0
    for word in words:
        typed = word["text"].strip()
        found = text.find(typed, position)
        if found < 0:
            return ()
        # What lies between two words, such as a comma, goes with the one on its side of the space.
        space = text.rfind(" ", position, found)
        cuts.append(0 if not cuts else found if space < 0 else space)
        position = found + len(typed)
    spans = pairwise([*cuts, len(text)])
    return tuple(Word(word["start"], word["end"], text[a:b]) for word, (a, b) in zip(words, spans, strict=True))
