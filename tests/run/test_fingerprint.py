import pytest

from jobs.runner import models
from mmsi import checkpoints
from mmsi.errors import ModelError, Refusal
from mmsi.run.fingerprint import differences, fingerprints
from mmsi.settings import loading


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "qwen2_5_omni"}')
    return tmp_path / "model"


def pinned(model, **overrides):
    named = {f"reasoning.{key}": str(value) for key, value in ({"model": model} | overrides).items()}
    return models.pin(["reasoning"], loading.load("portable", named), ["sti"])


def prints(model, **overrides):
    found = pinned(model, **overrides)
    return fingerprints(["reasoning"], found.settings, found.revisions)


def test_a_new_adapter_at_the_same_place_differs_and_a_moved_one_does_not(model, tmp_path):
    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter" / "adapter_model.safetensors").write_bytes(b"old")
    before = prints(model, adapter=tmp_path / "adapter")
    moved = (tmp_path / "adapter").rename(tmp_path / "moved")
    assert differences(before, prints(model, adapter=moved)) == []
    (moved / "adapter_model.safetensors").write_bytes(b"new")
    assert [line.split()[0] for line in differences(before, prints(model, adapter=moved))] == ["reasoning.adapter"]


def test_an_adapter_added_for_one_task_differs(model):
    [line] = differences(prints(model), prints(model, **{"adapters.sti": model}))
    assert line.startswith("reasoning.adapters.sti was null")


def test_pool_sizes_are_no_part_of_it(model):
    assert differences(prints(model), prints(model, actors=9, batch_size=3, gpus=1, threads=7)) == []


def test_a_setting_that_a_later_release_added_blocks_no_resume(model):
    stored = prints(model)
    del stored["reasoning"]["reasoning.nobody"]
    assert differences(stored, prints(model)) == []


def test_untuned_qwen_is_warned_of(model):
    assert "near chance" in pinned(model).warnings[0]
    assert pinned(model, adapter=model, prior_weight=0).warnings == []


def test_random_weights_need_their_setting(model):
    (model / checkpoints.RANDOM_WEIGHTS_MARKER).touch()
    with pytest.raises(Refusal, match="allow_random_weights=true"):
        pinned(model)


def test_an_adapter_in_a_store_that_cannot_be_reached_is_refused(model):
    with pytest.raises(Refusal, match=r"cannot read nosuch://bucket/x .*Protocol not known"):
        pinned(model, adapter="nosuch://bucket/x")


def test_a_missing_model_names_the_setting_and_the_remedy(tmp_path):
    with pytest.raises(ModelError, match=r"cannot load .*absent \(asr.model\).*--set asr.model="):
        checkpoints.revision(str(tmp_path / "absent"), "asr.model")
