import json
import os
import tempfile
from pathlib import Path

import pytest

from jobs.assemble_timechat import main
from mmsi import checkpoints, storage
from mmsi.errors import Refusal
from tests.support.tiny_timechat import SIZES, prompt, published, question, settings

pytestmark = pytest.mark.slow

LORA = "llama_model.base_model.model.model.layers.1.self_attn"


@pytest.fixture(scope="module")
def files():
    return published()


@pytest.fixture(scope="module")
def assemble(small, files, tmp_path_factory):
    """Runs the command on the small files. One of `others` takes the place of that of its name."""
    import torch

    def run(source="checkpoint", **others):
        folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
        (folder / "sizes.json").write_text(json.dumps(SIZES))
        options = {"config": folder / "sizes.json", "output": folder / "model"}
        options |= {"llama": small / "language_model", "bert": small / "bert_tokenizer"}
        for name in (source, "eva", "instructblip"):
            weights, options[name] = others.get(name, files[name]), folder / f"{name}.pth"
            torch.save(weights if name == "eva" else {"model": weights, "epoch": 2, "scaler": None}, options[name])
        try:
            assert main([f"--{name}={value}" for name, value in options.items()]) == 0
        except Refusal:
            assert [path for path in folder.iterdir() if path.is_dir()] == []
            raise
        return folder / "model"

    return run


@pytest.fixture(scope="module")
def released(assemble):
    return assemble()


def outputs(backend, adapter=None):
    variant = backend.variants[adapter]
    variant.activate()
    asked = variant.inputs(prompt(question(5)))
    (video,) = variant.model.video_tokens([asked.video])
    return asked, video, variant.model.language(inputs_embeds=variant.model.embed(asked, video)[None]).logits[0, -1]


@pytest.fixture(scope="module")
def backend(released, load):
    return load(released, temporal__frames=5)


def test_the_released_layout_computes_what_the_paper_describes(released, backend, files, small):
    import torch
    from transformers import LlamaForCausalLM

    from tests.support import plain_timechat

    asked, video, logits = outputs(backend)
    assert not asked.video.time_mask.all()
    weights = files["eva"] | files["instructblip"] | files["checkpoint"]
    torch.testing.assert_close(video, plain_timechat.video_tokens(weights, asked.video, 3, 2), atol=1e-4, rtol=1e-4)
    merged = LlamaForCausalLM.from_pretrained(small / "language_model").requires_grad_(False)
    for name, layer in merged.named_modules():
        if name.endswith(("q_proj", "k_proj", "v_proj", "o_proj")):
            down, up = (weights[f"llama_model.base_model.model.{name}.lora_{side}.default.weight"] for side in "AB")
            layer.weight += 6 / 2 * up @ down
    expected = merged(inputs_embeds=backend.variants[None].model.embed(asked, video)[None]).logits[0, -1]
    torch.testing.assert_close(logits, expected, atol=1e-2, rtol=1e-3)
    assert not checkpoints.has_random_weights(str(released))


@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("eva", "blocks.1.attn.v_bias"),
        ("instructblip", "ln_vision.weight"),
        ("checkpoint", "query_tokens"),
        ("checkpoint", "Qformer.bert.encoder.layer.2.output.dense.weight"),  # Only the text's kept outputs pass it.
        ("checkpoint", "video_frame_position_embedding.weight"),
        ("checkpoint", "video_query_tokens"),
        ("checkpoint", "video_Qformer.bert.encoder.layer.1.crossattention.self.value.weight"),
        ("checkpoint", "llama_proj.bias"),
        ("checkpoint", f"{LORA}.k_proj.lora_B.default.weight"),
    ],
)
def test_each_part_changes_the_output(assemble, backend, files, load, file, key):
    changed = assemble(**{file: files[file] | {key: -files[file][key]}})
    before, after = (outputs(each)[2] for each in (backend, load(changed, temporal__frames=5)))
    assert (before - after).abs().max() > 1e-3


def test_training_starts_from_the_released_weights_and_its_adapter_replaces_them(released, backend, load, tmp_path):
    import torch

    from operators.runtime import Runtime
    from operators.timechat.training import TrainableTimeChat

    TrainableTimeChat(settings(released, temporal__frames=5, training__rank=2, training__alpha=6), Runtime()).save(
        tmp_path
    )
    adapted = load(released, temporal__frames=5, reasoning__adapter=str(tmp_path))
    torch.testing.assert_close(outputs(adapted, str(tmp_path))[2], outputs(backend)[2])


def test_an_untuned_model_starts_from_instructblip_and_video_llama(assemble, files, load):
    import torch

    from tests.support import plain_timechat

    asked, video, _ = outputs(load(assemble("video-llama"), temporal__frames=5))
    weights = files["eva"] | files["instructblip"] | files["video-llama"]
    weights["video_frame_position_embedding.weight"] = weights["video_frame_position_embedding.weight"][[0, 0, 0, 1, 1]]
    torch.testing.assert_close(video, plain_timechat.video_tokens(weights, asked.video, 3, 2), atol=1e-4, rtol=1e-4)


def test_more_frames_than_positions_chunk_them_by_nearest_neighbour(released, files, load):
    table = load(released, temporal__frames=9).variants[None].model.connector.frame_positions.weight
    assert table.equal(files["checkpoint"]["video_frame_position_embedding.weight"][[0, 0, 1, 2, 2, 3, 4, 4, 5]])


@pytest.mark.parametrize(
    ("file", "dropped", "added", "named"),
    [
        ("checkpoint", None, "audio_Qformer.weight", "no place for audio_Qformer.weight"),
        ("checkpoint", "query_tokens", None, "lacks query_tokens"),  # Although InstructBLIP's are at hand.
        ("checkpoint", f"{LORA}.o_proj.lora_A.default.weight", None, f"lacks {LORA}.o_proj.lora_A.default.weight"),
        ("checkpoint", None, "llama_proj.bias", r"llama_proj.bias is \[5\] and not \[48\]"),
        ("eva", "blocks.0.attn.q_bias", "blocks.0.gamma_1", "for blocks.0.gamma_1; it lacks blocks.0.attn.q_bias"),
        ("instructblip", "ln_vision.bias", None, "lacks ln_vision.bias"),
    ],
)
def test_a_key_that_is_strange_missing_or_misshapen_is_refused_by_name(assemble, files, file, dropped, added, named):
    import torch

    weights = {key: weight for key, weight in files[file].items() if key != dropped}
    with pytest.raises(Refusal, match=rf"{file}\.pth \(--{file}\): .*{named}"):
        assemble(**{file: weights | ({added: torch.ones(5)} if added else {})})


def test_a_checkpoint_cannot_run_code(assemble, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(Refusal, match="tensors and plain values alone"):
        assemble(checkpoint={"query_tokens": MakesFolder()})
    assert not (tmp_path / "made").exists()


def test_a_model_goes_to_an_object_store_and_never_over_another(small, tmp_path):
    output = f"memory://{tmp_path.name}/model"
    assert main(["--random", "--output", output]) == 0
    assert storage.files_under(output) == storage.files_under(str(small))
    assert checkpoints.has_random_weights(output)
    with pytest.raises(Refusal, match="is not empty"):
        main(["--random", "--output", output])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--checkpoint", "timechat_7b.pth"], "needs --eva, --instructblip and --llama"),
        (["--random", "--eva", "eva_vit_g.pth"], "Leave out --eva"),
        (["--random", "--config", "sizes.json"], "sizes.json: qformer: .*32 cannot be shared among 5 heads"),
        (["--checkpoint=a", "--eva=b", "--instructblip=c", "--llama=d", "--bert=e"], r"e \(--bert\): there is no such"),
    ],
)
def test_the_command_says_what_is_wrong_with_its_options(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    Path("sizes.json").write_text('{"qformer": {"heads": 5}}')
    with pytest.raises(Refusal, match=cause):
        main([*options, "--output", "model"])
