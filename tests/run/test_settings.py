import pytest

from mmsi.errors import Refusal
from mmsi.settings import loading


def load(*assignments, profile="portable"):
    return loading.load(profile, loading.parse_assignments(assignments))


def test_each_setting_reads_its_own_type():
    settings = load("asr.language=no", "reasoning.nobody=true", "asr.actors=3", "reasoning.media=[image]")
    assert (settings.asr.language, settings.reasoning.nobody, settings.asr.actors) == ("no", True, 3)
    assert settings.reasoning.media == ("image",)


def test_a_file_extends_a_profile_and_set_wins_over_both(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: paper\nasr:\n  language: no\n  actors: 2\nspeaker:\nreasoning.nobody: yes\n")
    settings = load("asr.actors=5", profile=str(path))
    assert (settings.asr.model, settings.asr.language) == ("openai/whisper-large-v3", "no")
    assert (settings.asr.actors, settings.reasoning.nobody) == (5, True)


def test_every_bad_setting_is_named_with_its_source(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("reasoning: {prior_wieght: 1}\n")
    with pytest.raises(Refusal) as refusal:
        load("asr.actors=0", "reasonning.model=x", profile=str(path))
    told = str(refusal.value)
    assert f"{path}: unknown setting reasoning.prior_wieght. Did you mean reasoning.prior_weight?" in told
    assert "--set: asr.actors=0" in told
    assert "--set: unknown setting reasonning.model. Did you mean reasoning.model?" in told


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("- a list", "settings by name"),
        ("asr: [", "not valid YAML"),
        ("extends: best", "`extends` must be"),
        ("extends:", "`extends` must be"),
        ("", "settings by name"),
    ],
)
def test_a_broken_profile_is_refused(tmp_path, content, told):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(Refusal, match=told):
        load(profile=str(tmp_path / "mine.yaml"))


def test_a_section_given_twice_keeps_both_and_the_later_value(tmp_path):
    (tmp_path / "mine.yaml").write_text("asr: {language: de, actors: 2}\npeople: {actors: 5}\nasr: {actors: 3}\n")
    settings = load(profile=str(tmp_path / "mine.yaml"))
    assert (settings.asr.language, settings.asr.actors, settings.people.actors) == ("de", 3, 5)


def test_an_unknown_profile_is_refused():
    with pytest.raises(Refusal, match="neither paper nor portable"):
        load(profile="papr")
