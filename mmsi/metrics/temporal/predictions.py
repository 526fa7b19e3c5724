"""Another system's answers to temporal tasks, in the layouts that the benchmarks' tools write."""

from collections.abc import Iterable, Sequence

from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell
from mmsi.corpus.limits import MAX_TIME_SECONDS
from mmsi.corpus.problems import listing, shown
from mmsi.corpus.tables import Row
from mmsi.reasoning.temporal_replies import events_in
from mmsi.records import Answer, Clip, Event
from mmsi.tasks import TASKS
from mmsi.temporal.parsing.moments import paired
from mmsi.temporal.videos import CLIP_SECONDS, video_stem

IDS = ("sample_id", "id", "qid", "video")
_FORMS = {
    "span": ("span", "events"),
    "events": ("events",),
    "moments": ("pred_saliency_scores", "timestamps", "events"),
}
ANSWERS = ("answer", "span", "events", "pred_saliency_scores", "timestamps")
COLUMNS = (*IDS, *ANSWERS, "scores")


class Videos:
    """Finds a sample by its video, which tools name with or without a folder, a suffix and ActivityNet's `v_`."""

    def __init__(self, clips: Iterable[Clip]) -> None:
        self._samples: dict[str, set[str]] = {}
        for clip in clips:
            for name in filter(None, (clip.scene, clip.video)):
                self._samples.setdefault(video_stem(name), set()).add(clip.sample_id)

    def samples(self, name: str) -> set[str]:
        return self._samples.get(video_stem(name), set())


def answer_in(row: Row, clip: Clip) -> Answer:
    """Spans are never cut to the clip, as in the official scorers. `BadCell` here is a whole sentence."""
    kind = TASKS[clip.task].answer
    given = [column for column in ANSWERS[1:] if not cells.is_blank(row.get(column))]
    column = next((each for each in _FORMS[kind] if each in given), "answer")
    if given and column == "answer" and cells.is_blank(row.get("answer")):
        raise BadCell(f"{given[0]} does not answer {clip.task}. Give one of {listing([*_FORMS[kind], 'answer'])}.")
    text, reasoning, raw = (cells.field(row, each, cells.text) for each in ("answer", "reasoning", "raw"))
    events = tuple(cells.field(row, column, lambda _: _events(column, row, clip)))
    return Answer(None, "answered" if events else "unparsed", reasoning=reasoning, raw=raw or text, events=events)


def _events(column: str, row: Row, clip: Clip) -> Sequence[Event]:
    if column == "answer":
        return events_in(cells.text(row.get("answer")) or "", clip)
    items = cells.items(row[column])
    if column == "span":
        return [Event(*_span(items))] if items else []
    if column == "timestamps":
        return paired(list(map(_time, items)), list(map(cells.number, cells.items(row.get("scores")))))
    if column == "events":
        return [_event(each) for each in items]
    edges = [clip.start + CLIP_SECONDS * index for index in range(len(items) + 1)]
    return [Event(edges[index], edges[index + 1], score=cells.number(each)) for index, each in enumerate(items)]


def _event(item: object) -> Event:
    if not isinstance(item, dict) or (item.get("timestamp") is None and item.get("start") is None):
        raise BadCell(f'{shown(item)} is no event. Write {{"timestamp": [3.5, 8], "caption": "..."}}.')
    when = item.get("timestamp")
    if when is None:
        when = [item["start"], item["start"] if item.get("end") is None and "score" in item else item.get("end")]
    score = None if item.get("score") is None else cells.number(item["score"])
    return Event(*_span(when), cells.text(item.get("caption") or item.get("text")), score)


def _span(ends: object) -> tuple[float, float]:
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise BadCell(f"{shown(ends)} is no span. Write [start, end], in seconds.")
    first, last = sorted(map(_time, ends))
    return first, last


def _time(value: object) -> float:
    """A model that regresses its times may put one before the start."""
    time = cells.seconds(value) if isinstance(value, str) else cells.number(value)
    if time is None or abs(time) > MAX_TIME_SECONDS:
        raise BadCell(f"{shown(value)} is not a time within a recording. Give seconds from its start.")
    return time
