"""The application that a RayService deploys, behind Serve's proxy. No model is loaded."""

import pytest
import requests

from mmsi.errors import Refusal
from tests.support.ray_cluster import free_port
from tests.support.runs import DEMO
from tests.support.serving import NO_MODELS, PATIENCE

pytest.importorskip("python_multipart", reason="the `serve` extra is not installed")
pytestmark = pytest.mark.slow


def test_it_is_never_built_without_a_token(monkeypatch):
    from jobs.serving.ray_service import Arguments, build

    monkeypatch.delenv("MMSI_TOKEN", raising=False)
    with pytest.raises(Refusal, match="MMSI_TOKEN"):
        build(Arguments())


def test_it_answers_and_refuses_through_the_proxy(cluster, monkeypatch):
    from ray import serve

    from jobs.serving.ray_service import Arguments, build

    monkeypatch.setenv("MMSI_TOKEN", "open-sesame")
    port, clip = free_port(), (DEMO / "references" / "Player0.flac").read_bytes()

    def ask(content, token="open-sesame"):
        form = {"files": {"clip": content}, "data": {"participant": "Ann"}}
        headers = {"Authorization": f"Bearer {token}"}
        return requests.post(f"http://127.0.0.1:{port}/answer", **form, headers=headers, timeout=PATIENCE)

    try:
        serve.start("HeadOnly", {"host": "127.0.0.1", "port": port})
        serve.run(build(Arguments(profile="portable", set=NO_MODELS | {"serve": {"max_upload_mb": 1}})), name="mmsi")
        assert ask(clip).json()["answer"] == "Ann"
        assert [ask(clip, "wrong").status_code, ask(bytes(10**6)).status_code, ask(b"x").status_code] == [401, 413, 422]
        assert requests.get(f"http://127.0.0.1:{port}/healthz", timeout=PATIENCE).json()["replicas"]["reasoning"] == 1
    finally:
        serve.shutdown()
