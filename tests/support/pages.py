"""Checks that every page must pass."""

import pytest

_SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("svg text")].filter(text => text.checkVisibility())
    .map(text => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
_CUT = """[...document.querySelectorAll(".panel, .tile, html")].filter(each => each.scrollWidth > each.clientWidth)
    .map(each => each.id || each.innerText.slice(0, 30))"""


def serious_faults(page):
    """By axe. It is evaluated, since the pages' policies allow no added script."""
    axe = pytest.importorskip("axe_playwright_python.sync_playwright", reason="it is in the dev extra")
    found = axe.Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    serious = (each for each in found if each["impact"] in ("serious", "critical"))
    return [(each["id"], each["nodes"][0]["html"][:200], each["nodes"][0]["failureSummary"]) for each in serious]


def assert_readable_on_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(_CUT) == []
    assert page.evaluate(_SMALLEST_TEXT) >= 10


def covering_pairs(tags):
    boxes = tags.evaluate_all("tags => tags.map(tag => tag.getBoundingClientRect().toJSON())")
    assert len(boxes) > 1
    return sum(
        one["left"] < other["right"]
        and other["left"] < one["right"]
        and abs(one["top"] - other["top"]) < one["height"] - 1
        for number, one in enumerate(boxes)
        for other in boxes[:number]
    )
