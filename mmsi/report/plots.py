"""Matplotlib plots as SVG, for a file of their own or inside a page."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_STYLE = {
    "svg.fonttype": "none",  # Text stays text, which the browser draws with its own fonts.
    "text.parse_math": False,
    "font.sans-serif": "DejaVu Sans",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}
_STYLE_LOCK = threading.Lock()  # A style is process-wide while it applies.
_MAX_X_LABELS = 20
_CHARACTERS_AN_INCH = 10.6
PHONE_INCHES = 3.4  # A plot this wide keeps the size of its text on a phone.
_HREF = "{http://www.w3.org/1999/xlink}href"
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def line_plot(
    title: str,
    x_labels: Sequence[object],
    series: Mapping[str, Sequence[float | None]],
    y_label: str,
    *,
    x_label: str = "",
    intervals: Mapping[str, Sequence[Sequence[float] | None]] | None = None,
    y_range: tuple[float, float] | None = None,
    inches: float = 6.6,
) -> str:
    """One line for each of `series`, with a value for each label. None leaves a gap. `intervals` are (low, high)."""
    spans, characters = intervals or {}, round(inches * _CHARACTERS_AN_INCH)
    if any(len(values) != len(x_labels) for values in (*series.values(), *spans.values())):
        raise ValueError("every series needs one value for each label")

    def draw(axes: "Axes") -> None:
        for number, (name, values) in enumerate(series.items()):
            colour, dashes = _COLOURS[number % len(_COLOURS)], ("-", "--", ":")[number // len(_COLOURS) % 3]
            axes.plot([math.nan if y is None else y for y in values], dashes, color=colour)
            points = {x: y for x, y in enumerate(values) if y is not None}
            tooltips = [plain(f"{name}, {x_labels[x]}: {y:g}") for x, y in points.items()]
            axes.scatter([*points], [*points.values()], 25, colour, urls=tooltips, clip_on=False, zorder=3)
            if bars := [(x, *span) for x, span in enumerate(spans.get(name, ())) if span]:
                axes.vlines(*zip(*bars, strict=True), color=colour, linewidth=4, alpha=0.25)
        ticks = range(0, len(x_labels), math.ceil(len(x_labels) / _MAX_X_LABELS) or 1)
        labels = [plain(x_labels[tick], 28) for tick in ticks]
        crowded = len(labels) * (max(map(len, labels), default=0) + 1) > characters
        axes.set_xticks(ticks, labels, rotation=60 * crowded, ha="right" if crowded else "center")
        axes.set(title=plain(title, 70), xlabel=plain(x_label), ylabel=plain(y_label, 40), ylim=y_range)
        axes.set_xlim(-0.5, max(1, len(x_labels)) - 0.5)
        axes.grid(axis="y", color="#e2e5ea")
        if names := [plain(name, 56) for name in series]:
            with_labels = axes.get_tightbbox() or axes.bbox
            below = 0.5, with_labels.transformed(axes.transAxes.inverted()).y0
            columns = max(1, characters // (max(map(len, names)) + 8))
            axes.legend(axes.lines, names, loc="upper center", bbox_to_anchor=below, ncols=columns, frameon=False)

    return svg(title or f"{', '.join(series)} by {x_label}", (inches, min(3, 0.6 * inches)), draw)


def svg(name: str, inches: tuple[float, float], draw: Callable[["Axes"], None], *, key: str = "") -> str:
    """`name` is the accessible name. Plots of one page must differ in it or in `key`, which make their ids unique.

    `draw` passes all text through `plain`. An artist's `url` becomes its tooltip.
    """
    from matplotlib import style  # Imported here, since it takes half a second.
    from matplotlib.figure import Figure

    text, salt = io.StringIO(), {"svg.hashsalt": ascii((name, key))}
    with _STYLE_LOCK, style.context(["default", _STYLE, salt]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(inches)
        draw(axes := figure.subplots())
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # Making room for the axes' labels takes a second pass.
        figure.savefig(text, format="svg", bbox_inches="tight" if axes.axison else None, metadata=no_metadata)
    return _embeddable(text.getvalue(), plain(name))


def short(value: object, limit: int = 80) -> str:
    text = str(value)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def plain(value: object, limit: int = 200) -> str:
    """One line of characters that XML allows."""
    return _NOT_XML.sub(" ", short(value, limit))


def _embeddable(text: str, name: str) -> str:
    """Turns styles, which the report's content policy forbids, into attributes, and links into tooltips."""
    root = ElementTree.fromstring(re.sub(r' xmlns="[^"]*"|<style.*?</style>', "", text, count=2))
    for element in list(root.iter()):
        element.attrib.update(re.findall(r"([\w-]+): ([^;]+)", element.attrib.pop("style", "")))
        if element.tag == "g":
            element.attrib.pop("id", None)  # These repeat in every plot.
        elif element.tag == "use":
            element.set("href", element.attrib.pop(_HREF))
        elif element.tag == "a":
            ElementTree.SubElement(element, "title").text = element.get(_HREF)
            element.tag, element.attrib = "g", {}
    root.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria-label": name}
    return ElementTree.tostring(root, "unicode")
