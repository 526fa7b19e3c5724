"""One replica's work: batches of several requests, and the files that it holds meanwhile."""

import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from mmsi.chunking.chunk import Chunk
from mmsi.errors import ModelError
from mmsi.records import Clip, Participant
from mmsi.settings import Settings
from operators.execution.batch import Batch, OperatorSpec
from operators.runtime import Runtime
from operators.serving.payload import Payload, reference_name
from operators.serving.replica import StageReplica
from operators.serving.scratch import Scratch


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def payload(request):
    chunk = Chunk("a.wav", request, (Participant("Ann", ("b.wav",)),), (Clip(request, request, "sti", "a.wav"),))
    return Payload(Batch((chunk,)), {"b.wav": b"voice"})


def stage(operator, deadline=600):
    return OperatorSpec("speaker", f"tests.support.faulty:{operator}", Settings(), Runtime(), deadline)


@pytest.mark.slow
def test_each_request_in_a_batch_gets_its_own_outcome():
    with closing(StageReplica(stage("FaultyChunks"))) as replica:
        first, bad, last = (each.batch for each in replica([payload("first"), payload("raise"), payload("last")]))
        assert list(replica.scratch.folder.iterdir()) == []
    assert [[chunk.scene for chunk in batch.work] for batch in (first, bad, last)] == [["first"], [], ["last"]]
    assert [len(batch.results) for batch in (first, bad, last)] == [0, 1, 0]
    assert first.work[0].participants[0].voices == (str(replica.scratch.folder / "b.wav"),)
    assert not replica.scratch.folder.exists()


@pytest.mark.slow
def test_a_hang_ends_at_the_deadline_and_leaves_no_file():
    with closing(StageReplica(stage("FaultyChunks", deadline=0.2))) as replica:
        [hung] = replica([payload("hang")])
        assert hung.batch.results[0].failure.reason.startswith("hung")
        assert list(replica.scratch.folder.iterdir()) == []


@pytest.mark.slow
def test_a_replica_whose_model_cannot_load_does_not_start():
    with pytest.raises(ModelError, match="cannot load the-model"):
        StageReplica(stage("Unloadable"))


def test_references_are_known_by_content_and_not_by_what_clients_call_them():
    assert reference_name(b"mine", "Ann.wav") != reference_name(b"yours", "Ann.wav")
    assert reference_name(b"mine", "Ann.wav") == reference_name(b"mine", "Bo.WAV")
    assert reference_name(b"mine", "Ann.w/../v").endswith(".bin")


def test_what_a_killed_replica_held_is_deleted_by_the_next(tmp_path):
    killed = (
        "import os; from operators.serving.scratch import Scratch\n"
        "with Scratch().holding({'left.wav': b'x'}): os.kill(os.getpid(), 9)"
    )
    with closing(Scratch()) as living, living.holding({"in-use.wav": b"x"}):
        subprocess.run([sys.executable, "-c", killed], cwd=__file__.rpartition("/tests/")[0])
        assert sorted(file.name for file in tmp_path.glob("*/*")) == ["in-use.wav", "left.wav"]
        Scratch().close()
        assert [file.name for file in tmp_path.glob("*/*")] == ["in-use.wav"]
