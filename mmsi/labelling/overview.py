"""The top of a labelling run's report: yield, confidence, talk time and who addresses whom."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from mmsi.labelling.labels import VERDICTS
from mmsi.labelling.tally import Conversation, Tally

_MOST_PEOPLE = 12
_RING, _NODE = 105.0, 20.0  # Radii, in the graph's own units.
_BEND = 16.0  # Sideways, so that the two arrows of a pair do not cover each other.
_HEAD = 9.0

Point = complex


@dataclass(frozen=True, slots=True)
class Arrow:
    speaker: str
    addressee: str
    count: int
    width: float
    line: str
    head: str
    middle: Point


def overview(tally: Tally, figures: Mapping[str, Any]) -> Markup:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    conversations = sorted(tally.conversations.values(), key=lambda one: (-one.addresses.total(), one.name))
    graphs = [(one, places := _places(one), _arrows(one, places)) for one in conversations]
    template = environment.get_template("overview.html.jinja")
    return Markup(
        template.render(figures=figures, bins=tally.confidences, graphs=graphs, VERDICTS=VERDICTS, NODE=_NODE)
    )


def _places(conversation: Conversation) -> dict[str, Point]:
    """Those who talk most, or are addressed, on a ring."""
    names = {*filter(None, conversation.talk), *(name for pair in conversation.addresses for name in pair)}
    shown = sorted(sorted(names, key=lambda name: (-conversation.talk.get(name, 0), name))[:_MOST_PEOPLE])
    angles = (math.pi + 2 * math.pi * number / len(shown) for number in range(len(shown)))
    return {name: _RING * Point(math.cos(angle), math.sin(angle)) for name, angle in zip(shown, angles, strict=True)}


def _arrows(conversation: Conversation, places: Mapping[str, Point]) -> list[Arrow]:
    most = max(conversation.addresses.values(), default=1)
    arrows = []
    for (speaker, addressee), count in sorted(conversation.addresses.items()):
        if speaker not in places or addressee not in places:
            continue
        source, target = places[speaker], places[addressee]
        control = (source + target) / 2 + 2 * _BEND * 1j * _unit(target - source)
        leaving, arriving = _unit(control - source), _unit(target - control)
        start, tip = source + _NODE * leaving, target - _NODE * arriving
        base = tip - _HEAD * arriving
        line = f"M{_xy(start)}Q{_xy(control)} {_xy(base)}"
        head = f"M{_xy(tip)}L{_xy(base + 0.6j * _HEAD * arriving)}L{_xy(base - 0.6j * _HEAD * arriving)}Z"
        middle = (start + 2 * control + base) / 4
        arrows.append(Arrow(speaker, addressee, count, round(1 + 4 * count / most, 1), line, head, middle))
    return arrows


def _unit(vector: Point) -> Point:
    return vector / abs(vector)


def _xy(point: Point) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"
