import pytest

from mmsi.errors import Refusal
from mmsi.settings import loading
from mmsi.sweep import PRESETS
from mmsi.sweep.degradation import Degradation
from mmsi.sweep.grid import load_grid
from mmsi.sweep.table import adapter_label


@pytest.fixture
def grid_of(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_text(text)
        return load_grid(str(tmp_path / "mine.yaml"), seed=7)

    return load


def settings_of(grid, common=None, profile="portable"):
    return [loading.load(profile, cell.over(common or {})) for cell in grid.cells]


@pytest.mark.parametrize("profile", loading.PROFILES)
@pytest.mark.parametrize("preset", PRESETS)
def test_a_presets_cells_are_valid_and_all_differ(preset, profile):
    grid = load_grid(preset)
    made = zip(settings_of(grid, profile=profile), grid.cells, strict=True)
    assert len({(settings.model_dump_json(), cell.degradation) for settings, cell in made}) == len(grid.cells) > 1


def test_the_presets_have_the_papers_levels():
    assert [cell.degradation.noise for cell in load_grid("noise").cells] == [None, 20, 10, 5]
    assert [cell.degradation.occlusion for cell in load_grid("occlusion").cells] == [0, 0.1, 0.3, 0.4]


def test_a_cell_wins_over_the_grid_and_the_grid_over_the_command(grid_of):
    grid = grid_of("""
set: {asr: {language: no}, reasoning.max_frames: 5}
cells:
  - name: 010
  - {name: Few frames, set: {reasoning: {max_frames: 1}}, noise: 0, cues: gold}
""")
    first, second = settings_of(grid, {"reasoning.max_frames": "9", "reasoning.fps": "2"})
    assert [(each.asr.language, each.reasoning.max_frames, each.reasoning.fps) for each in (first, second)] == [
        ("no", 5, 2),
        ("no", 1, 2),
    ]
    assert [(cell.folder, cell.cues, cell.degradation.name) for cell in grid.cells] == [
        ("010", None, None),
        ("Few_frames", "gold", "noise0_seed7"),
    ]


def test_vary_crosses_every_cell_with_every_combination(grid_of):
    grid = grid_of("""
cells: [{name: a}, {name: b}]
vary: {reasoning.prior_weight: [0, 4], noise: [null, -5]}
""")
    assert len(grid.cells) == 8
    assert [cell.name for cell in grid.cells[:2]] == ["a prior_weight=0 noise=none", "a prior_weight=0 noise=-5"]
    assert (grid.cells[-1].degradation, settings_of(grid)[-1].reasoning.prior_weight) == (Degradation(-5, 0, 7), 4)


def test_each_cell_may_name_its_adapters(grid_of, tmp_path):
    (tmp_path / "profile.yaml").write_text("reasoning.adapters.sti: profile")
    grid = grid_of("""
cells:
  - {name: inherits}
  - {name: whole, adapter: mine}
  - {name: one, adapter: {pcr: mine}}
  - {name: untuned, adapter: null}
""")
    cells = settings_of(grid, {"reasoning.adapters.pcr": "tuned/{cell}"}, str(tmp_path / "profile.yaml"))
    assert [(each.reasoning.adapter_for("sti"), each.reasoning.adapter_for("pcr")) for each in cells] == [
        ("profile", "tuned/inherits"),
        ("mine", "mine"),
        ("profile", "mine"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("common", "expected"),
    [
        ({}, "inference-time ablation"),
        ({"reasoning.adapter": "one"}, "inference-time ablation"),
        ({"reasoning.adapter": "{cell}", "reasoning.backend": "turn-taking"}, "inference-time ablation"),
        ({"reasoning.adapters.sti": "{cell}"}, "partly an inference-time ablation"),
        ({"reasoning.adapter": "{cell}"}, "adapters differ by cell"),
    ],
)
def test_the_label_tells_whether_cells_share_an_adapter(common, expected):
    assert adapter_label(settings_of(load_grid("inputs"), common), ["pcr", "sti"])[0] == expected


@pytest.mark.parametrize("name", ["../../up", "..", "/etc", "C:\\x", "x" * 300])
def test_a_name_never_leads_out_of_the_sweep(grid_of, name):
    folder = grid_of(f"cells: [{{name: '{name}'}}]").cells[0].folder
    assert folder.replace("_", "").isalnum()
    assert len(folder) < 64


def test_all_problems_come_at_once(grid_of):
    with pytest.raises(Refusal) as refusal:
        grid_of("""
cells:
  - {name: a, adaptor: x}
  - {name: b, occlusion: 30, noise: loud}
  - {name: c, reasoning.depth: none}
  - {noise: 5}
  - {name: Same}
  - {name: same}
""")
    for expected in (
        "cell 1: 'adaptor' is unknown. Did you mean 'adapter'?",
        "cell 2: occlusion is '30'",
        "cell 2: noise is 'loud'",
        "cell 3: 'reasoning.depth' is unknown. Settings go under `set`.",
        "cell 4: name",
        "cell 6: 'same' would share a folder",
    ):
        assert expected in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "has no cells"),
        ("- name: a", "has no cells"),
        ("cells: [a]", "cells 1 is 'a'"),
        ("cells:\n\t- name: a", "line 2: not valid YAML"),
        ("cells:\n  - name: a\n    noise: 5\n    noise: 9", "line 4: not valid YAML .'noise' is given twice"),
        ("cells: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("cells: [{name: a, set: &loop {x: *loop}}]", "alias"),
        ("vary: {noise: 5}", "needs a list"),
        ("vary: {noise: [5]}\ncells: [{name: a, noise: 9}]", "also under `vary`"),
        (f"vary: {{a: {list(range(40))}, b: {list(range(40))}}}", "1,600 cells"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause(grid_of, text, expected):
    with pytest.raises(Refusal, match=expected):
        grid_of(text)


def test_a_misspelt_preset():
    with pytest.raises(Refusal, match="Did you mean 'occlusion'"):
        load_grid("oclusion")
