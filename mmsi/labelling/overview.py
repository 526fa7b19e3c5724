"""The top of a labelling run's report: yield, confidence, talk time and who addresses whom."""

import cmath
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from mmsi.labelling.labels import VERDICTS
from mmsi.labelling.tally import BINS, Conversation, Tally
from mmsi.report.plots import plain, svg
from mmsi.report.render import environment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PEOPLE = 12
_COLOURS = ("#0072b2", "#c24e00", "#00805d", "#a8457d", "#8f6a00", "#6a51c4", "#00798a", "#8a4b3a")  # As in report.css.
_BEND = 0.15  # Of an arrow's length, so that the two arrows of a pair do not cover each other.
_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "bbox": {"color": "white", "pad": 0.5}}


def overview(tally: Tally, figures: Mapping[str, Any]) -> Markup:
    graphs = []
    for number, one in enumerate(sorted(tally.conversations.values(), key=lambda c: (-c.addresses.total(), c.name))):
        people = _people(one)
        graph = svg("Who addresses whom", (4.2, 4.2), partial(_draw_graph, one, people), key=str(number))
        graphs.append((one, people, Markup(graph)))
    histogram = Markup(svg("Answers by confidence", (6, 2), partial(_draw_histogram, tally.confidences)))
    template = environment().get_template("labelling/overview.html.jinja")
    return Markup(template.render(figures=figures, histogram=histogram, graphs=graphs, VERDICTS=VERDICTS))


def _people(conversation: Conversation) -> list[str]:
    names = {*filter(None, conversation.talk), *(name for pair in conversation.addresses for name in pair)}
    return sorted(sorted(names, key=lambda name: (-conversation.talk.get(name, 0), name))[:_MAX_PEOPLE])


def _draw_histogram(counts: Mapping[bool, list[int]], axes: "Axes") -> None:
    centres = [(number + 0.5) / BINS for number in range(BINS)]
    totals = [kept + dropped for kept, dropped in zip(counts[True], counts[False], strict=True)]
    axes.bar_label(axes.bar(centres, totals, 0.9 / BINS, color="#c6ccd5"), [f"{n:,}" if n else "" for n in totals])
    axes.bar(centres, counts[True], 0.9 / BINS, color=_COLOURS[0])
    axes.set(xticks=[number / BINS for number in range(BINS + 1)], yticks=[], ylim=(0, None))


def _draw_graph(conversation: Conversation, people: list[str], axes: "Axes") -> None:
    from matplotlib.patches import FancyArrowPatch

    points = {name: -cmath.rect(1, -cmath.tau * number / len(people)) for number, name in enumerate(people)}
    xy = {name: (point.real, point.imag) for name, point in points.items()}
    colours = {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(people)}
    for name, (x, y) in xy.items():
        axes.plot(x, y, "o", markersize=22, color=colours[name])
        axes.text(x, y + (0.23 if y > 0.01 else -0.23), plain(name, 20), color=colours[name], **_TEXT)
    for (speaker, addressee), count in sorted(conversation.addresses.items()):
        if speaker in points and addressee in points:
            style = {"color": colours[speaker], "url": plain(f"{speaker} addresses {addressee}: {count}")}
            arrow = FancyArrowPatch(xy[speaker], xy[addressee], shrinkA=14, shrinkB=14, alpha=0.7, **style)
            arrow.set(arrowstyle="-|>", connectionstyle=f"arc3,rad={_BEND}", mutation_scale=14)
            axes.add_artist(arrow).set_linewidth(1 + 3 * count / max(conversation.addresses.values()))
            middle = points[speaker] + (points[addressee] - points[speaker]) * (1 - 1j * _BEND) / 2
            axes.text(middle.real, middle.imag, str(count), **style, **_TEXT)
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
