"""The export of a training set, read back as LLaMA-Factory reads one."""

import json
import re
import wave

import pytest
from PIL import Image

from jobs import export_run
from tests.support.runs import copy_demo, write_corpus

pytestmark = pytest.mark.slow


def exported(corpus, output, *options):
    command = [corpus, "--format", "llama-factory", "--output", output, "--cues", "gold", *options]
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
    index, tables = exported(write_corpus(tmp_path / "corpus", samples, references), output)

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
    index, tables = exported(corpus, tmp_path / "data", "--set", "training.shuffle_players=false")
    assert index["mmsi_sti"]["columns"] == {"messages": "messages"}
    assert [row["sample_id"] for row in tables["mmsi_sti"]] == [f"s{number}" for number in range(12)]
