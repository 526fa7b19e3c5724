"""The one pass over the samples that finds every problem, including those that span rows and tables."""

import math
import posixpath
from contextlib import closing

from mmsi import storage
from mmsi.corpus.decimal_marks import DecimalMarks
from mmsi.corpus.problems import listing, shown
from mmsi.corpus.references import References
from mmsi.corpus.samples import READERS, SampleRows
from mmsi.corpus.scenes import SceneCheck, SimilarScenes
from mmsi.corpus.seen_rows import SeenRows
from mmsi.corpus.tables import Row, Table
from mmsi.corpus.unread import UnreadColumns
from mmsi.records import Participant
from mmsi.tasks import TASKS

_SCENES_NAMED = 5


def check_samples(rows: SampleRows, references: References, enrols: bool) -> tuple[int, list[str]]:
    """Report to the table's problems. Returns the number of samples, and notices."""
    table = rows.table
    marks = DecimalMarks()
    unread = UnreadColumns(rows.columns.headings, READERS)
    used: set[str] = set()
    miscased = outside = None
    count = without_participants = 0
    with closing(SeenRows()) as seen_rows:
        for number, row, values, _ in rows:
            count += 1
            marks.add(number, "start", row.get("start"))
            marks.add(number, "end", row.get("end"))
            scene = values.get("scene")
            unread.add_sample(number, row, values, references.scenes.get(scene or "", ()))
            if "task" in values and not TASKS[values["task"]].has_participants:
                without_participants += 1
                outside = outside or _event_outside_clip(number, values)
                seen_rows.add(number, values.get("sample_id"), None, None, None)
                continue
            if scene in references.scenes:
                used.add(scene)
                if not miscased and ("utterances" in values or "people" in values):
                    miscased = _miscased_name(number, values, references.scenes[scene])
                scene = None
            seen_rows.add(number, values.get("sample_id"), values.get("video"), scene, values.get("answer"))
        for number, sample_id, first in seen_rows.duplicates():
            duplicate = f"duplicate sample_id {shown(sample_id)}, first used in row {first}"
            table.report(number, "duplicate", f"{duplicate}. Give each sample its own.")
        notices = [*unread.finish(), *rows.columns.finish()]
        if count > without_participants:
            of_enrolment = _check_scenes(table, seen_rows, references, used)
            notices += of_enrolment if enrols else []
    marks.report(table)
    if not count and table.intact:
        table.report(None, "empty", "there are no samples. Add a row with sample_id, scene, task and video.")
    notices += [f"{storage.redact(table.location)}, {reason}" for reason in (miscased, outside) if reason]
    return count, notices


def _event_outside_clip(number: int, values: Row) -> str | None:
    """Only a notice, since public benchmarks have such events."""
    start, end = values.get("start", 0.0), values.get("end", math.inf)
    for event in values.get("events", ()):
        if event.end < start or event.start > end:
            return (
                f"row {number}: the event at {event.start:g} s lies outside its clip. "
                "Events are in seconds in the recording, not from the clip's start."
            )
    return None


def _miscased_name(number: int, values: Row, participants: tuple[Participant, ...]) -> str | None:
    """A participant's name in another case. Only a notice, since gold cues may name non-participants."""
    named = {turn.speaker for turn in values.get("utterances", ())}
    named.update(person.participant for person in values.get("people", ()))
    for stranger in filter(None, named.difference(participant.name for participant in participants)):
        for participant in participants:
            if participant.name.casefold() == stranger.casefold():
                return f"row {number}: {shown(stranger)} counts as a stranger. Did you mean {shown(participant.name)}?"
    return None


def _check_unused(table: Table, references: References, used: set[str], unused: list[str]) -> None:
    """A slip in one row of the references makes a scene of its own, and so drops a person or a file."""
    similar = SimilarScenes(sorted(used) if unused else ())
    for scene in unused:
        if not (near := similar.to(scene)) or not references.scenes[scene]:
            continue
        own, others = ({who.name for who in references.scenes[each]} for each in (scene, near))
        if similar.same(scene) or own.isdisjoint(others):
            table.doubt(
                None,
                "unused scene",
                f"no sample uses the scene {shown(scene)}, where {posixpath.basename(references.location or '')} lists "
                f"{listing(sorted(own), 3)}. Did you mean {shown(near)}? Correct the name there, or remove its rows.",
            )


def _check_scenes(table: Table, seen_rows: SeenRows, references: References, used: set[str]) -> list[str]:
    if not references.intact:
        return []
    if not references.scenes:
        cause = (
            f"{storage.redact(references.location)} has no rows" if references.location else "There are no references"
        )
        return [f"{cause}, so every scene is enrolled automatically."]
    enrolled = [scene for scene, participants in references.scenes.items() if not participants and scene in used]
    total = len(enrolled)
    # A row that could not be read may be the one that uses a scene.
    unused = [scene for scene in references.scenes if scene not in used] if table.intact else []
    _check_unused(table, references, used, unused)
    check = None
    for scene in seen_rows.unlisted_scenes():
        check = check or SceneCheck(references.scenes, unused)
        if reason := check.why_mistaken(scene):
            also = f" (used by {scene.samples:,} rows)" if scene.samples > 1 else ""
            table.report(
                scene.first_row,
                "unknown scene",
                f"unknown scene {shown(scene.name)}{also}. {reason} Correct the name, or add its participants to "
                f"{posixpath.basename(references.location or '')}; a row there with the scene alone has it enrolled "
                "automatically.",
            )
        else:
            total += 1
            if len(enrolled) < _SCENES_NAMED:
                enrolled.append(scene.name)
    if not total:
        return []
    rest = f" and {total - _SCENES_NAMED:,} more" if total > _SCENES_NAMED else ""
    return [f"Scenes without references are enrolled automatically: {listing(enrolled[:_SCENES_NAMED])}{rest}."]
