"""The OpenAI-compatible back end, against a small server of our own on loopback."""

import base64
import io
import json
import logging
import math
import threading
import wave
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from mmsi.errors import ModelError
from operators.reasoning import chat_client
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import probabilities, question, settings

KEY = "not-a-real-key-4711"


def says(text, prompt_tokens=10, top=None, **message):
    choice = {"message": {"content": text, **message}}
    if top is not None:
        listed = [{"token": token, "logprob": math.log(probability)} for token, probability in top.items()]
        choice["logprobs"] = {"content": [{"top_logprobs": listed}]}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens}}, {}


def ends(text, finish_reason):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}, {}


def like_openais_reasoning_models(body):
    if "max_tokens" in body:
        told = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    elif "temperature" in body:
        told = "Unsupported value: 'temperature' does not support 0 with this model."
    elif "continue_final_message" in body:
        told = "Unknown parameter: 'continue_final_message'."
    elif body["max_completion_tokens"] < 100:
        told = "Could not finish the message because max_tokens or model output limit was reached."
    else:
        return says("<answer>Player2</answer>")
    return 400, {"error": {"message": told}}, {}


def like_gemini(body):
    if unknown := body.keys() - {"model", "messages", "max_tokens", "temperature"}:
        return 400, {"error": f"Unknown name {unknown}"}, {}
    return says("<think>Cy spoke.</think><answer>Player2</answer>")


def like_vllm(body):
    following = {
        "<answer>": {"Player": 0.6, "no": 0.2, "Play": 0.01, " the": 0.1},
        "<answer>Player": {"1": 0.6, "0": 0.2, "X": 0.2},
        "<answer>Player1": {"</": 0.25, "0": 0.75},
        "<think>Hm.</think><answer>Player": {"2": 0.9},
        "Hello": {"!": 1.0},
    }
    if body.get("continue_final_message"):
        return says("", 11, following[body["messages"][-1]["content"]])
    return says("<answer>Player2</answer>", reasoning_content="Hm.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(SimpleNamespace(path=self.path, key=self.headers["Authorization"], body=body))
        status, reply, headers = self.server.respond(body)
        if status is None:
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Waits are noted in `server.waits`, and pass at once."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.waits, server.respond = [], [], like_gemini
    clock = SimpleNamespace(sleep=server.waits.append, monotonic=lambda: sum(server.waits))
    monkeypatch.setattr(chat_client, "time", clock)
    monkeypatch.setenv("MMSI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def connect(server, **reasoning):
    url = f"http://127.0.0.1:{server.server_port}/v1/"
    operator = Reason(
        settings(**{"backend": "openai", "url": url, "model": "m", "prior_weight": 0, **reasoning}), Runtime()
    )
    server.seen.clear()
    return operator


def in_turn(*replies):
    waiting = list(replies)
    return lambda body: waiting.pop(0) if waiting else like_gemini(body)


def media_of(body):
    return [part for part in body["messages"][1]["content"] if part["type"] != "text"]


@pytest.mark.slow
def test_images_and_sound_go_inline_in_prompt_order_in_the_form_that_gemini_takes(server, cast):
    operator, asked = connect(server, depth="2-step"), question(cast[:3], frames=2, seconds=2)
    answer = operator([asked])[0].answer
    (request,) = server.seen
    media = media_of(request.body)
    assert (request.path, request.key) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert [part["type"] for part in media] == ["image_url", "input_audio"] * 3 + ["image_url"] * 2 + ["input_audio"]
    header, data = media[0]["image_url"]["url"].split(",")
    assert (header, Image.open(io.BytesIO(base64.b64decode(data))).size) == ("data:image/jpeg;base64", (56, 84))
    with wave.open(io.BytesIO(base64.b64decode(media[-1]["input_audio"]["data"]))) as track:
        assert track.readframes(10**6) == asked.sound.samples.tobytes()
    assert media[-1]["input_audio"]["format"] == "wav"
    assert (answer.answer, answer.reasoning, answer.confidence) == ("Cy", "Cy spoke.", None)
    assert operator.details["scores_candidates"] is False


def test_a_video_goes_as_vllms_list_of_frames_with_their_rate(server):
    server.respond = like_vllm
    operator, asked = connect(server, media=["video"], adapters={"sti": "tuned"}), question(frames=8, seconds=2)
    operator([asked])
    body = server.seen[0].body
    (video,) = media_of(body)
    header, *frames = video["video_url"]["url"].split(",")
    assert header == "data:video/jpeg;base64"
    assert [base64.b64decode(frame) for frame in frames] == [frame.jpeg for frame in asked.frames]
    assert (body["model"], body["media_io_kwargs"]["video"]["fps"]) == ("tuned", 4)
    assert operator.details["inputs_not_taken"] == ["reference images", "reference voices", "clip sound"]


def test_candidates_are_scored_from_the_servers_token_probabilities(server):
    server.respond = like_vllm
    result = connect(server, nobody=True)([question(["Player0", "Player1", "Player10", "Player2"])])[0]
    odds = [0.6 * 0.2, 0.6 * 0.6 * 0.25, 0, 0.6 * 0.6 * 0.75, 0.2]
    assert probabilities(result) == pytest.approx([value / sum(odds) for value in odds])
    assert (result.answer.answer, len(server.seen)) == ("Player10", 3)


def test_a_trace_is_scored_after_its_end_and_its_confidence_directly(server):
    server.respond = like_vllm
    answer = connect(server, depth="free")([question()])[0].answer
    assert (answer.answer, answer.reasoning, answer.confidence, answer.confidence_source) == ("Cy", "Hm.", 0, "direct")


def test_a_server_that_starts_a_new_turn_instead_of_continuing_is_not_scored(server):
    server.respond = lambda body: says("Player1", 10 * len(body["messages"]), {"0": 0.9})
    answer = connect(server)([question()])[0].answer
    assert (answer.answer, answer.candidates) == ("Bob", ())


def test_waits_grow_and_honour_retry_after(server):
    operator = connect(server)
    server.respond = in_turn((503, {}, {}), (None, None, None), (429, {}, {"Retry-After": "47"}), (502, {}, {}))
    assert operator([question()])[0].answer.answer == "Cy"
    first, second, third, rest_of_asked, fourth = server.waits
    assert 1 <= first < second < third < fourth <= 8.5
    assert third + rest_of_asked == pytest.approx(47)


def test_a_delay_in_the_body_is_waited_out(server):
    operator, info = connect(server), {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "58s"}
    limited = 429, [{"error": {"code": 429, "message": "Please retry in 58.2s.", "details": [info]}}], {}
    server.respond = lambda body: limited if sum(server.waits) < 58 else like_gemini(body)
    assert operator([question()])[0].answer.answer == "Cy"
    assert (len(server.seen), sum(server.waits)) == (2, pytest.approx(58.2))


def test_a_reasoning_model_of_openais_gets_the_fields_that_it_takes(server):
    server.respond = like_openais_reasoning_models
    operator = connect(server)
    assert operator([question()])[0].answer.answer == "Cy"
    assert [request.body["max_completion_tokens"] for request in server.seen] == [768]
    assert operator.details["warnings"] == ["m takes no temperature, so its replies are sampled at its own."]


def test_a_cut_reply_stands_if_it_holds_its_answer_or_can_be_scored(server):
    operator = connect(server)
    server.respond = lambda body: ends("<answer>Player2</answer> since", "length")
    assert operator([question()])[0].answer.answer == "Cy"
    server.respond = like_vllm
    operator = connect(server, depth="free")
    server.respond = lambda body: like_vllm(body) if "logprobs" in body else ends("<think>Hm.</think>", "length")
    assert operator([question()])[0].answer.answer == "Cy"


def test_an_adapter_that_changes_nothing_is_warned_of(server):
    server.respond = lambda body: says("", 11, {"!": 0.5}) if body["model"] == "works" else like_vllm(body)
    [warning] = connect(server, adapters={"sti": "works", "pcr": "ignored"}).details["warnings"]
    assert "with the adapter ignored as without" in warning


def test_retry_after_may_be_a_date_or_nonsense():
    soon = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert chat_client.retry_after(soon) == pytest.approx(3600, abs=600)
    headers = "Sun, 06 Nov 1994 08:49:37 GMT", "soon", "nan", "", "20.5"
    assert [chat_client.retry_after(text) for text in headers] == [0, 0, 0, 0, 20]


@pytest.mark.parametrize(
    ("reply", "tries", "reason", "passes"),
    [
        ((500, {"error": "boom"}, {}), 3, "after 3 tries, the endpoint answered 500", True),
        ((524, {}, {}), 3, "answered 524", True),
        ((429, {}, {"Retry-After": "86400"}), 1, "asks to wait 86400 s", True),
        ((429, {"error": {"message": "Please try again in 1h2m3.5s."}}, {}), 1, "asks to wait 3724 s", True),
        ((402, {"error": "no credit"}, {}), 1, "no credit", True),
        ((200, {"error": {"code": 502}}, {}), 3, "broke off", True),
        (ends("<answer>Play", "abort"), 3, "broke off", True),
        ((400, {"error": f"blocked for {KEY}"}, {}), 1, "blocked for (key)", False),
        ((200, {"choices": []}, {}), 1, "not a chat completion", False),
        ((400, {"error": "This model's maximum context length is 9"}, {}), 1, "too long", False),
        (ends(None, "length"), 1, "Raise reasoning.max_new_tokens", False),
        (ends("<think>Player1 or Player2", "length"), 1, "Raise reasoning.max_new_tokens", False),
        (ends("", "content_filter"), 1, "content filter", False),
    ],
)
def test_a_failed_request_costs_its_sample_alone_and_a_passing_fault_is_marked(server, reply, tries, reason, passes):
    operator = connect(server, retries=2, concurrency=1)
    server.respond = lambda body: reply if "and more" in str(body) else like_gemini(body)
    failed, other = operator([question(seed=1), question()])
    assert (reason in failed.failure.reason, failed.failure.transient) == (True, passes)
    assert (other.answer.answer, len(server.seen)) == ("Cy", tries + 1)


@pytest.mark.slow
def test_a_request_that_hangs_times_out(server):
    operator, released = connect(server, timeout=1, retries=0), threading.Event()
    server.respond = lambda body: released.wait() and (None, None, None)
    failure = operator([question()])[0].failure
    released.set()
    assert ("did not answer within 1 s" in failure.reason, failure.transient) == (True, True)


def test_frames_are_dropped_until_the_server_takes_the_prompt(server):
    operator = connect(server)
    too_long = (400, {"error": "the request exceeds the available context size"}, {})
    server.respond = lambda body: too_long if len(media_of(body)) > 2 else like_gemini(body)
    assert operator([question(frames=8)])[0].answer.frames_dropped == 6


def test_requests_run_together_up_to_the_bound(server):
    operator = connect(server, concurrency=3, retries=0)
    together, room = threading.Barrier(3, timeout=60), threading.Semaphore(3)

    def respond(body):
        if not room.acquire(blocking=False):
            return 400, {"error": "too many at once"}, {}
        together.wait()
        room.release()
        return says(f"Player{str(body).count('and more') % 3}")

    server.respond = respond
    assert [result.answer.answer for result in operator([question(seed=n) for n in range(9)])] == [
        "Ann",
        "Bob",
        "Cy",
    ] * 3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error": f"Incorrect key: {KEY}"}, {}), "the key in MMSI_API_KEY was refused"),
        ((400, {"error": f"{KEY} is not valid"}, {}), "is not valid"),
        ((404, {"error": "no such model"}, {}), "does not serve m"),
        ((307, {}, {"Location": "/elsewhere"}), "base URL"),
        ((None, None, None), "could not be reached"),
    ],
)
def test_what_would_fail_every_request_stops_the_job_without_showing_the_key(server, caplog, reply, message):
    caplog.set_level(logging.DEBUG)
    server.respond = lambda body: reply
    with pytest.raises(ModelError, match=message) as raised:
        connect(server)
    assert KEY not in f"{raised.value}{raised.value.__context__}{caplog.text}"


def test_a_key_that_is_revoked_midway_stops_the_job(server):
    operator = connect(server)
    assert KEY not in json.dumps(operator.details)
    server.respond = lambda body: (403, {}, {})
    with pytest.raises(ModelError, match="MMSI_API_KEY"):
        operator([question()])


def test_without_a_key_none_is_sent(server, monkeypatch):
    monkeypatch.delenv("MMSI_API_KEY")
    connect(server)([question()])
    assert server.seen[0].key is None
