import pytest

from mmsi.settings import loading
from mmsi.sweep.degradation import Degradation
from mmsi.sweep.grid import load_grid
from mmsi.sweep.sharing import Perception, cue_sources


def perception(overrides, degradation=None):
    return Perception.of(loading.load("portable", overrides), ["sti", "pcr"], degradation or Degradation())


def of_preset(name):
    return {cell.name: perception(cell.overrides, cell.degradation) for cell in load_grid(name).cells}


@pytest.mark.parametrize(("preset", "passes"), [("inputs", 1), ("reasoning", 1), ("noise", 4), ("attribution", 2)])
def test_cues_are_computed_once_and_before_they_are_needed(preset, passes):
    found = cue_sources(of_preset(preset))
    order = list(found)
    assert list(found.values()).count(None) == passes
    assert all(order.index(donor) < order.index(name) for name, donor in found.items() if donor)


@pytest.mark.parametrize(
    ("changes", "shared"),
    [
        ({"asr.batch_size": 3}, True),
        ({"reasoning.prompt": "teacher"}, True),
        ({"asr.language": "de"}, False),
        ({"people.frames": 1}, False),
        ({"decode.reader": "decord"}, False),
        ({"asr.language": "de", "reasoning.verbal_cues": False}, True),
    ],
)
def test_only_what_can_change_a_needed_cue_keeps_cells_apart(changes, shared):
    assert cue_sources({"plain": perception({}), "other": perception(changes)})["other"] == (
        "plain" if shared else None
    )


def test_a_model_that_writes_its_own_cues_gives_none():
    own = perception({"reasoning.prompt": "baseline-no-references"})
    assert cue_sources({"own": own, "boxes": perception({"reasoning.verbal_cues": False})}) == {
        "own": None,
        "boxes": None,
    }


def test_a_cell_that_has_begun_with_its_own_cues_keeps_to_them():
    cells = {"added": perception({}), "begun": perception({"reasoning.verbal_cues": False})}
    assert cue_sources(cells)["begun"] == "added"
    assert cue_sources(cells, frozenset({"begun"}))["begun"] is None
