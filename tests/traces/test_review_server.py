"""`mmsi review` over HTTP: what it stores, what it refuses, and what it serves."""

import http.client
import io
import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import av
import numpy as np
import pytest

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.traces.reviews import kept_traces
from tests.support import media_files
from tests.support.runs import ROOT, spoken_sample, table, write_corpus
from tests.support.teacher import trace_for

EDITED = trace_for("Player1").replace("they face", "they point at")


def send(port, path, decision=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if decision is None:
        connection.request("GET", path, headers=headers)
    else:
        connection.request("POST", path, json.dumps(decision), {"Content-Type": "application/json"} | headers)
    with connection.getresponse() as response:
        return SimpleNamespace(status=response.status, headers=response.headers, content=response.read())


def opened(server):
    paths = [f"/traces/{row['key']}" for row in json.loads(send(server.port, "/traces").content)]
    return server.port, paths


@pytest.fixture
def run(tmp_path, stored_traces):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(4)])
    return stored_traces(corpus, tmp_path / "traces")


def test_decisions_reach_training_at_once_and_the_original_stays(run, served):
    port, paths = opened(served(run))
    decisions = [{"action": "accept"}, {"action": "accept", "text": EDITED}, {"action": "discard"}]
    for path, decision in zip(paths, decisions, strict=False):
        assert send(port, path, decision).status == 200
    assert list(kept_traces(run, reviewed_only=False)) == ["s0", "s1", "s3"]
    reviewed = kept_traces(run, reviewed_only=True)
    assert {name: trace.reply for name, trace in reviewed.items()} == {"s0": trace_for("Player0"), "s1": EDITED}
    assert table(run, "traces")[1]["reply"] == trace_for("Player1")
    assert [row["decision"] for row in served(run).session.listing()] == ["accepted", "edited", "discarded", None]


def test_an_edit_outlives_a_change_of_mind(run, served):
    port, paths = opened(served(run))
    for decision in ({"action": "accept", "text": EDITED}, {"action": "discard"}, {"action": "accept"}):
        send(port, paths[1], decision)
    assert kept_traces(run, reviewed_only=True)["s1"].reply == EDITED


def test_a_review_does_not_pass_to_another_text(run, served, stored_traces, tmp_path):
    port, paths = opened(served(run))
    send(port, paths[0], {"action": "accept"})
    other = stored_traces(tmp_path / "corpus", tmp_path / "other", lambda reply: reply.replace("face", "eye"))
    shutil.copytree(f"{run}/reviews", f"{other}/reviews")
    assert kept_traces(other, reviewed_only=True) == {}


@pytest.mark.parametrize(
    ("decision", "status", "reason"),
    [
        ({"action": "accept", "text": trace_for("Player2")}, 422, "the answer must stay Player1"),
        ({"action": "accept", "text": EDITED.replace("</think>", "")}, 422, "<think> is not closed"),
        ({"action": "accept", "text": EDITED.replace("2. Referent", "")}, 422, "numbered parts"),
        ({"action": "accept", "text": ""}, 422, "does not end in <answer>"),
        ({"action": "burn"}, 400, "'accept'"),
    ],
)
def test_a_bad_edit_is_refused_with_the_reason(run, served, decision, status, reason):
    port, paths = opened(served(run))
    reply = send(port, paths[1], decision)
    assert (reply.status, kept_traces(run, reviewed_only=True)) == (status, {})
    assert reason in json.loads(reply.content)["error"]


def test_a_decision_that_cannot_be_stored_does_not_count(run, served, tmp_path):
    server = served(run)
    port, paths = opened(server)
    (tmp_path / "traces" / "reviews").touch()
    assert send(port, paths[0], {"action": "accept"}).status == 500
    assert server.session.listing()[0]["decision"] is None


def test_only_its_own_page_is_answered(run, served):
    server = served(run)
    port, paths = opened(server)
    strangers = [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Host": f"localhost.elsewhere.example:{port}"},
        {"Sec_Fetch_Site": "cross-site"},
    ]
    for headers in strangers:
        assert send(port, paths[0], **headers).status == 403
        assert send(port, paths[0], {"action": "accept"}, **headers).status == 403
    assert send(port, paths[0], {"action": "accept"}, Content_Type="text/plain").status == 415
    assert kept_traces(run, reviewed_only=True) == {}
    assert send(port, "/", Host="localhost:9000", Origin="http://localhost:9000").status == 200  # Through a tunnel.
    assert server.socket.getsockname()[0] == "127.0.0.1"


def test_a_decision_must_be_small_valid_json_sent_to_its_trace(run, served):
    port, paths = opened(served(run))
    accept = {"action": "accept"}
    assert send(port, f"{paths[0]}/clip", accept).status == 415
    assert send(port, paths[0], accept, Content_Length=str(2**20 + 1)).status == 413
    assert send(port, paths[1], accept | {"text": EDITED.replace("point", "\ud800")}).status == 400
    assert send(port, "/traces/unknown", accept).status == send(port, "/", accept).status == 404
    assert kept_traces(run, reviewed_only=True) == {}


def test_every_reply_has_the_content_policy_and_a_port_in_use_is_refused(run, served):
    server = served(run)
    replies = [send(server.port, path) for path in ("/", "/review.js", "/traces", "/docs")]
    replies.append(send(server.port, "/", Origin="null"))
    assert [reply.status for reply in replies] == [200, 200, 200, 404, 403]
    assert all("default-src 'self'" in reply.headers["Content-Security-Policy"] for reply in replies)
    assert json.loads(replies[-1].content) == {"error": f"only the page at {server.url} is answered"}
    with pytest.raises(Refusal, match="Choose another --port"):
        type(server)(server.session, server.port)


def test_no_file_is_served_by_its_path(run, served):
    port, paths = opened(served(run))
    asked = [
        "/run.json",
        "/../server.py",
        f"/{run}/run.json",
        "/traces/s0",
        f"{paths[0]}/clip",
        f"{paths[0]}/image/0/0",
    ]
    assert {send(port, path).status for path in asked} == {404}


def test_what_cannot_be_reviewed_is_refused_and_a_moved_corpus_can_be_named(run, served, tmp_path):
    with pytest.raises(Refusal, match="holds no traces"):
        served(str(tmp_path / "corpus"))
    moved = str((tmp_path / "corpus").rename(tmp_path / "moved"))
    with pytest.raises(Refusal, match="--corpus"):
        served(run)
    assert len(served(run, moved).session.listing()) == 4


@pytest.mark.slow
def test_a_clip_from_an_object_store_is_the_samples_span_alone_and_comes_in_ranges(
    bucket, stored_traces, served, tmp_path
):
    times = [number / 10 for number in range(40)]
    greys = [np.full((48, 64, 3), 6 * number, np.uint8) for number in range(40)]
    picture = media_files.Picture(greys, times, 10, "mpeg4", options={})  # No browser plays this codec.
    storage.write(f"{bucket}/a.mkv", media_files.write(tmp_path / "a.mkv", picture, media_files.warble(4)).read_bytes())
    storage.write(f"{bucket}/b.mkv", b"not a video")
    samples = [spoken_sample(1, video="a.mkv", start=1, end=3), spoken_sample(2, video="b.mkv")]
    port, paths = opened(served(stored_traces(write_corpus(bucket, samples), f"{bucket}/traces")))

    whole = send(port, f"{paths[0]}/clip").content
    with av.open(io.BytesIO(whole)) as clip:
        assert {stream.codec_context.name for stream in clip.streams} <= {"vp8", "opus", "libopus"}
        assert (len(clip.streams), clip.duration / av.time_base) == (2, pytest.approx(2, abs=0.1))
        shown = [frame.to_ndarray(format="rgb24").mean() / 6 for frame in clip.decode(video=0)]
    assert (shown[0], shown[-1]) == pytest.approx((10, 29), abs=0.49)

    for wanted, part in {"5-9": whole[5:10], "5-": whole[5:], "-7": whole[-7:], "0-99999999": whole}.items():
        reply = send(port, f"{paths[0]}/clip", Range=f"bytes={wanted}")
        assert (reply.status, reply.content) == (206, part)
    assert reply.headers["Content-Range"] == f"bytes 0-{len(whole) - 1}/{len(whole)}"
    assert send(port, f"{paths[0]}/clip", Range=f"bytes={len(whole)}-").status == 416

    broken = send(port, f"{paths[1]}/clip")
    assert (broken.status, b"b.mkv" in broken.content) == (422, True)
    assert send(port, paths[1], {"action": "discard"}).status == 200
    assert list(kept_traces(f"{bucket}/traces", reviewed_only=False)) == ["s1"]


@pytest.mark.slow
def test_the_command_names_its_page_and_ends_with_a_tally(run):
    command = [sys.executable, "-m", "jobs.review_traces", run]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            port, paths = opened(SimpleNamespace(port=urlsplit(process.stdout.readline().split()[2]).port))
            send(port, paths[0], {"action": "discard"})
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, out) == (0, "0 accepted, 0 edited, 1 discarded, 3 undecided.\n")
