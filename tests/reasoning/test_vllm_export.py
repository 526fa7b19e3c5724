"""Adapters under the names that vLLM loads."""

import json
import re
import shutil

import pytest

from jobs.export_run import main
from mmsi.errors import Refusal
from tests.support.runs import ROOT

pytestmark = pytest.mark.slow
TRAINED = ROOT / "tests" / "releases" / "format-1-adapter" / "finished"
# How vLLM 0.35 renames the thinker's weights, and the names of the layers to which it then looks to apply them.
RENAMED = {"thinker.lm_head.": "language_model.lm_head.", "thinker.model.": "language_model.model.", "thinker.": ""}
ITS_LAYER = re.compile(r"language_model\.model\.layers\.\d+\.(self_attn\.[qkvo]|mlp\.(gate|up|down))_proj")


def applied_by_vllm(key):
    name = key.removeprefix("base_model.model.")
    for old, new in RENAMED.items():
        name = new + name.removeprefix(old) if name.startswith(old) else name
    return bool(ITS_LAYER.fullmatch(name.rsplit(".", 2)[0]))


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / "adapter_model.safetensors")


def test_vllm_would_apply_every_exported_weight_and_none_as_trained(tmp_path):
    assert main([str(TRAINED), "--format", "vllm", "--output", str(tmp_path)]) == 0
    for task in ("sti", "pcr"):
        trained, exported = weights(TRAINED / task), weights(tmp_path / task)
        assert not any(map(applied_by_vllm, trained))
        assert all(map(applied_by_vllm, exported))
        by_layer = [
            {key.partition(".layers.")[2]: each.tolist() for key, each in one.items()} for one in (trained, exported)
        ]
        assert by_layer[0] == by_layer[1]
        was, now = (json.loads((folder / task / "adapter_config.json").read_text()) for folder in (TRAINED, tmp_path))
        assert (now["r"], now["lora_alpha"], "q_proj" in now["target_modules"]) == (was["r"], was["lora_alpha"], True)


@pytest.mark.parametrize("fault", ["use_dora", "visual"])
def test_an_adapter_that_vllm_would_apply_in_part_is_refused(tmp_path, fault):
    from safetensors.torch import save_file

    folder = shutil.copytree(TRAINED / "sti", tmp_path / "sti")
    if fault == "visual":
        found = weights(folder)
        found["base_model.model.visual.blocks.0.attn.q.lora_A.weight"] = next(iter(found.values())).clone()
        save_file(found, folder / "adapter_model.safetensors")
    else:
        (config := folder / "adapter_config.json").write_text(
            json.dumps(json.loads(config.read_text()) | {fault: True})
        )
    with pytest.raises(Refusal, match=fault):
        main([str(folder), "--format", "vllm"])
    assert not (folder / "exports").exists()
