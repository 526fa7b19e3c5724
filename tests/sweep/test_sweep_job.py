"""Sweeps from start to end."""

import base64
import io
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from jobs.run_sweep import main
from jobs.runner.options import Request
from mmsi.errors import Refusal
from mmsi.sweep.grid import load_grid
from tests.support.runs import DEMO, by_rules, spoken_sample, stored_json, table, write_corpus

pytestmark = pytest.mark.slow


class NoCluster:
    def __getattr__(self, name):
        raise AssertionError(f"the cluster was asked for {name}")


@pytest.fixture
def swept(tmp_path):
    from jobs.sweep.sweeping import sweep

    def run(text, request, executor=None, seed=0):
        (tmp_path / "grid.yaml").write_text(text)
        return sweep(load_grid(str(tmp_path / "grid.yaml"), seed), request, executor or NoCluster())

    return run


@pytest.fixture
def endpoint():
    """Its URL, and the media of the requests that it gets."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            received.append(
                [part for each in messages if isinstance(each["content"], list) for part in each["content"]]
            )
            reply = json.dumps({"choices": [{"message": {"content": "<answer>Player1</answer>"}}]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", received
        server.shutdown()


def test_cues_are_shared_noise_reaches_attribution_and_it_resumes(swept, local, tmp_path):
    grid = """
set: {reasoning.nonverbal_cues: false}
cells:
  - {name: deaf, set: {reasoning.verbal_cues: false}}
  - {name: clean}
  - {name: drowned, noise: -30}
"""
    output = tmp_path / "sweep"
    request = by_rules(DEMO, output, cues="tools", limit=1)
    first = swept(grid, request, local)
    deaf, clean, drowned = stored_json(output, "sweep.json")["cells"]
    assert [cell["cues"] for cell in (deaf, clean, drowned)] == ["cells/clean", "tools", "tools"]
    assert "asr" not in stored_json(output / deaf["run"])["stages"]
    assert clean["figures"]["mean"] == stored_json(output / clean["run"], "metrics.json")["accuracy"]["mean"] == 100
    heard = [[turn["speaker"] for turn in table(output / cell["run"], "utterances")] for cell in (clean, drowned)]
    assert heard[0] == ["Player0", "Player1", "Player2"] != heard[1]
    assert "inference-time ablation" in (output / "table.md").read_text()

    assert swept(grid, request).table == first.table, "and without a cluster"
    with pytest.raises(Refusal, match=r"(?s)no cell was run.*'drowned'.*were noise-30_seed0, now noise-30_seed1"):
        swept(grid, request, seed=1)
    with pytest.raises(Refusal, match=r"(?s)cells 'clean', 'drowned'.*asr.language was null"):
        swept(grid, replace(request, overrides={**request.overrides, "asr.language": "de"}))
    with pytest.raises(Refusal, match="the cues were perceived, now gold"):
        swept(grid, replace(request, cues="gold"))
    reusing = replace(request, output=str(tmp_path / "other"), cues=str(output / clean["run"]))
    with pytest.raises(Refusal, match="one run's cues cannot serve"):
        swept(grid, reusing)
    with pytest.raises(Refusal, match="no cues from the people stage"):
        swept("cells: [{name: all}]", reusing)


def test_degraded_references_reach_the_reasoner(swept, local, endpoint, tmp_path):
    url, received = endpoint
    overrides = {"reasoning.backend": "openai", "reasoning.url": url, "reasoning.max_frames": 0}
    request = Request(str(DEMO), str(tmp_path / "sweep"), "portable", overrides, limit=1, cues="gold")
    result = swept("cells: [{name: both, noise: -20, occlusion: 0.4}]", request, local)

    images = [part["image_url"]["url"].partition(",")[2] for part in received[-1] if part["type"] == "image_url"]
    pictures = [np.asarray(Image.open(io.BytesIO(base64.b64decode(image)))) for image in images]
    assert [(picture.max(axis=-1) < 12).mean() for picture in pictures] == pytest.approx([0.4] * 3, abs=0.03)
    sounds = [part["input_audio"]["data"] for part in received[-1] if part["type"] == "input_audio"]
    *voices, clip = (np.frombuffer(base64.b64decode(sound)[44:], "<i2") for sound in sounds)
    # Neighbouring samples of speech are alike, and those of white noise are not.
    assert [np.corrcoef(sound[1:], sound[:-1])[0, 1] > 0.5 for sound in (*voices, clip)] == [False] * 3 + [True]
    assert "With gold cues, degraded references reach the reasoner alone." in result.table.notes


def test_the_command_writes_to_an_object_store(bucket, tmp_path, capsys):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(3)])
    (tmp_path / "grid.yaml").write_text("vary: {reasoning.verbal_cues: [true, false]}")
    options = ["--grid", str(tmp_path / "grid.yaml"), "--cues", "gold", "--reasoner", "turn-taking"]
    assert main([corpus, *options, "--profile", "portable", "--output", bucket, "--executor", "local"]) == 0
    stored = stored_json(bucket, "sweep.json")
    hearing, deaf = (cell["figures"]["mean"] for cell in stored["cells"])
    assert (stored["status"], hearing) == ("complete", 100)
    assert deaf < 100
    assert "| verbal_cues=false |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("set: {reasoning.dept: none}", r"(?s)cell 'last'.*Did you mean reasoning.depth"),
        ("set: {reasoning.prior: ./no/such/file.json}", "cell 'last': cannot load"),
        ("noise: 5", "cell 'last': these samples have no reference voices"),
        ("occlusion: 0.1", "cell 'last': these samples have no reference images"),
    ],
)
def test_a_bad_last_cell_stops_the_first_from_running(swept, tmp_path, last, expected):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(0)])
    with pytest.raises(Refusal, match=expected):
        swept(f"cells: [{{name: first}}, {{name: last, {last}}}]", by_rules(corpus, tmp_path / "sweep"))
    assert not (tmp_path / "sweep").exists()


def test_a_users_table_is_not_replaced(swept, tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(Refusal, match=r"holds table\.csv"):
        swept("cells: [{name: a}]", by_rules(DEMO, tmp_path, overwrite=True))
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_a_cell_that_stops_early_ends_the_sweep_and_shows_no_figures(swept, tmp_path, monkeypatch):
    from jobs.runner.lifecycle import Outcome
    from mmsi.run.record import Record

    record = Record(status="stopped", counts={"samples": 900, "failed": 60})
    monkeypatch.setattr("jobs.sweep.sweeping.evaluate", lambda request, _: Outcome(request.output, record, True, 45))
    result = swept("cells: [{name: a}, {name: b}]", by_rules(DEMO, tmp_path / "sweep"))
    stored = stored_json(tmp_path / "sweep", "sweep.json")
    assert [(cell["status"], cell["figures"]) for cell in stored["cells"]] == [("stopped", {}), ("not run", {})]
    assert (result.too_many_failures, stored["status"]) == (True, "incomplete")
    assert "--retry-failed" in (tmp_path / "sweep" / "table.md").read_text()
