"""`mmsi import mmsi` on a miniature of the download."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from jobs.import_corpus import main
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from tests.support.werewolf import (
    BOXES,
    DEMO_VIDEO,
    LABELLED,
    PLAIN,
    TEST_GAME,
    TRAIN_GAME,
    build_download,
    frame_of_poses,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def download(tmp_path):
    return build_download(tmp_path / "download")


def imported(download, *options, output=None, videos=True):
    output = output or str(download.root / "corpus")
    filmed = ["--videos", str(download.videos)] if videos else []
    assert main(["mmsi", str(download.source), "--output", output, *filmed, *map(str, options)]) == 0
    return open_corpus(output, need_video=videos)


def refusal(download, *options):
    with pytest.raises(Refusal) as caught:
        imported(download, *options)
    return str(caught.value)


def pixels(participant):
    return np.asarray(Image.open(participant.images[0]), float)


def test_samples_have_windows_labels_and_splits(download, capsys):
    samples = list(imported(download).samples())
    assert [sample.split for sample in samples] == ["train"] * 3 + ["test"] * 3
    assert [(s.clip.task, s.clip.pronoun, s.answer, s.clip.start) for s in samples[3:]] == [
        ("sti", None, "Player1", 0),
        ("pcr", "she", "Player2", 3),
        ("sti", None, "Player0", 7),
    ]
    pcr = samples[4]
    assert (pcr.clip.scene, pcr.clip.video, pcr.clip.end) == (TEST_GAME, str(download.video(TEST_GAME)), 17)
    assert [turn.speaker[-1] for turn in pcr.gold.utterances] == list("12120")
    assert pcr.gold.utterances[-1].text == "I think she is telling the truth."
    assert [person.box for person in pcr.gold.people] == BOXES
    assert 18.2 < samples[5].clip.end < 19.1, "the last question ends with the video"
    assert "test: 1 pcr, 2 sti." in capsys.readouterr().out


def test_references_are_each_players_own(download):
    from operators.decode.references import load_image, load_voice

    soundtrack = load_voice(str(DEMO_VIDEO))
    participants = imported(download).participants(TEST_GAME)
    # Player2's only turn that is no question runs from 12 s to 14 s.
    voice = load_voice(participants[2].voices[0])
    assert len(voice) == 24_000
    assert np.corrcoef(voice, soundtrack[200_000:224_000])[0, 1] > 0.99

    def thumbnail(location):
        return np.asarray(load_image(str(location)).resize((8, 8)), float)

    drawn = [thumbnail(DEMO_VIDEO.parents[1] / "references" / f"Player{number}.jpg") for number in range(3)]
    cut = [thumbnail(who.images[0]) for who in participants]
    assert [np.argmin([np.abs(crop - each).mean() for each in drawn]) for crop in cut] == [0, 1, 2]


def test_it_runs_through_an_evaluation(download, local, tmp_path):
    from jobs.evaluation.evaluation import evaluate
    from jobs.runner.options import Request

    # Stamp each line with the second in which its speech begins, as the importer takes it to be.
    for transcript in (download.transcript(), download.transcript(labelled=True)):
        text = transcript.read_text()
        for late, begins in (("03", "02"), ("07", "06"), ("09", "08"), ("12", "11"), ("17", "16")):
            text = text.replace(f"(00:{late})", f"(00:{begins})")
        transcript.write_text(text)
    corpus = imported(download).location
    settings = {"reasoning.backend": "turn-taking", "people.frames": 1}
    request = Request(corpus, str(tmp_path / "run"), "portable", settings, split="test")
    outcome = evaluate(request, local)
    assert outcome.record.counts["answered"] == 3
    assert outcome.metrics["accuracy"]["sti"] == 100, "which takes the right speakers, so usable references"


def test_without_videos_it_is_a_corpus_of_text(download):
    shutil.rmtree(download.keypoints)
    corpus = imported(download, videos=False)
    assert [sample.clip.video for sample in corpus.samples()] == [None] * 6
    assert [who.name for who in corpus.participants(TEST_GAME)] == ["Player0", "Player1", "Player2"]


def test_parts_may_lie_elsewhere_and_have_windows_line_ends(download):
    download.transcript().write_bytes(b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode())
    moved = shutil.move(download.source / "meta_data", download.root / "meta")
    assert "--meta-dir" in refusal(download)
    assert imported(download, "--meta-dir", moved).size == 6


@pytest.mark.parametrize("content", [None, b"<html>Sign in</html>"])
def test_a_missing_or_broken_video_is_counted(download, capsys, content):
    download.video(TRAIN_GAME).write_bytes(content) if content else download.video(TRAIN_GAME).unlink()
    assert {sample.split for sample in imported(download).samples()} == {"test"}
    notes = capsys.readouterr().err
    assert TRAIN_GAME in notes
    assert "3 of 6 samples were left out" in notes


def test_with_no_video_at_all_it_refuses(download):
    for game in (TEST_GAME, TRAIN_GAME):
        download.video(game).unlink()
    assert "no game has a usable video" in refusal(download)
    assert not (download.root / "corpus").exists()


def test_two_videos_of_one_game_are_not_guessed_between(download):
    shutil.copy(DEMO_VIDEO, download.video(TEST_GAME).with_suffix(".mkv"))
    assert "all named for one game" in refusal(download)


def test_a_question_after_the_video_is_left_out(download, capsys):
    download.transcript().write_text(f"{PLAIN}[Player0] (05:00): Do you agree?\n")
    download.transcript(labelled=True).write_text(f"{LABELLED}[Player0] (05:00): Do you agree? [To Player1]\n")
    assert imported(download).size == 6
    assert f"{TEST_GAME}-9-sti" in capsys.readouterr().err


def test_all_problems_come_at_once_by_file_and_line(download):
    download.transcript().write_text(PLAIN.replace("(00:07)", "").replace("(00:12)", "(12 s)"))
    download.transcript(TRAIN_GAME, labelled=True).write_text(LABELLED.replace("(00:09)", "(00:10)"))
    (download.keypoints / "reference_timestamps.json").write_text('{\n"a": 1,\n}')
    (download.source / "data_split.json").write_text(
        json.dumps({"train": [TRAIN_GAME, "../up_Game1"], "test": [TEST_GAME, TRAIN_GAME, "Night##One_Game7"]})
    )
    message = refusal(download)
    for expected in (
        f"{download.transcript()}, line 4: ",
        f"{download.transcript()}, line 6: ",
        f"{download.transcript(TRAIN_GAME, labelled=True)}, line 5: the speaker or time differs",
        "reference_timestamps.json, line 3: this is not valid JSON",
        "'../up_Game1' is no game's name",
        "is in train and test",
        "'Game7' has no playerNames",
        "Night##One_Game7.txt: the file does not exist",
    ):
        assert expected in message
    assert not (download.root / "corpus").exists()


def test_bad_keypoint_files_are_named_and_never_run(download, tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    download.save_keypoints(TEST_GAME, [Hostile()])
    download.save_keypoints(TRAIN_GAME, [[], *[[{"idx": 0, "keypoints": [1, 2, 0.9]}]] * 20])
    message = refusal(download)
    assert f"{TEST_GAME}.npy: the file asks to run" in message
    assert f"{TRAIN_GAME}.npy: frame 10 is not a list of" in message
    assert not (tmp_path / "ran").exists()


def test_keypoints_of_another_picture_size(download, tmp_path):
    expected = imported(download, output=str(tmp_path / "as-is")).participants(TEST_GAME)
    for game in (TEST_GAME, TRAIN_GAME):
        download.save_keypoints(game, [frame_of_poses(scale=2)] * 100)
    assert "--keypoint-size" in refusal(download)
    box = frame_of_poses(scale=2)[0]["box"]
    size = f"{round(box[0] / BOXES[0][0])}x{round(box[1] / BOXES[0][1])}"
    for got, wanted in zip(imported(download, "--keypoint-size", size).participants(TEST_GAME), expected, strict=True):
        assert np.array_equal(pixels(got), pixels(wanted))


def test_an_unseen_player_keeps_a_voice_and_onlookers_are_ignored(download, capsys):
    first, second, third = ({"idx": pose["idx"], "keypoints": pose["keypoints"]} for pose in frame_of_poses())
    download.save_keypoints(TEST_GAME, [[first, second, third | {"idx": 3}]] * 100)
    corpus = imported(download)
    assert [(len(who.voices), len(who.images)) for who in corpus.participants(TEST_GAME)] == [(1, 1), (1, 1), (1, 0)]
    assert not any(sample.gold.people for sample in corpus.samples() if sample.split == "test")
    assert f"{TEST_GAME} Player2.png" in capsys.readouterr().err


def test_nothing_is_replaced_but_an_interrupted_import_is_finished(download):
    image = imported(download).participants(TEST_GAME)[0].images[0]
    assert "replaces nothing" in refusal(download)
    for table in ("samples.jsonl", "references.jsonl"):
        (download.root / "corpus" / table).unlink()
    ours = storage.read(image)
    storage.write(image, b"the user's own")
    assert image in refusal(download)
    assert storage.read(image) == b"the user's own"
    storage.write(image, ours)
    assert imported(download).size == 6


def test_into_an_object_store(download, bucket):
    corpus = imported(download, output=f"{bucket}/corpus")
    assert corpus.participants(TEST_GAME)[0].voices[0].startswith(f"{bucket}/corpus/references/")
