"""The example plug-in, installed as a package of its own."""

import json
import math
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest
import soundfile
from pydantic import Field

import mmsi
from mmsi.run import fingerprint
from mmsi.run.plugin_tables import schema_of
from mmsi.settings import loading
from mmsi.stages import SOUND, Cue, Stage, StageSettings, registry
from tests.support.runs import spoken_sample, table, write_corpus
from tests.support.teacher import scripted_teacher

mmsi_loudness = pytest.importorskip("mmsi_loudness", reason="pip install examples/loudness")
QUIET = {"report.samples": 0, "metrics.sentence_model": None}


@pytest.fixture
def corpus(tmp_path):
    """A tone at half of full scale for two seconds, and then at a tenth of that."""
    tone = np.sin(2 * np.pi * 440 * np.arange(4 * 16_000) / 16_000) * np.repeat([0.5, 0.05], 2 * 16_000)
    folder = tmp_path / "corpus"
    folder.mkdir()
    soundfile.write(folder / "tone.wav", tone, 16_000)
    return write_corpus(folder, [spoken_sample(n, video="tone.wav", start=n, end=n + 2) for n in range(3)])


def evaluated(corpus, run, settings=None, **changes):
    asked = {"executor": "local", "cues": "gold", "reasoner": "turn-taking", "stages": ["loudness"]} | changes
    return mmsi.evaluate(corpus, run, profile="portable", settings=QUIET | (settings or {}), **asked)


def test_it_writes_its_table(corpus, tmp_path):
    rows = evaluated(corpus, tmp_path / "run").table("loudness").to_pylist()
    loud = 20 * math.log10(0.5 / math.sqrt(2))
    assert [(row["sample_id"], row["start"]) for row in rows] == [(f"s{n}", n + k) for n in range(3) for k in (0, 1)]
    assert [row["decibels"] for row in rows] == pytest.approx([loud] * 3 + [loud - 20] * 3, abs=0.05)


def test_both_executors_write_the_same(ray_head, corpus, tmp_path):
    here, there = (evaluated(corpus, tmp_path / name, executor=name).table("loudness") for name in ("local", "ray"))
    assert here.num_rows == 6
    assert here.equals(there)


def test_its_line_is_in_the_prompt_also_from_a_stored_run(corpus, tmp_path):
    first = evaluated(corpus, tmp_path / "first")
    for name, stages in (("with", ["loudness"]), ("without", [])):
        with scripted_teacher(lambda _: "Player0") as endpoint:
            settings = endpoint.overrides | {"reasoning.verbal_cues": False, "reasoning.nonverbal_cues": False}
            evaluated(corpus, tmp_path / name, settings, cues=first.uri, reasoner=None, stages=stages)
        assert sum("Loudness: the clip is loudest" in asked.text for asked in endpoint.seen) == 3 * len(stages)


@pytest.mark.parametrize(
    ("changes", "told"),
    [({"settings": {"loudness.window": 0.5}}, "loudness.window was 1.0, now 0.5"), ({"stages": []}, "--stage was")],
)
def test_a_change_refuses_to_resume(corpus, tmp_path, changes, told):
    evaluated(corpus, tmp_path / "run", limit=1)
    with pytest.raises(mmsi.Refusal, match=told):
        evaluated(corpus, tmp_path / "run", **changes)
    assert evaluated(corpus, tmp_path / "run", {"loudness.batch_size": 1}).table("loudness").num_rows == 6


def test_its_table_outlives_scoring_and_goes_with_overwrite(corpus, tmp_path):
    from jobs import score_run

    evaluated(corpus, tmp_path / "run")
    assert score_run.main([corpus, str(tmp_path / "run")]) == 0
    assert mmsi.open_run(tmp_path / "run").table("loudness").num_rows == len(table(tmp_path / "run", "loudness")) == 6
    evaluated(corpus, tmp_path / "run", stages=[], overwrite=True)
    assert not (tmp_path / "run" / "loudness").exists()


@dataclass
class Mood:
    name: str | None
    box: tuple[float, float]


@dataclass
class Untabled:
    anything: dict


def _declared(cue, **changes):
    return Stage("mood", StageSettings, f"{__name__}:Nothing", gives=(cue,), **changes)


@pytest.fixture
def installing(monkeypatch):
    def install(stage):
        monkeypatch.setattr(mmsi_loudness, "OTHER", stage, raising=False)
        found = EntryPoints([EntryPoint("mood", "mmsi_loudness:OTHER", registry.ENTRY_POINTS)])
        monkeypatch.setattr(registry, "entry_points", lambda group: found)

    yield install
    registry.plugin.cache_clear()
    loading._with_sections.cache_clear()


def test_a_cue_with_a_gold_reader_runs_no_stage_under_gold_cues(installing, corpus, tmp_path):
    installing(_declared(Cue("mood", Mood, gold=lambda sample: [Mood(sample.clip.scene, (0, 1))]), needs=(SOUND,)))
    run = evaluated(corpus, tmp_path / "run", stages=["mood"], limit=1)
    assert run.table("mood").to_pylist() == [{"sample_id": "s0", "name": "game", "box": [0, 1]}]
    assert json.loads((tmp_path / "run" / "run.json").read_text())["stages"].keys() == {"reasoning"}


@pytest.mark.parametrize(
    ("stage", "told"),
    [
        (_declared(Cue("answers", Mood)), "no folder of a run has"),
        (_declared(Cue("mood", Untabled)), "cannot be a table"),
        (_declared(Cue("mood", Mood), needs=(mmsi_loudness.LOUDNESS,)), "needs loudness, which no stage before it"),
        (replace(_declared(Cue("mood", Mood)), name="other"), "must be a Stage named 'mood'"),
    ],
)
def test_a_faulty_declaration_is_refused(installing, corpus, tmp_path, stage, told):
    installing(stage)
    with pytest.raises(mmsi.Refusal, match=told):
        evaluated(corpus, tmp_path / "run", stages=["mood"])


def test_columns_follow_the_records_types():
    assert [str(each) for each in schema_of(Cue("mood", Mood)).types] == ["string", "string", "list<item: double>"]


class MoodSettings(StageSettings):
    offsets: dict[str, float] = Field(default={})
    words: frozenset[str] = frozenset("abcdefgh")


def test_a_key_added_to_a_dictionary_is_a_change_and_a_sets_order_is_none(installing):
    installing(replace(_declared(Cue("mood", Mood)), settings=MoodSettings))
    was, now = (
        fingerprint.fingerprints(["mood"], loading.load("portable", {"stages": ["mood"]} | changes), {})
        for changes in ({}, {"mood.offsets.Ann": "6"})
    )
    assert fingerprint.differences(was, now) == ['mood.offsets was {}, now {"Ann": 6.0}']
    assert was["mood"]["mood.words"] == list("abcdefgh")
