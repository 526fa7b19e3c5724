"""Another system's answers, read from a table of `sample_id` and `answer`, or of a temporal task's columns."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from mmsi import storage
from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell
from mmsi.corpus.problems import Problems, listing, shown
from mmsi.corpus.tables import Row, Table
from mmsi.metrics.temporal import predictions as temporal
from mmsi.records import MEANS, Answer, Clip, Participant
from mmsi.tasks import TASKS

_COLUMNS = ("sample_id", "answer", "confidence", "reasoning", "raw")


class Predictions:
    """One pass over the table. It ends in one `Refusal` that lists every bad row, if there is any."""

    def __init__(
        self, location: str, clips: Mapping[str, Clip], participants: Callable[[str], Sequence[Participant]]
    ) -> None:
        """`clips` has every sample of the corpus, by id."""
        self._clips = clips
        timed = [clip for clip in clips.values() if not TASKS[clip.task].has_participants]
        self._videos = temporal.Videos(timed)
        self._ids = temporal.IDS if timed else ("sample_id",)
        self._forms = temporal.ANSWERS if timed else ("answer",)
        self._participants = participants
        self._problems = Problems()
        expected = (*_COLUMNS, *temporal.COLUMNS) if timed else _COLUMNS
        self._table = Table(storage.absolute(location), expected, self._problems)
        self._rows: dict[str, int] = {}
        self._columns: dict[str, None] = {}
        self._unknown_names: Counter[str] = Counter()
        self._answers = 0

    def __iter__(self) -> Iterator[tuple[str, Answer]]:
        for number, row in self._table:
            self._columns.update(dict.fromkeys(row))
            if found := self._read(number, row):
                yield found
        if self._table.intact and (fault := self._table_fault()):
            self._table.report(None, "table", fault)
        self._problems.refuse_if_any()

    @property
    def warnings(self) -> list[str]:
        if not self._unknown_names:
            return []
        names = listing([name for name, _ in self._unknown_names.most_common()], 5)
        count = self._unknown_names.total()
        return [f"Answers that name no participant of their scene count as wrong ({count:,}): {names}."]

    def _read(self, number: int, row: Row) -> tuple[str, Answer] | None:
        try:
            sample_id = self._sample_id(row)
            clip = self._clips.get(sample_id or "")
            if clip and not TASKS[clip.task].has_participants:
                answer = temporal.answer_in(row, clip)
                return (clip.sample_id, answer) if self._is_new_sample(number, sample_id) else None
        except BadCell as error:
            self._table.report(number, "row", str(error))
            return None
        values: dict[str, Any] = {}
        readers = {"answer": cells.name, "confidence": _confidence}
        for column in _COLUMNS[1:]:
            try:
                values[column] = cells.field(row, column, readers.get(column, cells.text))
            except BadCell as error:
                self._table.report(number, column, str(error))
        if len(values) < len(_COLUMNS[1:]) or not self._is_new_sample(number, sample_id) or not clip:
            return None
        answer, participants = values.pop("answer"), self._participants(clip.scene)
        source = None if values["confidence"] is None else "predictions"
        means = next((kind for kind in MEANS if kind == _plain(answer or "")), None)
        if means and all(_plain(who.name) != means for who in participants):
            return clip.sample_id, Answer(None, "nobody", confidence_source=source, means=means, **values)
        name = self._participant(answer, participants)
        if name is None:
            return clip.sample_id, Answer(None, "unparsed", reasoning=values["reasoning"], raw=values["raw"])
        return clip.sample_id, Answer(name, confidence_source=source, **values)

    def _sample_id(self, row: Row) -> str | None:
        names = {column: name for column in self._ids if (name := cells.field(row, column, cells.name))}
        column = next(iter(names), "")
        sample_id = names.get(column)
        of_video = self._videos.samples(names.get("video", ""))
        if column == "video" and sample_id not in of_video and len(of_video) > 1:
            raise BadCell(f"video {shown(sample_id)} has {len(of_video):,} samples. Add a sample_id column.")
        if column == "video" and len(of_video) == 1:
            return next(iter(of_video))
        # Charades-STA's ids are line numbers, so answers to another edition of its file would silently match.
        if column == "id" and of_video and sample_id in self._clips and sample_id not in of_video:
            raise BadCell(
                f"sample {shown(sample_id)} is not of video {shown(names['video'])}. "
                "Import the file that these ids count the lines of, from 0."
            )
        return sample_id

    def _is_new_sample(self, number: int, sample_id: str | None) -> bool:
        if sample_id is None:
            kind, fault = "no id", "sample_id is missing. Fill it in."
        elif sample_id not in self._clips:
            kind, fault = "unknown", f"sample {shown(sample_id)} is not in the corpus. Correct the id, or drop the row."
        elif (first := self._rows.setdefault(sample_id, number)) != number:
            kind, fault = "repeat", f"sample {shown(sample_id)} was answered in row {first} already. Keep one."
        else:
            return True
        self._table.report(number, kind, fault)
        return False

    def _participant(self, answer: str | None, participants: Sequence[Participant]) -> str | None:
        """As the corpus spells it, where only case and spaces differ."""
        names = [who.name for who in participants]
        if answer is None or (answer not in names and cells.is_blank(answer)):
            return None
        self._answers += 1
        if answer in names or not names:
            return answer
        alike = [name for name in names if _plain(name) == _plain(answer)]
        if len(alike) == 1:
            return alike[0]
        self._unknown_names[answer] += 1
        return answer

    def _table_fault(self) -> str | None:
        if not self._columns:
            return "it has no rows. Give a table of sample_id and answer."
        if lacking := [names[0] for names in (self._ids, self._forms) if self._columns.keys().isdisjoint(names)]:
            self._problems.withdraw(self._table.location, "no id")
            return f"no row has {' or '.join(lacking)}, only {listing(self._columns)}. Add or rename the column."
        if self._answers and self._unknown_names.total() == self._answers:
            advice = "Use the names in the corpus's references."
            return f"no answer names a participant of its scene: {listing(self._unknown_names, 5)}. {advice}"
        return None


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def _confidence(value: object) -> float | None:
    typed = str(value).strip().replace(",", ".")
    if cells.is_blank(value) or typed.casefold() in ("nan", "n/a"):
        return None
    try:
        share = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise BadCell(f"{shown(value)} is no probability. Write a number from 0 to 1, or leave it empty.")
    return share
