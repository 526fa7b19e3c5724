import pytest

from mmsi.chunking.chunk import Chunk
from mmsi.records import Clip
from mmsi.settings import Settings
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.supervisor import Supervisor
from operators.runtime import Runtime

pytestmark = pytest.mark.slow


def chunk(*sample_ids):
    return Chunk("v.mp4", "game", (), tuple(Clip(each, "game", "sti", "v.mp4", 0, 1) for each in sample_ids))


def supervise(*chunks, operator="FaultyChunks", deadline=60):
    supervisor = Supervisor(OperatorSpec("decode", f"tests.support.faulty:{operator}", Settings(), Runtime(), deadline))
    try:
        return supervisor(Batch(chunks))
    finally:
        supervisor.close()


def survivors(batch):
    return [clip.sample_id for each in batch.work for clip in each.clips]


@pytest.mark.parametrize(
    ("bad", "reason"), [("raise", "cannot use raise"), ("crash", "crashed with SIGSEGV"), ("hang", "within 1 s")]
)
def test_a_bad_clip_costs_only_itself(bad, reason):
    batch = supervise(chunk("a"), chunk("b", bad, "c"), deadline=1 if bad == "hang" else 60)
    assert survivors(batch) == ["a", "b", "c"]
    [result] = batch.results
    assert (result.sample_id, result.failure.stage, result.failure.transient) == (bad, "decode", False)
    assert reason in result.failure.reason


def test_one_death_does_not_convict_a_sample(tmp_path):
    sample_id = f"crash-once:{tmp_path / 'crashed'}"
    batch = supervise(chunk(sample_id))
    assert (tmp_path / "crashed").exists()
    assert (survivors(batch), batch.results) == ([sample_id], ())


def test_a_storage_error_is_marked_for_another_try():
    [result] = supervise(chunk("offline")).results
    assert result.failure.transient


def test_a_model_that_cannot_load_ends_the_run_in_its_own_words():
    assert supervise(chunk("a"), operator="Unloadable").refusal == "cannot load the-model: get it from the-hub"
