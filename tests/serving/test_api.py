"""The HTTP side on a real socket, with the real decoder and reasoner in their own processes. Ray does not start."""

import asyncio
import http.client
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests

from mmsi.enrolment import reference_files
from mmsi.settings import loading
from mmsi.stages.pools import Node, plan_pools
from operators.serving.replica import StageReplica
from operators.serving.sizes import sizes_of
from tests.support.media_files import warble
from tests.support.runs import DEMO
from tests.support.serving import NO_MODELS, PATIENCE

pytest.importorskip("python_multipart", reason="the `serve` extra is not installed")
pytestmark = pytest.mark.slow

LIMITS = {"serve.max_upload_mb": 3, "serve.max_clip_seconds": 10, "serve.max_requests": 2}
SHORT, LONG = (reference_files.wav(warble(seconds).channels[0]) for seconds in (1, 11))
PHOTO = (DEMO / "references" / "Player0.jpg").read_bytes()
PART = b'--x\r\nContent-Disposition: form-data; name="clip"; filename="a.wav"\r\n\r\n'


def form(clip=SHORT, *files, **data):
    return {"files": [("clip", ("clip.wav", clip)), *files], "data": {"participant": ["Ann", "Bo"]} | data}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    settings = loading.load("portable", NO_MODELS | LIMITS)
    decode, reasoning, _ = sizes_of(plan_pools([Node(2)], ["reasoning"], settings, 1), settings, {})
    decode = replace(decode, spec=replace(decode.spec, operator="tests.support.serving:FaultyDecode"))
    folder = tmp_path_factory.mktemp("temporary")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(folder))
        replicas = {size.spec.name: StageReplica(size.spec) for size in (decode, reasoning)}
        yield SimpleNamespace(settings=settings, sizes=(decode, reasoning), replicas=replicas, folder=folder)
    for replica in replicas.values():
        replica.close()


@contextmanager
def serving(stages, token=None, **overrides):
    import uvicorn

    from jobs.serving.access import Token
    from jobs.serving.api import application
    from jobs.serving.listening import bound
    from jobs.serving.service import Service

    server = SimpleNamespace(held=False, waiting=0, running={"decode": 1, "reasoning": 1})

    def sender(replica):
        async def send(payload):
            server.waiting += 1
            try:
                while server.held:
                    await asyncio.sleep(0.01)
            finally:
                server.waiting -= 1
            return replica([payload])[0]

        return send

    service = Service(loading.changed(stages.settings, overrides), stages.sizes, token=token and Token.of(token))
    app = application(service, {name: sender(each) for name, each in stages.replicas.items()}, lambda: server.running)
    runner = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", loop="asyncio"))
    with bound("127.0.0.1", 0) as listener:
        listener.listen()
        server.port = listener.getsockname()[1]
        server.url = f"http://127.0.0.1:{server.port}"
        server.ask = lambda **options: requests.post(f"{server.url}/answer", timeout=PATIENCE, **options)
        thread = threading.Thread(target=runner.run, args=([listener],))
        thread.start()
        try:
            yield server
        finally:
            server.held, runner.should_exit = False, True
            thread.join()


@pytest.fixture(scope="module")
def server(stages):
    with serving(stages) as running:
        yield running


def begin(server, headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
    connection.putrequest("POST", "/answer")
    for name, value in ({"Content-Type": "multipart/form-data; boundary=x"} | headers).items():
        connection.putheader(name, value)
    connection.endheaders()
    return connection


def uploads_held(stages):
    """On disk, or deleted and still open."""
    named = [str(path) for path in stages.folder.rglob("*") if path.is_file()]
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            target = str(link.readlink())
            named += [target] if target.startswith(str(stages.folder)) and target.endswith("(deleted)") else []
    return named


def test_references_are_named_after_their_files_and_no_name_becomes_a_path(server, stages):
    files = [
        ("voice", ("../../Zoë <b>.wav", SHORT)),
        ("image", ("C:\\x\\Zoë <b>.JPG", PHOTO)),
        ("image", ("J.R.jpg", PHOTO)),
    ]
    reply = server.ask(**form(SHORT, *files, participant=["Ann", ""], task="pcr")).json()
    assert (reply["participants"], reply["task"], reply["enrolled"]) == (["Ann", "Zoë <b>", "J.R"], "pcr", False)
    assert sorted(candidate["participant"] for candidate in reply["candidates"]) == sorted(reply["participants"])
    until(lambda: not uploads_held(stages))


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (form(LONG), "the clip lasts 11.0 s; the limit is 10 s"),
        (form(SHORT, ("voice", ("Ann.wav", LONG))), "the voice of Ann lasts 11.0 s"),
        (form(b""), "the clip is empty"),
        (form(b"#EXTM3U\nother.ts\n"), "the clip is a playlist"),
        (form(PHOTO), "the clip is a still image"),
        (form(SHORT, ("image", ("Bo.jpg", SHORT))), "the image of Bo is not a readable image"),
        (form(SHORT, ("voice", (".wav", SHORT))), "name needs 1 to 200 characters"),
        (form(start=5), "the clip lasts 1.0 s, but"),
        (form(start=0.5, end=0.2), "not after start"),
        (form(start="nan"), "start: Input should be a finite number"),
        (form(task="other"), "task: Input should be 'sti' or 'pcr'"),
        (form(participant=["Ann", "ann"]), "is also written"),
        (form(voice=str(DEMO / "references" / "Player0.flac")), "voice: upload the file itself"),
        (form(url="media/werewolf.mp4"), "url: unknown field"),
        ({"data": {"clip": str(DEMO / "media" / "werewolf.mp4")}}, "No path or URL is taken"),
        ({"json": {"clip": str(DEMO / "media" / "werewolf.mp4")}}, "No path or URL is taken"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_a_422_with_its_reason(server, stages, request_, reason):
    response = server.ask(**request_)
    assert (response.status_code, reason in response.json()["detail"]) == (422, True), response.text
    assert str(stages.folder) not in response.text
    until(lambda: not uploads_held(stages))


def test_the_duration_limit_is_on_the_part_asked_for(server):
    assert server.ask(**form(LONG, start=2)).ok


@pytest.mark.parametrize("declared", [True, False])
def test_too_large_a_request_is_refused_before_it_ends(server, stages, declared):
    connection = begin(server, {"Content-Length": str(10**12)} if declared else {"Transfer-Encoding": "chunked"})
    if not declared:
        for chunk in (PART, *[bytes(10**6)] * 3):
            connection.send(b"%x\r\n%b\r\n" % (len(chunk), chunk))
    response = connection.getresponse()
    assert (response.status, "over 3 MB" in json.load(response)["detail"]) == (413, True)
    until(lambda: not uploads_held(stages))
    connection.close()


def test_a_full_queue_gives_503_until_there_is_room(stages):
    with serving(stages) as server, ThreadPoolExecutor(2) as pool:
        server.held = True
        waiting = [pool.submit(server.ask, **form()) for _ in range(2)]
        until(lambda: server.waiting == 2)
        refused, health = server.ask(**form()), requests.get(f"{server.url}/healthz", timeout=PATIENCE)
        server.held = False
        assert (refused.status_code, refused.headers["Retry-After"], health.status_code) == (503, "10", 200)
        assert "serve.max_requests" in refused.json()["detail"]
        assert all(each.result().ok for each in waiting)
        until(lambda: server.ask(**form()).ok)


@pytest.mark.skipif(not psutil.LINUX, reason="it looks for open files in /proc")
@pytest.mark.parametrize("finishes", [False, True], ids=["while uploading", "while waiting"])
def test_a_client_that_leaves_gives_up_its_place_and_its_files(stages, finishes):
    body = PART + bytes(2 * 10**6) + b"\r\n--x--\r\n"
    with serving(stages, **{"serve.max_requests": 1}) as server:
        server.held = True
        connection = begin(server, {"Content-Length": str(len(body))})
        connection.send(body if finishes else body[:-100])
        until(lambda: uploads_held(stages) and server.waiting == finishes)
        connection.close()
        until(lambda: not uploads_held(stages) and not server.waiting)
        server.held = False
        until(lambda: server.ask(**form()).ok)


def test_an_upload_that_stalls_is_timed_out(stages):
    with serving(stages, **{"serve.upload_deadline": 0.1}) as server:
        connection = begin(server, {"Content-Length": "1000"})
        assert connection.getresponse().status == 408
        connection.close()


def test_a_token_is_needed_for_answers_alone(stages):
    with serving(stages, token="open-sesame") as server:
        for wrong in ("", "Bearer", "Bearer open", "Basic open-sesame", "Bearer \xe9"):
            assert server.ask(**form(), headers={"Authorization": wrong}).status_code == 401
        assert server.ask(**form(), headers={"Authorization": "Bearer open-sesame", "Host": "mmsi.example"}).ok
        described = requests.get(f"{server.url}/openapi.json", timeout=PATIENCE).json()
    assert described["paths"]["/answer"]["post"]["security"] == [{"HTTPBearer": []}]


@pytest.mark.parametrize("header", [{"Origin": "https://pages.example"}, {"Origin": "null"}, {"Host": "pages.example"}])
def test_without_a_token_other_sites_pages_are_refused(server, header):
    assert server.ask(**form(), headers=header).status_code == 403
    assert server.ask(**form(), headers={"Origin": server.url}).ok


def test_the_api_describes_itself(server):
    described = requests.get(f"{server.url}/openapi.json", timeout=PATIENCE).json()
    answer = described["paths"]["/answer"]["post"]
    assert list(answer["requestBody"]["content"]) == ["multipart/form-data"]
    assert {"200", "413", "422", "503"} <= answer["responses"].keys()
    assert described["components"]["schemas"]["Form"]["required"] == ["clip"]
    assert "openapi.json" in requests.get(f"{server.url}/docs", timeout=PATIENCE).text


def test_health_shows_the_stage_that_is_down(server, monkeypatch):
    monkeypatch.setattr(server, "running", {"decode": 1})
    response = requests.get(f"{server.url}/healthz", timeout=PATIENCE)
    assert (response.status_code, response.json()["replicas"]) == (503, {"decode": 1, "reasoning": 0})


def test_an_upload_that_crashes_the_decoder_costs_only_itself(server, stages):
    response = server.ask(**form(pronoun="crash"))
    assert (response.status_code, "SIGSEGV" in response.json()["detail"]) == (422, True)
    assert server.ask(**form()).ok
    until(lambda: not uploads_held(stages))
