"""A teacher's traces and the decisions on them, as the release stored them."""

import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.releases.commands import mmsi
from tests.releases.continuing import TRACES_CORPUS as CORPUS
from tests.releases.continuing import TRACES_RUN as RUN
from tests.releases.continuing import trace_another_sample
from tests.releases.reading import document, files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]

DECISIONS = {"s0": "accepted", "s1": "edited", "s2": "discarded", "s3": None}


def exported(options=""):
    """The reply that each sample teaches."""
    mmsi(f"export {CORPUS} --format llama-factory --profile portable --traces {RUN} --output set {options}")
    return {row["sample_id"]: row["messages"][-1]["content"] for row in document("set/mmsi_sti.json")}


def listing_then_ctrl_c(port):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            try:
                connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.02)
                continue
            try:
                connection.request("GET", "/traces")
                return json.load(connection.getresponse())
            finally:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    raise TimeoutError("the review page never opened")


def test_the_review_page_shows_the_decisions():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(listing_then_ctrl_c, port)
        printed = mmsi(f"review {RUN} --corpus {CORPUS} --port {port}")
    assert {row["sample_id"]: row["decision"] for row in listing.result()} == DECISIONS
    assert "1 accepted, 1 edited, 1 discarded, 1 undecided" in printed.out


def test_the_decisions_reach_a_training_set():
    assert list(exported()) == ["s0", "s1", "s3"]
    reviewed = exported("--reviewed-only")
    assert list(reviewed) == ["s0", "s1"]
    assert "they face" in reviewed["s0"]
    assert "they point at" in reviewed["s1"]


def test_only_a_new_sample_is_paid_for_and_the_decisions_stay(teacher):
    trace_another_sample(teacher)
    replies = exported()
    assert sorted(replies) == ["new", "s0", "s1", "s3"]
    assert "they point at" in replies["s1"]


@pytest.mark.parametrize("change", ["reasoning.model=another", "reasoning.depth=3-step"])
def test_another_teacher_or_setting_is_refused(teacher, change):
    before = files(RUN)
    assert f"{change.partition('=')[0]} was" in mmsi(f"{teacher.command} --set {change}", code=2).err
    assert (files(RUN), teacher.seen) == (before, [])
