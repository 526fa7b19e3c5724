"""Erasing one person from a run. Each step can be repeated, so the same command finishes one that was cut short."""

import posixpath
from collections.abc import Collection, Sequence
from itertools import count

from jobs.erasure.finding import Cast, cast_of, listed_as, scenes_with
from jobs.erasure.renaming import Renaming
from jobs.evaluation.scoring import score_stored
from jobs.labelling.revising import write_corpus
from jobs.runner.console import say
from jobs.runner.options import Request
from mmsi import storage
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.exports.names import PREVIEW_MARK, file_stems
from mmsi.exports.stored import read_table
from mmsi.labelling.reviews import FOLDER, Reviews
from mmsi.records import Participant
from mmsi.run import enrolled, layout, record
from mmsi.run.enrolment_notes import Notes, name_digest
from mmsi.run.failure_budget import NO_LIMIT
from mmsi.run.lease import Lease
from mmsi.run.record import LabellingRecord, Record


def erase(run: str, name: str, asked: Sequence[str]) -> str:
    """Returns what was removed, and what could not be."""
    run = storage.absolute(run)
    _finished(run)
    with Lease(run).held(say):
        stored, notes = _finished(run), Notes.read(run)
        notes.follow_names(enrolled.read(run, files_needed=False))
        cast = cast_of(run, stored)
        reviews = Reviews(run)
        scenes = scenes_with(name, asked, cast.as_reviewed(reviews), notes, run)
        renamings, embeddings = [], 0
        for old, own in listed_as(name, scenes, cast, reviews, notes).items():
            renamings.append(Renaming(old, _neutral_name(old, own, cast, notes), own, cast.scene_of_row))
            embeddings += _note(notes, renamings[-1])
        scenes = list(dict.fromkeys(scene for each in renamings for scene in each.scenes))
        # First, so that whatever follows, no later job enrols or shows them again.
        notes.write(run)
        media = [file for renaming in renamings for file in _remove_references(run, renaming)]
        previews = _remove_previews(run, stored, cast, scenes)
        storage.remove(storage.join(run, layout.REPORT))
        rewritten = {file for renaming in renamings for file in renaming.in_run(run, stored)}
        if isinstance(stored, LabellingRecord) and storage.exists(storage.join(run, FOLDER)):
            _erase_from_review(run, stored, reviews, renamings)
    report = _report_again(run, stored)
    theirs = (who for each in renamings for scene in each.scenes if (who := cast.scenes[scene].get(each.old)))
    given = sorted(
        {file for who in theirs for file in (*who.voices, *who.images) if not enrolled.is_own_file(run, file)}
    )
    lines = [
        f"{name} is now {renamings[0].new} in {listing(scenes)}: {len(rewritten):,} files were rewritten.",
        f"Removed: {sum(each.endswith('.wav') for each in media)} voice clips, "
        f"{sum(each.endswith('.png') for each in media)} pictures, {embeddings} embeddings, {previews} preview videos.",
        report,
        "Not removed:",
        "  the source recordings, and any export, copy or earlier object version of the run's files",
        "  their name where somebody says it, and their face where it shows in another participant's picture",
        *(f"  the reference file that you gave, {file}" for file in given),
    ]
    return storage.redact("\n".join(lines))


def _erase_from_review(run: str, stored: LabellingRecord, reviews: Reviews, renamings: Sequence[Renaming]) -> None:
    """The names that a reviewer gave go last, since a repeated command finds the person by them."""
    for renaming in renamings:
        renaming.in_reviews(reviews)
    changed = reviews.names.keys() & {scene for each in renamings for scene in each.scenes}
    for scene in changed:
        own = [each for each in renamings if scene in each.scenes]
        others = {old: new for old, new in reviews.names[scene].items() if old not in {each.old for each in own}}
        reviews.names[scene] = others | {each.new: own[0].new for each in own[1:]}
        if not reviews.names[scene]:
            del reviews.names[scene]
    write_corpus(run, stored, reviews)
    for scene in changed:
        reviews.write_names(scene, reviews.names.get(scene, {}))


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
    scenes = enrolled.read(run, files_needed=False)
    # A recording that changed was enrolled anew, and its earlier files stayed.
    named = {file for scene in renaming.scenes for file in enrolled.files_named_after(run, scene, renaming.old)}
    listed = {file for people in scenes.values() for who in people for file in (*who.voices, *who.images)}
    removed = sorted(named - listed)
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
