import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmsi import checkpoints, storage
from mmsi.errors import Stopped
from mmsi.run.lease import Lease


@pytest.mark.parametrize(
    ("folder", "path", "joined"),
    [
        ("/data/a", "../b/c.mp4", "/data/b/c.mp4"),
        ("s3://bucket/a", "../b/c.mp4", "s3://bucket/b/c.mp4"),
        ("s3://bucket/a", "/local/c.mp4", "/local/c.mp4"),
        ("/data/a", "gs://other/c.mp4", "gs://other/c.mp4"),
        ("/data/a", "file:///b/c.mp4", "/b/c.mp4"),
        ("/data/a", "take::2.mp4", "/data/a/take::2.mp4"),
        ("memory:///a", "b", "memory:///a/b"),
    ],
)
def test_join(folder, path, joined):
    assert storage.join(folder, path) == joined


def test_secrets_in_uris_are_dropped():
    text = "cannot read s3://key:hunter2@bucket/a.mp4 or https://host/b.mp4?X-Amz-Signature=hunter2 today"
    assert storage.redact(text) == "cannot read s3://bucket/a.mp4 or https://host/b.mp4 today"


def test_names_with_glob_characters_are_taken_literally(tmp_path):
    folder = str(tmp_path / "run [1]*")
    storage.write(storage.join(folder, "a?.txt"), b"x")
    assert storage.files_under(folder) == ["a?.txt"]


def test_a_failed_write_leaves_the_old_content_and_no_draft(tmp_path):
    storage.write(str(tmp_path / "file"), b"old")
    with pytest.raises(TypeError):
        storage.write(str(tmp_path / "file"), "not bytes")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_job_whose_lease_was_taken_writes_no_more(tmp_path):
    with Lease(str(tmp_path)).held() as first:
        first.check()
        storage.write(first.location, b'{"token": "another"}')
        with pytest.raises(Stopped, match="taken over"):
            first.check()
    assert storage.exists(first.location)


def test_a_silent_lease_from_another_machine_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr("mmsi.run.lease.RENEW_SECONDS", 0.02)
    lease, told = Lease(str(tmp_path)), []
    storage.write(lease.location, b'{"token": "old", "host": "gone", "pid": 1}')
    with lease.held(told.append):
        lease.check()
    assert "process 1 on gone" in told[0]


def test_a_write_and_an_open_file_wait_for_a_store_that_restarts(s3_server, bucket, monkeypatch):
    storage.write(f"{bucket}/table", table := bytes(range(256)) * 20)
    monkeypatch.setattr(storage, "RANGE_BYTES", 1000)
    with storage.open_file(f"{bucket}/table") as file, ThreadPoolExecutor() as pool:
        head = file.read(10)
        s3_server.kill()
        rest, write = pool.submit(file.read), pool.submit(storage.write, f"{bucket}/file", b"content")
        time.sleep(1)
        s3_server.start(s3_server.folder)
        assert head + rest.result() == table
        write.result()
    assert storage.read(f"{bucket}/file") == b"content"


def test_a_failed_replacement_leaves_the_old_file_and_no_draft(tmp_path):
    storage.write(location := str(tmp_path / "file"), b"old")
    with pytest.raises(ZeroDivisionError), storage.replacing(location) as draft:
        draft.write_bytes(b"new")
        raise ZeroDivisionError
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_model_on_s3_is_fetched_again_when_it_changes(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("MMSI_CACHE", str(tmp_path))
    for content in (b"first", b"again"):
        storage.write(f"{bucket}/adapter/nested/weights", content)
        assert (checkpoints.fetch(f"{bucket}/adapter", "x") / "nested" / "weights").read_bytes() == content
        assert checkpoints.fetch(f"{bucket}/adapter/nested/weights", "x").read_bytes() == content
