"""The samples table, row by row."""

from collections.abc import Iterator
from functools import lru_cache, partial

from mmsi import storage
from mmsi.corpus import cells, files, gold
from mmsi.corpus.cells import BadCell
from mmsi.corpus.columns import Columns, Readers
from mmsi.corpus.limits import MAX_CLIP_SECONDS
from mmsi.corpus.problems import Problems, did_you_mean, listing, shown
from mmsi.corpus.references import References
from mmsi.corpus.tables import Row
from mmsi.records import MEANS, Clip, Cues, Sample
from mmsi.tasks import TASKS, Task


def _task(value: object) -> str | None:
    task = cells.name(value)
    if task is None or task in TASKS:
        return task
    if task.casefold() in TASKS:
        return task.casefold()
    raise BadCell(f"{shown(task)} is unknown.{did_you_mean(task, TASKS)} The tasks are {listing(TASKS)}.")


def _means(value: object) -> str | None:
    kind = _optional_name(value)
    if kind is None or kind.casefold() in MEANS:
        return kind and kind.casefold()
    raise BadCell(
        f"{shown(kind)} is unknown.{did_you_mean(kind, MEANS)} Use one of {listing(MEANS)}; "
        "a participant's name goes in `answer`."
    )


def _optional_name(value: object) -> str | None:
    return None if cells.is_blank(value) else cells.name(value)


def _optional_text(value: object) -> str | None:
    return None if cells.is_blank(value) else cells.text(value)


_COMMON: Readers = {
    "sample_id": cells.name,
    "scene": cells.name,
    "task": _task,
    "video": cells.path,
    "start": cells.seconds,
    "end": cells.seconds,
    "split": _optional_name,
    "pronoun": _optional_name,
    "answer": cells.name,
    "utterances": gold.utterances,
    "people": gold.people,
}
_WHO: Readers = {**_COMMON, "means": _means, "looks": gold.looks}
_WHEN: Readers = {**_COMMON, "query": _optional_text, "events": gold.spans}
READERS: Readers = {**_WHO, **_WHEN}
# The other kind of task's columns are columns like any other, and are kept as text.
_BY_ANSWER: dict[str, Readers] = {
    "participant": _WHO,
    "span": _WHEN,
    "events": {**_WHEN, "events": gold.captioned_spans},
    "moments": {**_WHEN, "events": gold.moments},
}


class SampleRows:
    """Reads the table, and reports what can be seen to be wrong from one row alone."""

    def __init__(self, location: str, references: References, need_video: bool, problems: Problems) -> None:
        required = ("sample_id", "task", "video") if need_video else ("sample_id", "task")
        self.columns = Columns(location, READERS, required, problems)
        self.table = self.columns.table
        self._references = references
        self._resolve = lru_cache(maxsize=4096)(partial(files.resolve, files.parent(location)))

    def __iter__(self) -> Iterator[tuple[int, Row, Row, bool]]:
        """Each row's number, its cells, the good values of its known columns, and whether it is valid."""
        for number, row in self.table:
            task = _task_in(row)
            readers = _BY_ANSWER[task.answer if task else "participant"]
            values, valid = self.columns.read(number, row, readers, _required_by(task))
            answer_fault = _stray_answer if task and not task.has_participants else self._answer_fault
            faults = {
                "span": self._span_fault(row, values),
                "answer": answer_fault(values) or _means_fault(values),
                "looks": self._looks_fault(values),
                "extra": _extra_fault(row, values, readers),
            }
            for kind, fault in faults.items():
                if fault:
                    valid = False
                    self.table.report(number, kind, fault)
            yield number, row, values, valid

    def sample(self, number: int, values: Row) -> Sample:
        get = values.get
        video = self._resolve(values["video"]) if "video" in values else None
        # Samples of one recording are not independent, and confidence intervals are clustered by scene.
        scene = get("scene") or storage.redact(get("video", "")) or values["sample_id"]
        span = get("start", 0.0), get("end")
        clip = Clip(values["sample_id"], scene, values["task"], video, *span, get("pronoun"), query=get("query"))
        labels = Cues(get("utterances", ()), get("people", ()), looks=get("looks", ()))
        events = get("events", ())
        return Sample(clip, number, get("split"), get("answer"), labels, values["extra"], events, get("means"))

    def _span_fault(self, row: Row, values: Row) -> str | None:
        if "end" not in values or ("start" not in values and not cells.is_blank(row.get("start"))):
            return None
        start, end = values.get("start", 0.0), values["end"]
        if end <= start:
            return f"end {end:.10g} is not after start {start:.10g}. Both are times in the recording, not durations."
        if end - start > MAX_CLIP_SECONDS:
            return (
                f"the clip lasts {end - start:,.0f} s, over the limit of {MAX_CLIP_SECONDS:,.0f} s. "
                "Give start and end in seconds, or cut it into shorter samples."
            )
        return None

    def _answer_fault(self, values: Row) -> str | None:
        answer = values.get("answer")
        participants = self._references.scenes.get(values.get("scene", ""), ())
        names = [participant.name for participant in participants]
        if answer is None or answer in names:
            return None
        if cells.is_blank(answer):  # Checked after the names, since somebody may be called NA.
            del values["answer"]
            return None
        if not participants or not self._references.intact:
            return None
        if answer.casefold() in MEANS:
            return f"answer {shown(answer)} is not a participant. Put it in a column `means`, and leave `answer` empty."
        return (
            f"answer {shown(answer)} is not a participant of scene {shown(values['scene'])}."
            f"{did_you_mean(answer, names)} Use one of {listing(names)}, add them to the references, or leave it empty."
        )

    def _looks_fault(self, values: Row) -> str | None:
        """A misspelt name would silently lose its looks."""
        if not values.get("looks") or not self._references.intact:
            return None
        names = [participant.name for participant in self._references.scenes.get(values.get("scene", ""), ())]
        named = (name for look in values["looks"] for name in (look.participant, look.target))
        if not names or (stranger := next((name for name in named if name not in names), None)) is None:
            return None
        return (
            f"looks name {shown(stranger)}, who is not a participant of scene {shown(values['scene'])}."
            f"{did_you_mean(stranger, names)} Use one of {listing(names)}, or leave that look out."
        )


def _means_fault(values: Row) -> str | None:
    if "answer" not in values or "means" not in values:
        return None
    return (
        f"it has both the answer {shown(values['answer'])} and means {shown(values['means'])}, which says that no "
        "single other participant is meant. Leave one of them empty."
    )


def _task_in(row: Row) -> Task | None:
    try:
        return TASKS.get(_task(row.get("task")) or "")
    except BadCell:
        return None  # Reading the column reports it.


def _required_by(task: Task | None) -> tuple[str, ...]:
    return ("scene",) * task.has_participants + ("query",) * task.needs_query if task else ()


def _stray_answer(values: Row) -> str | None:
    """An `answer` on a temporal sample. If ignored, it would silently leave the sample unscored."""
    answer = values.pop("answer", None)
    if cells.is_blank(answer) or values.get("events"):
        return None
    return (
        f"answer {shown(answer)} would not be read, since {values['task']} is not answered by a name. "
        'Give its gold answer in `events`, as [{"start": 3.5, "end": 8}], or leave it empty.'
    )


def _extra_fault(row: Row, values: Row, readers: Readers) -> str | None:
    """Puts the other columns, as text, in `values["extra"]`."""
    extra = values["extra"] = {}
    try:
        for column in row:
            if column not in readers and (text := cells.field(row, column, cells.text)) is not None:
                extra[column] = text
    except BadCell as error:
        return str(error)
    return None
