"""A sweep from start to end. Each cell is an ordinary run, so each resumes as one does."""

from dataclasses import dataclass, replace

from jobs.evaluation.evaluation import evaluate
from jobs.runner.console import say
from jobs.runner.lifecycle import Outcome
from jobs.runner.options import Request
from jobs.sweep.planning import CELLS, Planned, SweepPlan, plan_sweep
from mmsi import storage
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.run.record import Record
from mmsi.sweep.degradation import Degrader
from mmsi.sweep.grid import Cell, Grid
from mmsi.sweep.table import Row, Table, adapter_label, figures_of, reasoner_caveats
from operators.decode.references import load_image, load_voice
from operators.execution.executor import Executor


@dataclass(frozen=True, slots=True)
class SweepOutcome:
    output: str
    table: Table
    too_many_failures: bool


def sweep(grid: Grid, request: Request, executor: Executor) -> SweepOutcome:
    """`request` is what all cells share, and its output is the sweep's folder."""
    plan = plan_sweep(grid, request, executor)
    outcomes: dict[str, Outcome[Record]] = {}
    degraded: set[str | None] = {None}
    table = _table(grid, plan, outcomes)
    for number, planned in enumerate(plan.cells, start=1):
        cell = planned.cell
        say(f"Cell {number} of {len(plan.cells)}: {cell.name}.")
        if cell.degradation.name not in degraded:
            degrader = Degrader(cell.degradation, planned.request.references or "", load_voice, load_image)
            degrader.write(plan.scenes, plan.selected_scenes)
            degraded.add(cell.degradation.name)
        try:
            outcomes[cell.name] = evaluate(planned.request, executor)
        except Refusal as refusal:
            raise Refusal(f"cell {cell.name!r}: {refusal}") from refusal
        table = _table(grid, plan, outcomes)
        table.write(plan.output)
        if outcomes[cell.name].record.status == "stopped":
            break  # The other cells would fail in the same way, and some may need this one's cues.
    return SweepOutcome(plan.output, table, any(outcome.too_many_failures for outcome in outcomes.values()))


def _table(grid: Grid, plan: SweepPlan, outcomes: dict[str, Outcome[Record]]) -> Table:
    planned = {each.cell.name: each for each in plan.cells}
    label, reason = adapter_label([each.settings for each in plan.cells], plan.tasks)
    notes = [reason, *reasoner_caveats([each.settings for each in plan.cells], plan.tasks), *_degradation_notes(plan)]
    if any(outcome.record.demo for outcome in outcomes.values()):
        notes.append("The corpus is the synthetic demo, which says nothing about real people.")
    notes += dict.fromkeys(warning for outcome in outcomes.values() for warning in outcome.record.warnings)
    if failing := [name for name, outcome in outcomes.items() if outcome.too_many_failures]:
        notes.append(
            f"More samples failed than --max-failures allows in {listing(failing)}; see failures/ there. "
            "Mend the cause, then run the same command with --retry-failed."
        )
    rows = [_row(planned[cell.name], outcomes.get(cell.name), plan.output) for cell in grid.cells]
    return Table(grid.title, label, plan.corpus.manifest, plan.profile, grid.cells[0].degradation.seed, notes, rows)


def _degradation_notes(plan: SweepPlan) -> list[str]:
    degraded = [each for each in plan.cells if each.cell.degradation.name]
    notes = []
    if degraded and (enrolled := [scene for scene in plan.selected_scenes if not plan.scenes[scene]]):
        notes.append(f"{len(enrolled):,} of {len(plan.selected_scenes):,} scenes have no references to degrade.")
    if any(each.request.cues == "gold" for each in degraded):
        notes.append("With gold cues, degraded references reach the reasoner alone.")
    return notes


def _row(planned: Planned, outcome: Outcome[Record] | None, output: str) -> Row:
    cell = planned.cell
    cues = planned.request.cues.removeprefix(f"{output}/")
    row = Row(cell.name, f"{CELLS}/{cell.folder}", _changes(cell), cues=storage.redact(cues))
    if outcome is None:
        return row
    status, counts = outcome.record.status, outcome.record.counts
    # A run that stopped early has figures of other samples than the rest.
    figures = figures_of(outcome.metrics) if status == "complete" else {}
    return replace(row, status=status, samples=counts["samples"], failed=counts["failed"], figures=figures)


def _changes(cell: Cell) -> dict[str, object]:
    levels = {"noise": cell.degradation.noise, "occlusion": cell.degradation.occlusion or None}
    return dict(cell.overrides) | {name: level for name, level in levels.items() if level is not None}
