"""The word error benchmark counts each spoken word once."""

import json

import pytest

from benchmarks import asr
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.settings import loading
from tests.support.runs import DEMO, copy_demo


def texts(samples):
    return [turn.text for sample in samples for turn in sample.gold.utterances]


def test_turns_that_samples_or_corpora_share_are_scored_once():
    everything = texts(open_corpus(str(DEMO)).samples())
    (kept,) = asr.gold_speech([str(DEMO), str(DEMO)]).values()
    assert sorted(texts(kept)) == sorted(set(everything)) != sorted(everything)


def test_by_default_corpora_without_recordings_are_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(asr, "SHARED", tmp_path)
    (tmp_path / "data" / "written").mkdir(parents=True)
    (tmp_path / "data" / "written" / "samples.jsonl").write_text('{"sample_id": "a", "scene": "b", "task": "sti"}\n')
    with pytest.raises(Refusal, match="has a recording and gold words"):
        asr.gold_speech()
    copy_demo(tmp_path / "data" / "spoken")
    assert list(asr.gold_speech()) == ["spoken"]


@pytest.mark.slow
def test_the_command_and_the_function_agree(capsys):
    assert asr.main([str(DEMO), "--dtype", "int8", "--set", "asr.model=openai/whisper-tiny"]) == 0
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])["int8"]["pooled"]
    settings = loading.load("portable", {"asr.model": "openai/whisper-tiny", "asr.dtype": "int8"})
    assert printed["word_error_rate"] == round(asr.word_error_rate(settings, [str(DEMO)]), 2) < 50


@pytest.mark.slow
def test_both_whisper_libraries_hear_the_same_words_from_the_same_weights(capsys):
    from benchmarks import paper_models

    assert paper_models.main(["--same-weights", "openai/whisper-tiny"]) == 0
    _, *rows = (json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{"))
    assert [row["backend"] for row in rows] == ["openai-whisper", "faster-whisper", "faster-whisper"]
    assert rows[1]["same_words"]
