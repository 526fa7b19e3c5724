"""A sweep's cells as requests, all of them checked before the first one runs."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeVar

from jobs.runner import models, places
from jobs.runner.earlier_cues import EarlierCues
from jobs.runner.opening import check_request
from jobs.runner.options import Request
from jobs.runner.workload import Workload
from mmsi import storage
from mmsi.corpus import Corpus
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.records import Participant
from mmsi.run import fingerprint, record
from mmsi.settings import Settings, loading
from mmsi.stages import needs
from mmsi.sweep import table
from mmsi.sweep.grid import Cell, Grid
from mmsi.sweep.sharing import Perception, cue_sources
from mmsi.temporal.frame_sampling import suited_to
from operators.execution.executor import Executor

T = TypeVar("T")
CELLS, REFERENCES = "cells", "references"
_OWN_CUES = ("tools", "gold")


@dataclass(frozen=True, slots=True)
class Planned:
    cell: Cell
    request: Request
    settings: Settings


@dataclass(frozen=True, slots=True)
class SweepPlan:
    output: str
    corpus: Corpus
    profile: str
    tasks: list[str]
    scenes: Mapping[str, tuple[Participant, ...]]  # All of the corpus's.
    selected_scenes: list[str]
    cells: tuple[Planned, ...]  # In the order in which they run.


def plan_sweep(grid: Grid, request: Request, executor: Executor) -> SweepPlan:
    _for_each(grid.cells, lambda cell: loading.load(request.profile or "portable", cell.over(request.overrides)))
    output = request.output and places.chosen_output(request.output)
    # The corpus needs recordings if any cell perceives, and a stored cell tells the profile of a sweep that resumes.
    first = min(grid.cells, key=lambda cell: (cell.cues or request.cues) == "gold")
    checked = check_request(_request(first, request, _any_stored(output, grid.cells)), executor)
    corpus, request = checked.corpus, replace(request, profile=checked.profile)
    with closing(Workload(corpus, request, corpus.samples()).index) as index:
        tasks, selected = list(index.tasks()), list(index.scenes())
        scenes = {scene: corpus.participants(scene) for scene in index.all_scenes()}
    output = output or _default_output(grid, request, corpus)
    with storage.reaching(output):
        table.require_free(output)

    def plan(cell: Cell) -> Planned:
        own = _request(cell, request, storage.join(output, CELLS, cell.folder))
        if name := cell.degradation.name:
            _require_references(cell, [who for scene in selected for who in scenes[scene]])
            own = replace(own, references=storage.join(output, REFERENCES, name))
        stored = _stored(own)
        settings = loading.load(checked.profile, own.overrides, stored.settings if stored else None)
        return _checked(Planned(cell, own, settings), tasks, stored)

    cells = _for_each(grid.cells, plan)
    _require_same_perception([each for each in cells if each.request.cues not in _OWN_CUES], tasks)
    return SweepPlan(output, corpus, checked.profile, tasks, scenes, selected, _sharing_cues(cells, tasks))


def _request(cell: Cell, request: Request, output: str | None) -> Request:
    return replace(request, output=output, overrides=cell.over(request.overrides), cues=cell.cues or request.cues)


def _any_stored(output: str | None, cells: Iterable[Cell]) -> str | None:
    runs = [storage.join(output, CELLS, cell.folder) for cell in cells] if output else []
    return next(filter(places.stored_record, runs), None)


def _default_output(grid: Grid, request: Request, corpus: Corpus) -> str:
    asked = request.profile, dict(request.overrides), request.references, request.split, request.limit, request.cues
    identity = fingerprint.digest(places.lasting_name(corpus), asked, grid.cells)
    return places.default_output(f"{corpus.name}-{grid.name}", identity)


def _for_each(cells: Iterable[Cell], check: Callable[[Cell], T]) -> list[T]:
    """One refusal for all cells, in which those with the same problem are named together."""
    results = []
    problems: dict[str, list[str]] = {}
    for cell in cells:
        try:
            results.append(check(cell))
        except Refusal as refusal:
            # A cell's settings arrive as overrides, but the user did not type them after --set.
            problems.setdefault(str(refusal).replace("\n  --set: ", "\n  "), []).append(cell.name)
    if problems:
        lines = [f"cell{'s' * (len(names) > 1)} {listing(names)}: {text}" for text, names in problems.items()]
        raise Refusal("\n".join(["no cell was run, because of", *lines]))
    return results


def _require_references(cell: Cell, participants: list[Participant]) -> None:
    """Degrading nothing would draw a flat curve."""
    remedy = "Give them in the references table; those of automatic enrolment are not degraded."
    if cell.degradation.noise is not None and not any(who.voices for who in participants):
        raise Refusal(f"these samples have no reference voices to add noise to. {remedy}")
    if cell.degradation.occlusion and not any(who.images for who in participants):
        raise Refusal(f"these samples have no reference images to mask. {remedy}")


def _checked(planned: Planned, tasks: list[str], stored: record.Record | None) -> Planned:
    """Its models exist, and what is stored for it was made with them and these settings."""
    request = planned.request
    settings = suited_to(tasks, planned.settings)
    stages = (*needs.stages_to_run(tasks, settings, request.cues), "reasoning")
    pinned = models.pin(stages, settings, tasks)
    if stored:
        prints = fingerprint.fingerprints(stages, pinned.settings, pinned.revisions, tasks)
        # A cell that took another's cues keeps the settings that made them apart from its own.
        changes = fingerprint.differences(stored.cues.perceived_by | stored.fingerprints, prints)
        was_gold = stored.fingerprints.get("reasoning", {}).get("--cues") == "gold"
        if was_gold != (request.cues == "gold"):
            changes.append(f"the cues were {'gold' if was_gold else 'perceived'}, now {request.cues}")
        was, now = _degradation_of(stored), planned.cell.degradation.name
        if was != now:
            changes.append(f"the references were {was or 'clean'}, now {now or 'clean'}")
        if changes:
            remedy = "Choose another --output, rename the cell, or pass --overwrite to discard every cell's results."
            raise Refusal("\n  ".join(["the stored results were made otherwise:", *changes, remedy]))
    return replace(planned, settings=pinned.settings)


def _degradation_of(stored: record.Record) -> str | None:
    match = re.search(rf"/{REFERENCES}/([^/]+_seed\d+)$", stored.references or "")
    return match[1] if match else None


def _stored(request: Request) -> record.Record | None:
    return None if request.overwrite else places.resumable(request.output or "")


def _require_same_perception(cells: list[Planned], tasks: list[str]) -> None:
    """For the cells that take the command's `--cues RUN`, whose rows would otherwise show differences never made."""
    if not cells:
        return
    earlier = EarlierCues(cells[0].request.cues, cells[0].settings)
    prints = {
        fingerprint.digest(fingerprint.fingerprints((*needs.PERCEPTION, *each.settings.stages), each.settings, {}))
        for each in cells
    }
    if len(prints) > 1 or any(each.cell.degradation.name for each in cells):
        raise Refusal(
            "the cells differ in references or in perception, so one run's cues cannot serve. Leave out --cues."
        )
    wanted = {stage for each in cells for stage in needs.perception_stages(tasks, each.settings)}
    if lacking := sorted(wanted - earlier.perceived_by.keys()):
        raise Refusal(f"{earlier.run} has no cues from the {lacking[0]} stage, which a cell needs. Leave out --cues.")


def _sharing_cues(cells: list[Planned], tasks: list[str]) -> tuple[Planned, ...]:
    perceiving = {each.cell.name: each for each in cells if each.request.cues == "tools"}
    stored = {name: found for name, each in perceiving.items() if (found := _stored(each.request))}
    committed = frozenset(
        name for name, found in stored.items() if found.fingerprints["reasoning"]["--cues"] == "tools"
    )
    perceptions = {
        name: Perception.of(each.settings, tasks, each.cell.degradation) for name, each in perceiving.items()
    }
    ordered = []
    for name, donor in cue_sources(perceptions, committed).items():
        source = perceiving[donor].request.output if donor else None
        if donor is None and name in stored.keys() - committed and stored[name].cues.perceived_by:
            source = stored[name].cues.source  # Its donor has left the grid, but is still stored.
        each = perceiving[name]
        ordered.append(replace(each, request=replace(each.request, cues=source or "tools")))
    return (*ordered, *(each for each in cells if each.cell.name not in perceiving))
