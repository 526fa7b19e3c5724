"""What `mmsi serve` refuses before Ray starts."""

import os
import sys

import pytest

from jobs.serve import main
from jobs.serving.access import is_loopback, read_token
from mmsi.errors import Refusal


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("MMSI_TOKEN", raising=False)


@pytest.fixture
def without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_multipart", None)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch, without_the_extra):
    monkeypatch.setenv("MMSI_TOKEN", " ")
    with pytest.raises(Refusal, match="needs a token"):
        main(["--host", host])


def test_loopback_has_several_names():
    assert all(map(is_loopback, ["127.0.0.1", "127.0.0.2", "::1", "localhost"]))


def test_without_the_extra_the_remedy_is_named(without_the_extra):
    with pytest.raises(Refusal, match=r"pip install .*\[serve\]"):
        main([])


@pytest.mark.slow
def test_a_port_is_refused_even_while_the_server_that_took_it_is_still_loading():
    pytest.importorskip("python_multipart", reason="the `serve` extra is not installed")
    from jobs.serving.listening import bound

    with bound("127.0.0.1", 0) as taken, pytest.raises(Refusal, match="cannot listen on"):
        bound(*taken.getsockname()).__enter__()


def test_the_token_leaves_the_environment_and_is_kept_only_as_a_digest(monkeypatch):
    monkeypatch.setenv("MMSI_TOKEN", "open-sesame")
    token = read_token()
    assert token.admits("Bearer open-sesame")
    assert "MMSI_TOKEN" not in os.environ
    assert "sesame" not in repr(token)


def test_a_token_file_may_come_from_any_editor(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfopen-sesame\r\n")
    assert read_token(str(tmp_path / "token")).admits("bearer open-sesame")


@pytest.mark.parametrize("content", [None, b"", b"two words", "sésame".encode("utf-16")])
def test_a_token_file_that_holds_no_token_never_means_no_token(tmp_path, content):
    if content is not None:
        (tmp_path / "token").write_bytes(content)
    with pytest.raises(Refusal, match="--token-file"):
        read_token(str(tmp_path / "token"))
