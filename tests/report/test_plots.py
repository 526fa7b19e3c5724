import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmsi.report.plots import line_plot
from tests.support.runs import ROOT


def points(svg):
    """The groups that have a tooltip."""
    return ElementTree.fromstring(svg).findall(".//{*}title/..")


def test_points_lie_at_their_values_and_a_gap_breaks_the_line():
    svg = line_plot("t", "abcde", {"one": [0, 50, None, 100, 100]}, "%")
    tooltips = [point.findtext("{*}title") for point in points(svg)]
    assert tooltips == ["one, a: 0", "one, b: 50", "one, d: 100", "one, e: 100"]
    low, middle, high, _ = (float(point.find(".//{*}use").get("y")) for point in points(svg))
    assert low - middle == pytest.approx(middle - high)
    assert low > high
    line = ElementTree.fromstring(svg).find(".//{*}path[@stroke='#0072b2'][@clip-path]")
    assert line.get("d").count("M") == 2


@settings(max_examples=20, deadline=None)
@given(st.text(), st.lists(st.none() | st.floats(-1e6, 1e6), max_size=30))
def test_any_text_and_values_give_well_formed_svg(text, values):
    svg = line_plot(text, [text] * len(values), {text: values}, text)
    assert len(points(svg)) == sum(value is not None for value in values)


@pytest.mark.parametrize("text", [r"$\frac$ or $5", "_hidden", '<a href="x">&amp;', "会议"])
def test_text_is_neither_mathematics_nor_markup(text):
    root = ElementTree.fromstring(line_plot(text, [text], {text: [1]}, text, x_label=text))
    assert [each.text for each in root.findall(".//{*}text")].count(text) == 5
    assert root.get("aria-label") == text


def test_a_plot_is_repeatable_and_independent_of_the_callers_matplotlib():
    script = """
import logging, sys
from mmsi.report.plots import line_plot
assert "matplotlib" not in sys.modules
first = line_plot("t", "ab", {"one": [1, 2]}, "%")
import matplotlib
matplotlib.rcParams.update({"text.usetex": True, "font.size": 30})
before = matplotlib.rcParams.copy()
assert line_plot("t", "ab", {"one": [1, 2]}, "%") == first
assert dict.__eq__(matplotlib.rcParams, before)
assert "matplotlib.pyplot" not in sys.modules and not logging.root.handlers
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_a_series_of_the_wrong_length_is_an_error():
    with pytest.raises(ValueError, match="one value for each label"):
        line_plot("t", "ab", {"one": [1]}, "%")
