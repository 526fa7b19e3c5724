"""`mmsi label` on transcripts that the user has, with hindsight, and the settings that a labeller chooses."""

import json
import shutil

import pytest

import mmsi
from jobs.labelling.settings import labellers_settings
from jobs.run_labelling import main
from jobs.runner.options import Request
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.labelling.given import with_transcripts
from tests.support.runs import DEMO, ROOT, table

pytestmark = pytest.mark.slow

TALK = [
    ("Bo", "I looked at the two cards in the middle."),
    ("Cy", "I swapped my card with one of those."),
    ("Ann", "And what did you see?"),
    ("Bo", "I saw a wolf and a villager."),
    ("Ann", "Dee, do you believe that?"),
    ("Dee", "Not at all."),
]
QUICK = {"executor": "local", "profile": "portable", "reasoner": "turn-taking", "settings": {"report.faces": False}}


def write(path, talk=TALK):
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = [f"00:{2 * n:02}.000 --> 00:{2 * n + 1:02}.800\n<v {who}>{text}" for n, (who, text) in enumerate(talk)]
    path.write_text("\n\n".join(["WEBVTT", *blocks]))
    return path


def labels(run):
    return list(open_corpus(f"{run.uri}/corpus", need_video=False).samples())


def test_transcripts_alone_are_labelled_and_an_edited_one_again(tmp_path, capsys):
    file, output = write(tmp_path / "calls" / "monday.vtt"), tmp_path / "run"
    command = f"--output {output} --executor local --profile portable --reasoner turn-taking".split()
    assert main(["--transcripts", str(file.parent), *command]) == 0
    found = labels(mmsi.open_run(output))
    assert [(one.answer, one.clip.video) for one in found] == [("Cy", None), ("Dee", None)]
    assert [row["speaker"] for row in table(output, "transcripts")] == [who for who, _ in TALK]
    assert "Ann addresses Dee: 1" in (output / "report.html").read_text()
    main([str(file.parent), "--transcripts", *command])
    assert "nothing has changed" in capsys.readouterr().err
    write(file, [(who, text.replace("Dee,", "Bo,")) for who, text in TALK])
    main([str(file.parent), "--transcripts", *command])
    assert [one.answer for one in labels(mmsi.open_run(output))] == ["Cy", "Bo"]


def test_a_recording_takes_its_transcript_in_place_of_asr(tmp_path):
    write(tmp_path / "calls" / "game.en.vtt")
    write(tmp_path / "calls" / "phone.srt")
    shutil.copy(DEMO / "media" / "werewolf.mp4", video := tmp_path / "calls" / "game.mp4")
    run = mmsi.label(video.parent, tmp_path / "run", transcripts=video.parent, **QUICK)
    assert [one.clip.video for one in labels(run)] == [str(video)] * 2 + [None] * 2
    assert list(json.loads((tmp_path / "run" / "run.json").read_text())["stages"]) in (
        ["reasoning"],
        ["decode", "reasoning"],
    )


def test_hindsight_is_marked_and_its_turns_stay_out_of_the_sample(tmp_path):
    file = write(tmp_path / "monday.vtt")
    plain = labels(mmsi.label(output=tmp_path / "run", transcripts=file, **QUICK))[0]
    knowing = labels(mmsi.label(output=tmp_path / "run", transcripts=file, hindsight=True, **QUICK))[0]
    assert (plain.answer, knowing.answer) == ("Cy", "Bo")
    assert (plain.extra.get("label_hindsight"), knowing.extra["label_hindsight"]) == (None, "true")
    assert (knowing.clip, knowing.gold) == (plain.clip, plain.gold)
    with pytest.raises(Refusal, match="--hindsight needs a prior"):
        mmsi.label(transcripts=file, hindsight=True, **QUICK | {"settings": {"reasoning.prior": "rules"}})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["a.mp4", "b.mp4", "a.vtt"], "b.mp4 has no transcript"),
        (["a.mp4", "a.vtt", "a.srt"], "a.mp4 has several transcripts"),
        (["a.vtt", "a.srt"], "transcripts of one recording"),
        (["x/a.mp4", "y/a.mp4", "a.vtt"], "a.vtt fits both"),
        (["a.mp4"], "holds no .vtt or .srt file"),
    ],
)
def test_a_doubtful_pairing_is_refused(tmp_path, files, message):
    for name in files:
        write(tmp_path / name)
    with pytest.raises(Refusal, match=message):
        with_transcripts([str(tmp_path)], [str(tmp_path)], None, ())


def test_a_labeller_weighs_the_prior_under_every_profile_unless_told_not_to(tmp_path):
    def weight(profile, **overrides):
        return labellers_settings(Request(overrides=overrides), str(profile), None, None).reasoning.prior_weight

    (tmp_path / "own.yaml").write_text("extends: paper\nreasoning: {prior_weight: 0}")
    assert (weight("portable"), weight("paper")) == (9, 1)
    assert weight("paper", **{"reasoning.prior_weight": 0}) == weight(tmp_path / "own.yaml") == 0


def test_the_first_releases_calibration_brings_its_rules():
    calibration = str(ROOT / "tests" / "releases" / "format-1" / "run")
    assert labellers_settings(Request(), "portable", None, calibration).reasoning.prior is None
    assert labellers_settings(Request(), "portable", None, None).reasoning.prior is not None
