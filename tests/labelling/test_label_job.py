"""One labelling run of the demo's recording on S3, and what is built on it."""

import json

import pytest

from jobs import run_labelling
from jobs.evaluation.evaluation import evaluate
from jobs.labelling.labelling import label
from jobs.labelling.preparing import LabellingRequest
from jobs.labelling.summary import summary
from jobs.runner.options import Request
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from tests.support.runs import DEMO, by_rules, speakers, spoken_sample, table, write_corpus
from tests.support.s3_server import SECRET

VIDEO = (DEMO / "media" / "werewolf.mp4").read_bytes()
QUICK = {
    "reasoning.backend": "turn-taking",
    "reasoning.prior": "rules",  # They answer every question.
    "reasoning.nonverbal_cues": False,
    "report.faces": False,
}


class _NoWork:
    """An executor that fails the test if it is asked to run or plan anything."""

    def keep(self, stages):
        assert not stages


NO_WORK = _NoWork()


def order(folder, run, **changes):
    overrides = QUICK | changes.pop("overrides", {})
    return LabellingRequest(output=run, profile="portable", overrides=overrides, videos=[folder], **changes)


@pytest.fixture(scope="module")
def labelled(cluster, s3_server):
    folder, run = "s3://corpora/raw", "s3://corpora/raw/labels"
    storage.write(f"{folder}/day 1/game.mp4", VIDEO)
    storage.write(f"{folder}/notes.txt", b"no recording")
    return folder, run, label(order(folder, run), cluster).record


def test_a_recording_gives_a_transcript_questions_and_labels(labelled):
    _, run, record = labelled
    assert speakers(table(run, "transcripts")) == [f"Player{n}" for n in (0, 1, 2, 1, 2, 0, 1)]
    answers = [(row["task"], row["last_speaker"], row["answer"]) for row in table(run, "answers")]
    assert answers[:2] == [("sti", "Player2", "Player1"), ("sti", "Player1", "Player0")]
    assert [row[:2] for row in answers[2:]] == [("pcr", "Player0")]
    [recording] = table(run, "recordings")
    assert (recording["recording"], recording["language"], recording["failure"]) == ("day 1/game.mp4", "en", None)
    assert (record.labelling["labels"], record.labelling["skipped_files"], record.warnings) == (3, 1, [])
    assert b"Player2 addresses Player1: 1" in storage.read(f"{run}/report.html")
    assert not any(SECRET.encode() in storage.read(f"{run}/{name}") for name in storage.files_under(run))


def test_on_ray_the_speaker_model_is_loaded_once_and_the_labels_equal_the_local_executors(labelled, local, tmp_path):
    _, run, record = labelled
    here = label(order(str(DEMO / "media"), str(tmp_path)), local).record
    assert [each.stages["speaker"]["loads"] for each in (record, here)] == [1, 1]
    for name, columns in (("transcripts", ("speaker", "start", "text")), ("answers", ("task", "answer"))):
        on_ray, on_local = ([[row[key] for key in columns] for row in table(each, name)] for each in (run, tmp_path))
        assert on_ray == on_local


def test_the_labels_are_a_corpus_and_scoring_against_them_warns(labelled, local, tmp_path):
    _, run, _ = labelled
    assert {sample.extra["label_source"] for sample in open_corpus(f"{run}/corpus").samples()} == {"model-labelled"}
    outcome = evaluate(by_rules(f"{run}/corpus", tmp_path / "run"), local)
    assert outcome.record.counts["answered"] == 3
    assert any("model-labelled" in line and "turn-taking" in line for line in outcome.record.warnings)
    with pytest.raises(Refusal, match="scored against a model's labels"):
        label(order(*labelled[:2], target_precision=0.5, calibration=outcome.run), NO_WORK)


def test_another_threshold_or_word_list_needs_no_cluster(labelled):
    folder, run, _ = labelled
    surest = max(row["confidence"] for row in table(run, "answers"))
    outcome = label(order(folder, run, min_confidence=surest), NO_WORK)
    assert (open_corpus(f"{run}/corpus").size, len(table(run, "answers"))) == (1, 3)
    assert "2 under the confidence threshold" in summary(outcome, Request().max_failures)

    french = {"labelling.language": "fr", "labelling.second_person": "tu", "labelling.third_person": "il"}
    record = label(order(folder, run, overrides=french), NO_WORK).record
    assert (table(run, "answers"), len(table(run, "transcripts")) >= 7) == ([], True)
    assert "transcripts but no questions (1 in `en`)" in record.warnings[0]

    record = label(order(folder, run), NO_WORK).record
    assert record.labelling["labels"] == 3
    assert label(order(folder, run), NO_WORK).record.as_json() == record.as_json()


def test_a_target_precision_takes_its_threshold_from_a_run_of_the_same_reasoner(labelled, local, tmp_path):
    folder, run, _ = labelled
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(30)])
    calibration = evaluate(by_rules(corpus, tmp_path / "run", overrides=QUICK), local).run
    record = label(order(folder, run, target_precision=0.8, calibration=calibration), NO_WORK).record
    lowest = min(row["confidence"] for row in table(calibration, "answers"))
    assert record.labelling["thresholds"] == {"sti": lowest}
    assert record.labelling["verdicts"]["pcr"]["unsure"] == 1, "nothing says how often those are right"
    assert any("gold cues" in line for line in record.warnings)
    other = {"reasoning.backend": "openai", "reasoning.url": "http://127.0.0.1:9/v1"}
    with pytest.raises(Refusal, match=r'(?s)another model or adapter.*backend was "turn-taking"'):
        label(order(folder, run, target_precision=0.8, calibration=calibration, overrides=other), NO_WORK)


def test_other_settings_or_recordings_are_refused(labelled):
    folder, run, _ = labelled
    with pytest.raises(Refusal, match=r"asr.language was null"):
        label(order(folder, run, overrides={"asr.language": "de"}), NO_WORK)
    with pytest.raises(Refusal, match="holds the labels of other recordings"):
        label(order(str(DEMO / "media"), run), NO_WORK)
    assert json.loads(storage.read(f"{run}/run.json"))["status"] == "complete"


def test_running_again_opens_only_the_new_files_and_explains_a_broken_one(labelled, local):
    folder, run, first = labelled
    before = table(run, "transcripts")
    storage.write(f"{folder}/broken.mp4", b"<html>Sign in</html>")
    outcome = label(order(folder, run), local)
    record = outcome.record
    assert table(run, "transcripts") == before
    batches = [{k: sum(v["batches_by_node"].values()) for k, v in r.stages.items()} for r in (first, record)]
    assert batches[1] == batches[0] | {"decode": batches[0]["decode"] + 1}
    [failure] = table(run, "failures")
    assert (failure["sample_id"], "is a web page" in failure["reason"]) == ("broken.mp4", True)
    assert outcome.too_many_failures
    assert open_corpus(f"{run}/corpus").size == 3


def test_speech_transcription_needs_only_the_asr_pool(local, tmp_path):
    quick = {"asr.model": "openai/whisper-tiny"}
    run = str(tmp_path)
    record = label(order(str(DEMO / "media"), run, tasks=["speech_transcription"], overrides=quick), local).record
    assert record.stages.keys() == {"decode", "asr"}
    [sample] = open_corpus(f"{run}/corpus").samples()
    assert (sample.clip.task, sample.extra["label_model"]) == ("speech_transcription", "openai/whisper-tiny")
    [card] = [event for event in sample.events if "card" in event.text]
    assert (card.start, card.end) == pytest.approx((6.8, 8.2), abs=0.5)
    assert len(table(run, "events")) == len(sample.events)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--profile", "paper"], "--allow-untuned"),
        (["--profile", "paper", "--adapter", "sti=/models/sti"], "no adapter for pcr"),
        (["--target-precision", "70%"], "go together"),
        (["--task", "grounding"], "Say what with --query"),
    ],
)
def test_a_command_that_cannot_give_good_labels_is_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(Refusal, match=message):
        run_labelling.main([str(DEMO / "media"), "--output", str(tmp_path / "run"), *options])
    assert not (tmp_path / "run").exists()
