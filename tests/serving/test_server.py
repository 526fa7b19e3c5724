"""The real command on Ray Serve, with real perception models and the turn-taking reasoner."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from jobs.evaluation.evaluation import evaluate
from jobs.runner.options import Request
from mmsi.corpus import open_corpus
from mmsi.enrolment import reference_files
from operators.decode.recording import open_recording
from tests.support.runs import DEMO, PLAYERS, TABLES, speakers, table
from tests.support.serving import PATIENCE, as_stored, differences, form_of, running_server

pytest.importorskip("python_multipart", reason="the `serve` extra is not installed")

QUICK = {
    "asr.model": "openai/whisper-tiny",
    "asr.language": "en",
    "people.frames": 1,
    "people.frame_size": 480,
    "reasoning.backend": "turn-taking",
}
QUEUE = 6


@pytest.fixture(scope="module")
def demo():
    corpus = open_corpus(str(DEMO))
    sample = next(corpus.samples())
    return SimpleNamespace(clip=sample.clip, gold=sample.gold, participants=corpus.participants(sample.clip.scene))


@pytest.fixture(scope="module")
def batch(cluster, tmp_path_factory):
    run = tmp_path_factory.mktemp("batch")
    unscored = {"metrics.sentence_model": None, "report.samples": 0}
    evaluate(Request(str(DEMO), str(run), "portable", QUICK | unscored, limit=1), cluster)
    return {name: table(run, name) for name in TABLES}


@pytest.fixture(scope="module")
def server(batch):
    """It starts after the batch job, whose pools need the same two CPUs."""
    options = [f"--set={key}={value}" for key, value in (QUICK | {"serve.max_requests": QUEUE}).items()]
    with running_server("--profile", "portable", *options, env=os.environ | {"MMSI_TOKEN": "open-sesame"}) as started:
        process, url = started

        def ask(**form):
            headers = {"Authorization": "Bearer open-sesame"}
            return requests.post(f"{url}/answer", headers=headers, timeout=PATIENCE, **form)

        yield SimpleNamespace(process=process, url=url, ask=ask)


def replicas():
    """Serve's replicas on the tests' own cluster."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            found += [process] if "ServeReplica" in " ".join(process.cmdline()) else []
        except psutil.Error:
            continue
    return found


def test_the_cues_and_the_answer_are_those_of_the_batch_job(server, batch, demo):
    reply = server.ask(**form_of(demo.clip, demo.participants)).json()
    served, stored = as_stored(reply, batch)
    assert differences(served, stored) == []
    assert {"answer", "confidence", "candidates", "last_speaker"} <= stored.keys()
    assert speakers(reply["utterances"]) == [turn.speaker for turn in demo.gold.utterances]
    assert sorted(person["participant"] for person in reply["people"]) == reply["participants"] == PLAYERS


def test_twenty_uploads_at_once_each_get_their_own_result_or_a_503(server, demo):
    """All use the same file names, for voices that differ from one client to the next."""
    turns = demo.gold.utterances[:2]
    with open_recording(demo.clip.video) as recording:
        spoken = [reference_files.wav(recording.sound(turn.start - 0.2, turn.end + 0.2).waveform()) for turn in turns]
    voices = [(DEMO / "references" / f"{turn.speaker}.flac").read_bytes() for turn in turns]

    def ask(client):
        turn, names = client % 2, ("Ann", "Bo") if client % 4 < 2 else ("Bo", "Ann")
        files = [("voice", (f"{name}.flac", voice)) for name, voice in zip(names, voices, strict=True)]
        response = server.ask(data={"participant": f"Guest{client}"}, files=[("clip", ("a.wav", spoken[turn])), *files])
        return response, turns[turn], names[turn]

    with ThreadPoolExecutor(20) as pool:
        outcomes = list(pool.map(ask, range(20)))
    assert sum(response.ok for response, _, _ in outcomes) >= QUEUE
    for client, (response, turn, name) in enumerate(outcomes):
        reply = response.json()
        if response.status_code == 503:
            assert "queue is full" in reply["detail"]
            continue
        assert f"Guest{client}" in reply["participants"]
        assert speakers(reply["utterances"]) == [name]
        assert turn.text.split()[-1].strip(".?") in " ".join(each["text"] for each in reply["utterances"])


def test_without_references_people_are_enrolled_from_the_clip(server, demo):
    with open_recording(demo.clip.video) as recording:
        sound = reference_files.wav(recording.sound(0, recording.duration).waveform())
    reply = server.ask(data={"end": demo.clip.end}, files={"clip": ("talk.wav", sound)}).json()
    assert (reply["enrolled"], reply["participants"]) == (True, PLAYERS)
    assert len(set(speakers(reply["utterances"])) - {None}) == len(demo.gold.utterances)
    assert reply["answer"] in PLAYERS


def test_each_stage_is_a_deployment_and_nothing_listens_beyond_loopback(server):
    health = requests.get(f"{server.url}/healthz", timeout=PATIENCE).json()
    assert health["status"] == "ok"
    assert all(health["replicas"][stage] >= 1 for stage in ("decode", "asr", "speaker", "people", "reasoning"))
    assert len(replicas()) >= 5
    ports = [
        each for process in (psutil.Process(server.process.pid), *replicas()) for each in process.net_connections()
    ]
    listening = {each.laddr.ip.removeprefix("::ffff:") for each in ports if each.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}


def test_sigterm_leaves_no_process_and_no_port(server):
    started = [each for replica in replicas() for each in (replica, *replica.children())]
    assert len(started) >= 10
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 143
    deadline = time.monotonic() + 120
    while any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in started):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port))
