"""The export of a training set, read back as LLaMA-Factory reads one."""

import json
import re
import wave

import pytest
from PIL import Image

from jobs import export_run
from mmsi.errors import Refusal
from mmsi.records import Cues, Player
from mmsi.run.record import TracesRecord
from mmsi.traces.trace import Trace
from tests.support.questions import turns
from tests.support.runs import copy_demo, write_corpus
from tests.support.teacher import trace_for

pytestmark = pytest.mark.slow


def exported(corpus, output, *options):
    command = [corpus, "--format", "llama-factory", "--output", output, *options]
    assert export_run.main([*map(str, command), "--profile", "portable"]) == 0
    index = json.loads((output / "dataset_info.json").read_text())
    return index, {name: json.loads((output / each["file_name"]).read_text()) for name, each in index.items() if each}


def test_every_placeholder_has_its_file_in_order(tmp_path):
    samples, references = copy_demo(tmp_path / "corpus")
    samples.append(samples[0] | {"sample_id": "lost", "video": "lost.mp4"})
    samples[0]["utterances"] = [samples[0]["utterances"][0] | {"text": "Show the <video>!"}]
    output = tmp_path / "data"
    output.mkdir()
    (output / "dataset_info.json").write_text('{"theirs": {}}')
    index, tables = exported(write_corpus(tmp_path / "corpus", samples, references), output, "--cues", "gold")

    assert list(index) == ["theirs", "mmsi_sti", "mmsi_pcr"]
    assert index["mmsi_sti"]["formatting"] == "sharegpt"
    assert list(index["mmsi_sti"]["columns"]) == ["messages", "images", "videos", "audios"]
    assert [len(rows) for rows in tables.values()] == [2, 1]
    assert json.loads((output / "failures.jsonl").read_text())["sample_id"] == "lost"
    row = tables["mmsi_sti"][0]
    system, user, assistant = row["messages"]
    assert [each["role"] for each in row["messages"]] == ["system", "user", "assistant"]
    assert "<answer>" in system["content"]
    assert re.findall("<(image|video|audio)>", user["content"]) == ["image", "audio"] * 3 + ["video", "audio"]
    assert [len(row[column]) for column in ("images", "videos", "audios")] == [3, 1, 4]
    assert {Image.open(output / frame).width for frame in row["videos"][0]} == {512}
    with wave.open(str(output / row["audios"][-1])) as sound:
        assert sound.getnframes() / sound.getframerate() == pytest.approx(8.2, abs=0.01)
    # The gold answer, Player1, sits in the middle, whatever number they drew.
    assert f"[{re.search('Player.', assistant['content'])[0]}]: [0.388," in user["content"]


def test_a_corpus_of_text_has_no_media_columns_and_no_test_samples(corpus, tmp_path):
    index, tables = exported(corpus, tmp_path / "data", "--cues", "gold")
    assert index["mmsi_sti"]["columns"] == {"messages": "messages"}
    assert [row["sample_id"] for row in tables["mmsi_sti"]] == [f"s{number}" for number in range(12)]


def test_an_index_that_is_broken_is_refused_and_kept(corpus, tmp_path):
    (tmp_path / "dataset_info.json").write_text('{"theirs": {},')
    with pytest.raises(Refusal, match="is no JSON object"):
        exported(corpus, tmp_path, "--cues", "gold")
    assert (tmp_path / "dataset_info.json").read_text() == '{"theirs": {},'


def test_traces_bring_their_cues_and_count_only_while_they_end_in_the_gold_answer(corpus, tmp_path, monkeypatch):
    players = (Player("Player0", "Cy"), Player("Player1", "Bo"), Player("Player2", "Ann"))
    heard = Cues(turns(("Ann", "What the teacher heard."), ("Bo", "Was it you?")))
    # The gold answer of both is Ann, and s12 is in the test split.
    replies = {"s0": trace_for("Player2", "Player1"), "s1": trace_for("Player0"), "s12": trace_for("Player2")}

    def kept_traces(location, *, reviewed_only):
        assert reviewed_only
        return {name: Trace(name, "sti", reply, players, heard) for name, reply in replies.items()}

    monkeypatch.setattr("mmsi.traces.reviews.kept_traces", kept_traces)
    (tmp_path / "traces").mkdir()
    TracesRecord().write(str(tmp_path / "traces"))
    options = ["--traces", tmp_path / "traces", "--reviewed-only", "--set", "training.shuffle_players=false"]
    (row,) = exported(corpus, tmp_path / "data", *options)[1]["mmsi_sti"]
    system, user, assistant = (message["content"] for message in row["messages"])
    assert "1. Last speaker:" in system
    assert "[Player0]: What the teacher heard." in user
    assert assistant == (
        "<think>\n1. Last speaker: Player1.\n2. Referent: they face Player0.\n3. Decision: Player0.\n</think>\n"
        "<answer>Player0</answer>"
    )
    assert "changed since its trace" in json.loads((tmp_path / "data" / "failures.jsonl").read_text())["reason"]
