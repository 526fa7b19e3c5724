"""Writing `report.html`. Media is read in a child process and against the clock: none of it is worth the run."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.records import Failure
from mmsi.report.cards import Card
from mmsi.report.grounds import grounds
from mmsi.report.previews import Preview, PreviewRequest, Previews
from mmsi.report.render import render, wanted_previews
from mmsi.run.record import Record
from mmsi.settings import Settings
from mmsi.settings.recorded import of_run
from mmsi.stages import reasoner_inputs
from operators.execution.batch import OperatorSpec
from operators.execution.isolation import Died, Hung, Isolated
from operators.reasoning.choices import load_prior
from operators.runtime import Runtime

_OPERATOR = "operators.previews:MakePreviews"
_FRAMES_A_BATCH = 8
_BATCH_SHARE_OF_DEADLINE = 1 / 3  # So that one file which hangs leaves time for the others.
_OUT_OF_TIME = Preview(missing="Left out: the time allowed by report.deadline ran out.")


def report(
    record: Record, metrics: Mapping[str, Any], shown: Sequence[Card], settings: Settings, *, lead: Markup | None = None
) -> bytes:
    previews = read_previews(wanted_previews(shown), settings) if settings.report.faces else {}
    return render(record, metrics, _with_grounds(record, shown), previews, lead=lead)


def _with_grounds(record: Record, shown: Sequence[Card]) -> Sequence[Card]:
    """The prior's evidence for each wrong answer that it had a part in. Runs do not store it."""

    def players(card: Card) -> list[str]:
        answer = card.scored.result.answer
        has_prior = answer and (answer.prior_answer or "prior" in (answer.confidence_source or ""))
        return [each.participant for each in answer.players] if answer and has_prior and card.scored.cause else []

    if not any(map(players, shown)):
        return shown
    try:
        settings = of_run(record.settings, "reasoning.", "faces.use_looks")
        prior = load_prior(settings.reasoning, Runtime())
    except Refusal:  # Its file is gone, and no part of a report is worth the run.
        return shown

    def explained(card: Card) -> Card:
        cues = reasoner_inputs.shown(settings.reasoning).cues(card.scored.result.cues)
        looks = reasoner_inputs.trusted_looks(cues, settings) if settings.reasoning.gets_looks else ()
        return replace(card, grounds=grounds(prior, card.scored.sample.clip, replace(cues, looks=looks), players(card)))

    return [explained(card) if players(card) else card for card in shown]


def read_previews(wanted: Sequence[PreviewRequest], settings: Settings, operator: str = _OPERATOR) -> Previews:
    found = dict.fromkeys(wanted, _OUT_OF_TIME)
    broken: dict[str, Preview] = {}
    allowed = settings.report.deadline
    ends = time.monotonic() + allowed
    child = Isolated(OperatorSpec("report", operator, settings, Runtime(), allowed))
    try:
        for batch in _batches(wanted):
            location, left = batch[0].location, ends - time.monotonic()
            if left <= 0:
                break
            if location not in broken:
                child.spec = replace(child.spec, deadline=min(left, allowed * _BATCH_SHARE_OF_DEADLINE))
                try:
                    made = child(batch)
                except (Died, Hung, Refusal, OSError) as error:
                    made = Failure("report", str(error))
                if not isinstance(made, Failure):
                    found.update(zip(batch, made, strict=True))
                    continue
                broken[location] = Preview(missing=storage.redact(f"{location} could not be read: {made.reason}"))
            found.update(dict.fromkeys(batch, broken[location]))
    finally:
        child.close()
    return found


def _batches(wanted: Sequence[PreviewRequest]) -> Iterator[list[PreviewRequest]]:
    """In the order wanted, but a recording's next few frames come along, since opening it is much of the cost."""
    waiting: dict[tuple[str, str], list[PreviewRequest]] = {}
    for each in wanted:
        waiting.setdefault((each.kind, each.location), []).append(each)
    for each in wanted:
        same_file = waiting[each.kind, each.location]
        if same_file and same_file[0] == each:
            yield same_file[:_FRAMES_A_BATCH]
            del same_file[:_FRAMES_A_BATCH]
