"""The literals are what the release before the temporal tasks stored. If one changes, its runs no longer resume."""

from dataclasses import replace

import pytest

from mmsi.errors import Refusal
from mmsi.reasoning.prompts import prompt_digest
from mmsi.records import Clip, Cues, Person, Utterance
from mmsi.run import fingerprint
from mmsi.run.inputs import inputs_of
from mmsi.run.journal import Inputs
from mmsi.settings import loading


def prints(tasks, overrides=None):
    return fingerprint.fingerprints(["reasoning"], loading.load("portable", overrides), {}, tasks)


@pytest.mark.parametrize(
    ("profile", "overrides", "digest"),
    [
        ("portable", {}, "34dd5de840d0c8aa"),
        ("paper", {}, "34dd5de840d0c8aa"),
        ("portable", {"reasoning.backend": "turn-taking"}, "4f53cda18c2baa0c"),
    ],
)
def test_the_prompts_of_sti_and_pcr_keep_their_digest(profile, overrides, digest):
    assert prompt_digest(loading.load(profile, overrides), ["sti"]) == digest


def test_their_samples_keep_their_digests():
    heard = Clip("a", "s", "pcr", "/c/v.mp4", 1.0, 5.5, "she")
    assert inputs_of(heard, "/c", "12:34", "refs") == Inputs("765f04bc4b7c7090", "refs", "8443f4e74083defa")
    cues = Cues((Utterance("Ann", 0.0, 1.0, "Hi"),), (Person("Bo", (0.0, 0.0, 0.5, 1.0)),))
    given = Clip("a", "s", "sti", None, cues=cues)
    assert inputs_of(given, "/c", None, "refs") == Inputs("4d6186b2e66b6c52", "refs", "bc779f68bd8e8c86")


def test_their_runs_know_nothing_of_the_temporal_settings():
    assert prints(["sti", "pcr"], {"temporal.frames": 5}) == prints(["sti", "pcr"])
    assert prints(["sti", "pcr"]).keys() == {"decode", "reasoning"}


def test_another_query_is_another_question():
    clip = Clip("a", "s", "grounding", None, query="a door opens")
    first, second = (inputs_of(one, "/c", None, "") for one in (clip, replace(clip, query="a door shuts")))
    assert first.question != second.question


@pytest.mark.parametrize("change", [{"temporal.wording": 2}, {"temporal.frames": 5}, {"timechat.stride": 8}])
def test_a_temporal_run_is_held_to_its_settings(change):
    (difference,) = fingerprint.differences(prints(["grounding"]), prints(["grounding"], change))
    assert difference.startswith(*change)


def test_a_temporal_template_is_fingerprinted_and_tried_before_any_work(tmp_path):
    def digest(text):
        (tmp_path / "video.jinja").write_text(text)
        return prints(["grounding"], {"reasoning.templates": str(tmp_path)})["temporal"]["grounding prompt"]

    assert digest("{{ clip }} {{ instruction }}") != digest("{{ clip }} When: {{ query }}?")
    with pytest.raises(Refusal, match=r"video\.jinja.*'players' is undefined"):
        digest("{{ players }}")
