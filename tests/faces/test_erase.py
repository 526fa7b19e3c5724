"""A folder of recordings that show the same people, labelled, grown and erased from."""

import gzip
import json
import posixpath
import shutil
from dataclasses import replace

import pytest

import mmsi
from jobs import erase_participant, export_run
from mmsi import storage
from mmsi.enrolment.matching import Prints
from mmsi.errors import Refusal
from mmsi.records import Cues, Participant, Utterance
from mmsi.run import enrolled
from mmsi.run.enrolment_notes import KnownPerson, Notes
from tests.releases.copying import copy_release
from tests.support import reviewed
from tests.support.runs import DEMO, copy_demo, speakers, spoken_sample, stored_json, table, write_corpus
from tests.support.scored_runs import answered, stored_run

pytestmark = pytest.mark.slow
QUICK = {"reasoning.backend": "turn-taking", "reasoning.nonverbal_cues": False, "metrics.sentence_model": None}
VIDEO = DEMO / "media" / "werewolf.mp4"


def label(folder, run):
    return mmsi.label(folder, run, executor="local", profile="portable", settings=QUICK, same_people=True)


def erase(run, *options):
    assert erase_participant.main([str(run), "--participant", *options]) == 0


def contents(run):
    files = {name: storage.read(f"{run}/{name}") for name in storage.files_under(str(run))}
    return {name: gzip.decompress(own) if name.endswith(".gz") else own for name, own in files.items()}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same")
    (folder / "videos").mkdir()
    shutil.copy(VIDEO, folder / "videos" / "b.mp4")
    label(folder / "videos", folder / "run")
    # A user names somebody, and a recording that sorts first is added.
    names = (folder / "run" / "references.jsonl").read_text()
    (folder / "run" / "references.jsonl").write_text(names.replace('"Player1"', '"Zelda"'))
    shutil.copy(VIDEO, folder / "videos" / "a.mp4")
    label(folder / "videos", folder / "run")
    return folder


def test_people_keep_their_names_in_a_recording_that_is_added(labelled):
    turns = table(labelled / "run", "transcripts")
    first, added = (speakers([row for row in turns if row["recording"] == name]) for name in ("b.mp4", "a.mp4"))
    assert first == added and set(first) == {"Player0", "Zelda", "Player2"}


def test_erasing_leaves_the_words_and_nothing_else_and_resuming_brings_nothing_back(labelled, capsys, tmp_path):
    run = labelled / "run"
    export_run.main([str(run), "--format", "preview", "--output", str(run), "--recording", "a", "--end", "0.5"])
    theirs = [who for people in enrolled.read(str(run)).values() for who in people if who.name == "Zelda"]
    media = {storage.read(file) for who in theirs for file in (*who.voices, *who.images)}
    before, pictures = table(run, "transcripts"), contents(run)["report.html"].count(b"data:")
    assert media and "Zelda" in Notes.read(str(run)).people[""]

    erase(run, "Zelda")
    said = capsys.readouterr().out
    assert "2 voice clips" in said and "1 preview videos" in said and "source recordings" in said
    for _ in ("erased", "resumed"):
        files = contents(run)
        assert not media & set(files.values()) and not [name for name, own in files.items() if b"Zelda" in own]
        assert (
            not any(name.endswith(".mp4") for name in files) and b"alt=\"The sample's last" not in files["report.html"]
        )
        assert (
            0 < files["report.html"].count(b"data:audio") < pictures and b"Who addresses whom" in files["report.html"]
        )
        after = table(run, "transcripts")
        assert after == [row | {"speaker": row["speaker"].replace("Zelda", "Erased1")} for row in before]
        assert "Zelda" not in repr([table(run, name) for name in ("answers", "utterances", "faces", "scores")])
        assert "Erased1" in {row["answer"] for row in table(run, "answers")}
        stages = stored_json(run)["stages"]
        label(labelled / "videos", run)
        assert stored_json(run)["stages"] == stages
    assert export_run.main([str(run), "--format", "srt", "--output", str(tmp_path)]) == 0
    assert "Erased1" in (tmp_path / "a.srt").read_text()
    with pytest.raises(Refusal, match="erased from this run"):
        export_run.main([str(run), "--format", "preview", "--output", str(tmp_path)])


def test_an_evaluation_keeps_its_figures_and_the_users_own_references(tmp_path, capsys):
    samples, references = copy_demo(tmp_path / "corpus")
    for name, rows in {"samples": samples, "references": references}.items():
        other = [
            row | {"scene": "other"} | ({"sample_id": f"o{n}"} if name == "samples" else {})
            for n, row in enumerate(rows)
        ]
        (tmp_path / "corpus" / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows + other))
    run = tmp_path / "run"

    def evaluate():
        return mmsi.evaluate(
            tmp_path / "corpus", run, executor="local", profile="portable", cues="gold", settings=QUICK
        )

    accuracy = evaluate().metrics["accuracy"]
    with pytest.raises(Refusal, match=r"2 scenes have a Player1.*--scene"):
        erase(run, "Player1")
    with pytest.raises(Refusal, match="nobody called 'Playr1'"):
        erase(run, "Playr1")
    erase(run, "Player1", "--scene", "other")
    assert "Player1.flac" in capsys.readouterr().out and (tmp_path / "corpus" / "references" / "Player1.flac").exists()
    assert evaluate().metrics["accuracy"] == accuracy
    named = {(row["sample_id"].startswith("o"), row["speaker"]) for row in table(run, "utterances")}
    assert {(True, "Erased1"), (False, "Player1")} <= named and (True, "Player1") not in named


def test_gold_cues_that_are_answered_after_an_erasure_have_the_neutral_name(tmp_path):
    def evaluate(count):
        corpus = write_corpus(tmp_path / "corpus", [spoken_sample(3 * n) for n in range(count)])
        return mmsi.evaluate(
            corpus, tmp_path / "run", executor="local", profile="portable", cues="gold", settings=QUICK
        )

    evaluate(1)
    erase(tmp_path / "run", "Ann")
    assert evaluate(2).metrics["accuracy"]["mean"] == 100
    assert {row["speaker"] for row in table(tmp_path / "run", "utterances")} == {"Erased1", "Bo"}


def test_cues_with_an_erased_name_are_not_lent_to_a_run_that_knows_the_old_one(tmp_path):
    corpus, run = write_corpus(tmp_path / "corpus", [spoken_sample(0, video=str(VIDEO), end=1)]), tmp_path / "run"
    stored_run(corpus, run, [answered("Ann", Cues((Utterance("Ann", 0, 1, "Hi"),)), sample_id="s0")])
    erase(run, "Ann")
    with pytest.raises(Refusal, match="1 sample has a participant who was erased from it: s0"):
        mmsi.evaluate(corpus, tmp_path / "next", executor="local", profile="portable", cues=run, settings=QUICK)


@pytest.fixture
def released(tmp_path):
    """A stored run, one of its scenes, and somebody in it who has a voice."""
    copy_release(tmp_path)
    run = str(tmp_path / "format-1-labelling" / "run")
    scene, people = next(iter(enrolled.read(run).items()))
    return run, scene, next(who for who in people if who.voices)


def test_a_run_of_the_first_release_is_erased_from(released):
    run, scene, who = released
    erase(run, who.name, "--scene", scene)
    assert not storage.exists(who.voices[0]) and storage.exists(f"{run}/report.html")
    assert "Erased1" in speakers(table(run, "transcripts"))


def test_embeddings_are_erased_by_a_name_that_was_edited_after_the_last_enrolment(released):
    run, scene, who = released
    known = KnownPerson(prints=Prints((1.0,)), scene=scene, file=posixpath.basename(who.voices[0]))
    Notes(people={posixpath.dirname(scene): {who.name: known}}).write(run)
    scenes = enrolled.read(run)
    enrolled.write(
        run, scenes | {scene: [replace(each, name="Zelda") if each == who else each for each in scenes[scene]]}
    )
    erase(run, "Zelda")
    assert Notes.read(run).people == {posixpath.dirname(scene): {}}


def test_files_from_an_earlier_enrolment_of_a_changed_recording_are_erased_too(released):
    run, scene, who = released
    theirs, other = (
        enrolled.write_file(enrolled.folder_of(run, scene), name, ".wav", b"old") for name in (who.name, "Bo")
    )
    erase(run, who.name, "--scene", scene)
    assert (storage.exists(theirs), storage.exists(other)) == (False, True)


def test_a_changed_recording_from_which_somebody_was_erased_is_warned_of(tmp_path, capsys):
    calls, run = reviewed.write_talk(tmp_path / "calls" / "monday.vtt"), str(tmp_path / "run")
    reviewed.label(calls, run)
    enrolled.write(run, {"monday.vtt": [Participant("Cy")]})
    erase(run, "Cy")
    reviewed.write_talk(calls / "monday.vtt", reviewed.TALK[:-1])
    reviewed.label(calls, run)
    assert "repeat `mmsi erase`" in capsys.readouterr().err
