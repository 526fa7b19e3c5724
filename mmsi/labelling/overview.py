"""The top of a labelling run's report: yield, confidence, talk time and who addresses whom."""

import cmath
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from mmsi.labelling.labels import VERDICTS
from mmsi.labelling.tally import BINS, Conversation, Tally
from mmsi.report.cards import COLOURS, colour_class
from mmsi.report.plots import PHONE_INCHES, plain, svg
from mmsi.report.render import environment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PEOPLE = 12
_MAX_RECORDINGS = 500
_GREY = "#5d6878"
_BEND = 0.15  # Of an arrow's length, so that the two arrows of a pair do not cover each other.
_NODE_RADIUS = 0.15  # The ring's is 1.
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={_BEND}", "mutation_scale": 14}
_ARROW |= {"alpha": 0.7, "shrinkA": 0, "shrinkB": 0}  # Matplotlib is slow to shorten a curve.


def overview(tally: Tally, figures: Mapping[str, Any]) -> Markup:
    graphs = []
    for number, one in enumerate(sorted(tally.conversations.values(), key=lambda c: (-c.addresses.total(), c.name))):
        people = _people(one)
        graph = svg(
            "Who addresses whom",
            (PHONE_INCHES, 0.75 * PHONE_INCHES),
            partial(_draw_graph, one, people),
            key=str(number),
        )
        graphs.append((one, people, Markup(graph)))
    histogram = Markup(svg("Answers by confidence", (PHONE_INCHES, 1.5), partial(_draw_histogram, tally.confidences)))
    template = environment().get_template("labelling/overview.html.jinja")
    yields = sorted(tally.yields.items(), key=lambda each: (each[1].labels / (each[1].questions or 1), each[0]))
    drawn = {"histogram": histogram, "graphs": graphs, "yields": yields[:_MAX_RECORDINGS], "colour": colour_class}
    return Markup(template.render(figures=figures, VERDICTS=VERDICTS, **drawn))


def _people(conversation: Conversation) -> list[str]:
    names = {*filter(None, conversation.talk), *(name for pair in conversation.addresses for name in pair)}
    return sorted(sorted(names, key=lambda name: (-conversation.talk.get(name, 0), name))[:_MAX_PEOPLE])


def _draw_histogram(counts: Mapping[bool, list[int]], axes: "Axes") -> None:
    centres = [(number + 0.5) / BINS for number in range(BINS)]
    totals = [kept + dropped for kept, dropped in zip(counts[True], counts[False], strict=True)]
    axes.bar_label(axes.bar(centres, totals, 0.9 / BINS, color="#c6ccd5"), [_brief(n) for n in totals])
    axes.bar(centres, counts[True], 0.9 / BINS, color="#1f2733")
    axes.set(xticks=[number / BINS for number in range(0, BINS + 1, 2)], yticks=[], ylim=(0, None))


def _brief(count: int) -> str:
    """Three characters or so fit over a bar."""
    return f"{count / 1000:.0f}k" if count >= 1000 else str(count or "")


def _draw_graph(conversation: Conversation, people: list[str], axes: "Axes") -> None:
    from matplotlib.patches import Circle, FancyArrowPatch

    points = {name: -cmath.rect(1, -cmath.tau * number / len(people)) for number, name in enumerate(people)}
    colours = dict.fromkeys(people, _GREY) | dict(zip(conversation.participants, COLOURS, strict=False))
    for name, point in points.items():
        axes.add_artist(Circle(_xy(point), _NODE_RADIUS, color=colours[name]))
        label = point + (0.27j if point.imag > 0.01 else -0.27j)
        axes.text(*_xy(label), plain(name, 20), color=colours[name], zorder=4, **_CENTRED)
    for (speaker, addressee), count in sorted(conversation.addresses.items()):
        if speaker in points and addressee in points:
            source, target = points[speaker], points[addressee]
            gap = cmath.rect(1.2 * _NODE_RADIUS, cmath.phase(target - source) - 2 * _BEND)
            start, end = source + gap, target - gap * cmath.rect(1, 4 * _BEND)
            tooltip = plain(f"{speaker} addresses {addressee}: {count}")
            style: dict[str, Any] = {"color": colours[speaker], "url": tooltip}
            width = 1 + 3 * count / max(conversation.addresses.values())
            axes.add_artist(FancyArrowPatch(_xy(start), _xy(end), linewidth=width, **style, **_ARROW))
            middle = start + (end - start) * (1 - 1j * _BEND) / 2
            axes.text(middle.real, middle.imag, str(count), **style, **_CENTRED)
    axes.set(xlim=(-1.9, 1.9), ylim=(-1.425, 1.425), position=(0, 0, 1, 1))
    axes.set_axis_off()


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
