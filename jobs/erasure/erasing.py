"""Erasing one person from a run. Each step can be repeated, so the same command finishes one that was cut short."""

import posixpath
from collections.abc import Collection, Sequence
from itertools import count

from jobs.erasure.finding import Cast, cast_of, scenes_with
from jobs.erasure.renaming import Renaming
from jobs.evaluation.scoring import score_stored
from jobs.runner.console import say
from jobs.runner.options import Request
from mmsi import storage
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.exports.names import PREVIEW_MARK, file_stems
from mmsi.exports.stored import read_table
from mmsi.records import Participant
from mmsi.run import enrolled, layout, record
from mmsi.run.enrolment_notes import Notes, name_digest
from mmsi.run.failure_budget import NO_LIMIT
from mmsi.run.lease import Lease
from mmsi.run.record import Record


def erase(run: str, name: str, asked: Sequence[str]) -> str:
    """Returns what was removed, and what could not be."""
    run = storage.absolute(run)
    _finished(run)
    with Lease(run).held(say):
        stored, notes = _finished(run), Notes.read(run)
        cast = cast_of(run, stored)
        scenes = scenes_with(name, asked, cast, notes, run)
        renaming = Renaming(name, _neutral_name(name, scenes, cast, notes), scenes, cast.scene_of_row)
        # First, so that whatever follows, no later job enrols or shows them again.
        embeddings = _note(notes, renaming)
        notes.write(run)
        media = _remove_references(run, renaming)
        previews = _remove_previews(run, stored, cast, scenes)
        storage.remove(storage.join(run, layout.REPORT))
        rewritten = list(renaming.in_run(run, stored))
    report = _report_again(run, stored)
    theirs = (who for scene in scenes if (who := cast.scenes[scene].get(name)))
    given = sorted(
        {file for who in theirs for file in (*who.voices, *who.images) if not enrolled.is_own_file(run, file)}
    )
    lines = [
        f"{name} is now {renaming.new} in {listing(scenes)}: {len(rewritten):,} files were rewritten.",
        f"Removed: {sum(each.endswith('.wav') for each in media)} voice clips, "
        f"{sum(each.endswith('.png') for each in media)} pictures, {embeddings} embeddings, {previews} preview videos.",
        report,
        "Not removed:",
        "  the source recordings, and any export, copy or earlier object version of the run's files",
        "  their name where somebody says it, and their face where it shows in another participant's picture",
        *(f"  the reference file that you gave, {file}" for file in given),
    ]
    return storage.redact("\n".join(lines))


def _finished(run: str) -> Record:
    stored = record.require(run)
    if stored.kind not in ("evaluation", "labelling"):
        raise Refusal(
            f"{storage.redact(run)} holds {stored.kind}. Only the runs of `label` and `eval` can be erased from; "
            "delete this one, and make it again."
        )
    if not stored.is_published:
        raise Refusal(
            f"{storage.redact(run)} is not finished (its status is {stored.status}). "
            "Repeat the command that made it, and then erase."
        )
    return stored


def _neutral_name(name: str, scenes: Sequence[str], cast: Cast, notes: Notes) -> str:
    earlier = {notes.name_now(scene, name) for scene in scenes} - {name}
    taken = {
        each for people in (*cast.scenes.values(), *(own.values() for own in notes.erased.values())) for each in people
    }
    return min(earlier, default=None) or next(each for n in count(1) if (each := f"Erased{n}") not in taken)


def _note(notes: Notes, renaming: Renaming) -> int:
    """Returns the number of embeddings dropped."""
    dropped = 0
    for scene in renaming.scenes:
        notes.erased.setdefault(scene, {})[name_digest(scene, renaming.old)] = renaming.new
        notes.rename_in_warnings(scene, renaming.old, renaming.new)
        if known := notes.people.get(posixpath.dirname(scene), {}).pop(renaming.old, None):
            dropped += bool(known.prints.face) + bool(known.prints.voice)
    return dropped


def _remove_references(run: str, renaming: Renaming) -> list[str]:
    scenes, removed = enrolled.read(run, files_needed=False), []
    for scene in scenes.keys() & renaming.scenes:
        for who in (who for who in scenes[scene] if who.name == renaming.old):
            removed += [file for file in (*who.voices, *who.images) if enrolled.is_own_file(run, file)]
        scenes[scene] = tuple(Participant(renaming.new) if who.name == renaming.old else who for who in scenes[scene])
    for file in removed:
        storage.remove(file)
    if scenes:
        enrolled.write(run, scenes)
    return removed


def _remove_previews(run: str, stored: Record, cast: Cast, scenes: Sequence[str]) -> int:
    """Those exported into the run's folder. Only a labelling run can tell which recording each one shows."""
    found = [name for name in storage.files_under(run) if name.endswith(f"{PREVIEW_MARK}.mp4")]
    if stored.kind == "labelling":
        stems = file_stems(read_table(run, stored, "recordings")["recording"].to_pylist())
        own = {stem for recording, stem in stems.items() if cast.scene_of[recording] in scenes}
        found = [name for name in found if _shows(name, own) or not _shows(name, stems.values())]
    for name in found:
        storage.remove(storage.join(run, name))
    return len(found)


def _shows(preview: str, stems: Collection[str]) -> bool:
    return any(f"/{preview}".endswith(f"/{stem}{PREVIEW_MARK}.mp4") for stem in stems)


def _report_again(run: str, stored: Record) -> str:
    corpus = (
        storage.join(run, layout.QUESTIONS) if stored.kind == "labelling" else None if stored.demo else stored.corpus
    )
    try:
        score_stored(run, Request(corpus, None, max_failures=NO_LIMIT))
    except Refusal as refusal:
        return f"The report was removed, and could not be written again: {refusal}"
    return "The report was written again, without the frames of those scenes."
