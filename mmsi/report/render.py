"""`report.html`: one offline file, under 20 MB for any run."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
from markupsafe import Markup

from mmsi import storage
from mmsi.labelling.labels import VERDICTS
from mmsi.metrics import labels
from mmsi.metrics.figures import ATTRIBUTION_TITLES, span, task_title
from mmsi.metrics.scores import CAUSES
from mmsi.metrics.temporal.names import CORRECTED, figure_title
from mmsi.report import cards
from mmsi.report.cards import Card
from mmsi.report.plots import PHONE_INCHES, line_plot, short
from mmsi.report.previews import PreviewRequest, Previews
from mmsi.report.selection import MISSED, PARTLY, RIGHT, UNSCORED
from mmsi.report.terms import TERMS
from mmsi.run.bottleneck import advice
from mmsi.run.record import LabellingRecord, Record
from mmsi.settings.loading import flatten

SAMPLE_BYTES = 16_000_000  # The overview's own limits keep it under 3 MB.
_PAGE = Path(__file__).parent / "page"
_VERDICTS = {**VERDICTS, **CAUSES, MISSED: "Missed", PARTLY: "Partly right", UNSCORED: "No gold answer", RIGHT: "Right"}


def wanted_previews(shown: Sequence[Card]) -> list[PreviewRequest]:
    """In the order of `shown`, so that the last samples lose their previews if time runs out."""
    return list(dict.fromkeys(wanted for card in shown for wanted in _previews_of(card)))


def render(
    record: Record, metrics: Mapping[str, Any], shown: Sequence[Card], previews: Previews, *, lead: Markup | None = None
) -> bytes:
    """`shown` is in order of priority. Samples that do not fit are left out.

    `lead` opens the page. It replaces the accuracy figures if no sample has a gold answer.
    """
    jinja = environment()
    parts: Any = jinja.get_template("sample.html.jinja").module
    temporal: Any = jinja.get_template("temporal.html.jinja").module
    faces = record.settings["report"]["faces"]
    scenes: dict[str, tuple[int, Markup]] = {}
    kept: list[tuple[Card, Markup, Markup]] = []
    room = SAMPLE_BYTES - len(lead or "")
    for number, card in enumerate(shown):
        clip = card.scored.sample.clip
        is_new = clip.scene not in scenes
        scene, references = (len(scenes), parts.references(card, previews)) if is_new else scenes[clip.scene]
        frame = previews.get(wanted) if (wanted := card.frame) else None
        entry = parts.entry(card, number, scene)
        article = (temporal if card.is_temporal else parts).sample(card, number, scene, frame, faces)
        room -= len(_encoded(entry + article + (references if is_new else "")))
        if room < 0:
            break
        scenes[clip.scene] = scene, references
        kept.append((card, entry, article))
    kept.sort(key=lambda item: (bool(item[0].label) or item[0].verdict in (RIGHT, UNSCORED), item[0].scored.sample.row))

    style, script = ((_PAGE / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    page = jinja.get_template("report.html.jinja").render(
        record=record,
        metrics={"temporal": {}, "labels": {}, **metrics},
        lead=lead,
        name=_title(record),
        settings=flatten(record.settings),
        kept=kept,
        shown=[card for card, _, _ in kept],
        scenes=scenes,
        policy=f"default-src 'none'; img-src data:; media-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
    )
    return _encoded(page)


def _title(record: Record) -> str:
    if isinstance(record, LabellingRecord) and record.labelling:
        return f"Labels of {PurePosixPath(storage.redact(record.labelling['videos'])).name}"
    return PurePosixPath(storage.redact(record.corpus)).parent.name


def _previews_of(card: Card) -> Iterator[PreviewRequest]:
    yield from filter(None, [card.frame])
    for who in card.participants[: cards.MAX_PARTICIPANTS]:
        yield from (PreviewRequest("image", file) for file in who.images[:1])
        yield from (PreviewRequest("voice", file) for file in who.voices[:1])


@cache
def environment() -> jinja2.Environment:
    """Finds the report's templates by name, and others by their path under `mmsi/`."""
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_PAGE, _PAGE.parents[1]]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "short": short,
        "redact": lambda value: storage.redact(str(value)),
        "percent": lambda value: "\N{EN DASH}" if value is None else f"{value:.1f}%",
        "number": lambda value: f"{value:,}",
        "points": lambda value: "\N{EN DASH}" if value is None else f"{value:.2f}",
        "figure": figure_title,
        "advice": advice,
        "span": span,
        "task": task_title,
        "calibration_plot": _calibration_plot,
    }
    jinja.globals |= {
        "VERDICTS": _VERDICTS,
        "TITLES": ATTRIBUTION_TITLES,
        "LABEL_TITLES": labels.TITLES,
        "PreviewRequest": PreviewRequest,
        "limits": cards,
        "TERMS": TERMS,
    }
    jinja.globals["CORRECTED"] = CORRECTED
    return jinja


def _calibration_plot(calibration: Mapping[str, Any]) -> Markup:
    bins = calibration["bins"]
    labels = ["{}-{}".format(*each["range"]) for each in bins]
    series = {"Accuracy": [each["accuracy"] for each in bins], "Mean confidence": [each["confidence"] for each in bins]}
    return Markup(line_plot("", labels, series, "%", x_label="Confidence, %", y_range=(0, 100), inches=PHONE_INCHES))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")
