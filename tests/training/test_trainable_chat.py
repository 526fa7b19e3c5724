"""The loss of each kind of chat model, against the model's own forward pass."""

from dataclasses import replace

import pytest

from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Request
from mmsi.records import Event
from mmsi.settings import loading
from mmsi.training.examples import ExampleWriter, TrainingSample
from tests.reasoning.test_other_models import smolvlm, text_model  # noqa: F401
from tests.support.questions import enrol, question
from tests.support.temporal_questions import temporal_question
from tests.support.training import COMPACT

pytestmark = pytest.mark.slow


def trainable_and_example(model, folder, **overrides):
    import torch

    from operators.runtime import Runtime
    from operators.training.trainable_chat import TrainableChatModel

    chosen = {"model": str(model), "templates": str(COMPACT), **overrides}
    settings = loading.load("portable", {f"reasoning.{key}": value for key, value in chosen.items()})
    trainable = TrainableChatModel(settings, Runtime())
    torch.manual_seed(0)
    for weight in trainable.model.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.05)
    asked = question([enrol(folder, "Ann", 0), enrol(folder, "Bob", 1)], frames=2, seconds=2)
    trainable.set_training(True)
    return trainable, ExampleWriter(settings, trainable.media)(TrainingSample(asked.clip, answer="Bob"), asked, 1)


def gradients_of(trainable, example):
    import torch

    weights = [weight for weight in trainable.model.parameters() if weight.requires_grad]
    loss, _ = trainable.loss([trainable.prepare(example)])
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights)])


@pytest.mark.parametrize(
    ("kind", "ending"),
    [("qwen", "<|im_end|>"), ("smolvlm", "<end_of_utterance>"), ("llama", "<|im_end|>"), ("gemma2", "<|im_end|>")],
)
def test_the_loss_is_the_models_own_on_the_reply_alone_and_peft_loads_the_result(kind, ending, request, tmp_path):
    import peft
    import torch

    from operators.reasoning.loading import load_chat_model

    fixtures = {"qwen": "small_qwen", "smolvlm": "smolvlm"}
    model = request.getfixturevalue(fixtures[kind]) if kind in fixtures else text_model(tmp_path / "model", kind)
    trainable, example = trainable_and_example(model, tmp_path)
    prepared, rows = trainable.prepare(example), []
    trainable.model.get_output_embeddings().register_forward_hook(lambda *call: rows.append(call[2].shape[-2]))
    loss, tokens = trainable.loss([prepared])
    trainable.save(adapter := tmp_path / "adapter")

    chat = load_chat_model(tmp_path / model, torch.float32)
    assert chat.tokenizer.decode(prepared.reply).strip() == example.reply + ending
    assert rows == [tokens] == [len(prepared.reply)]
    given, reply = chat.inputs(example.prompt), torch.tensor([prepared.reply])
    ids = torch.cat([given["input_ids"], reply], dim=1)
    given |= {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    @torch.no_grad()
    def own_loss(loaded):
        logits = loaded(**given).logits[0, -tokens - 1 : -1]
        return torch.nn.functional.cross_entropy(logits, reply[0], reduction="sum").item()

    untuned = own_loss(chat.model)
    assert own_loss(peft.PeftModel.from_pretrained(chat.model, adapter)) == pytest.approx(loss.item(), abs=1e-3)
    assert abs(untuned - loss.item()) > 0.01
    trained = {name for name, weight in trainable.model.named_parameters() if weight.requires_grad}
    assert len(trained) == 2 * 7 * 2  # Layers, their linear maps, and A and B.
    assert not any(tower in name for name in trained for tower in ("vis", "audio", "connector", "lm_head"))


def test_gradient_checkpointing_and_bf16_give_the_same_gradients(small_qwen, tmp_path):
    import torch

    trainable, example = trainable_and_example(small_qwen, tmp_path)
    exact, passes = gradients_of(trainable, example), []
    trainable.save_memory()
    layer = trainable.model.model.language_model.layers[0]
    layer.self_attn.register_forward_hook(lambda *_: passes.append(1))
    assert torch.allclose(gradients_of(trainable, example), exact, atol=1e-5)
    assert len(passes) == 2

    trainable, example = trainable_and_example(small_qwen, tmp_path, dtype="bfloat16")
    trainable.save_memory()
    rounded = gradients_of(trainable, example)
    assert (trainable.model.dtype, rounded.dtype) == (torch.bfloat16, torch.float32)
    assert torch.cosine_similarity(rounded, exact, dim=0) > 0.95


def test_a_reply_is_never_cut_nor_taken_for_a_special_token(small_qwen, tmp_path):
    trainable, example = trainable_and_example(small_qwen, tmp_path, context=600, max_new_tokens=8)
    with pytest.raises(SampleError, match="the context holds 600"):
        trainable.prepare(replace(example, reply="<think>" + "and so on " * 300))
    with pytest.raises(SampleError, match="special token"):
        trainable.prepare(replace(example, reply="<think><|IMAGE|>"))


def test_a_temporal_answer_is_never_taught_without_a_frame(small_qwen, tmp_path):
    asked, roomy = temporal_question(), trainable_and_example(small_qwen, tmp_path)[0]
    write = ExampleWriter(loading.load("portable"), roomy.media)
    example = write(TrainingSample(asked.clip, events=(Event(1, 2),)), asked, None)
    blind = roomy.backend().engine.prepare(example.prompt.thinned(0))
    assert roomy.prepare(example).prompt.length > blind.length
    room = roomy.backend()._room(Request(example.prompt, seeds=(None,)))
    cramped, _ = trainable_and_example(small_qwen, tmp_path, context=blind.length + room)
    with pytest.raises(SampleError, match="none of its frames"):
        cramped.prepare(example)


@pytest.mark.parametrize(
    ("setting", "has_bf16", "wanted"),
    [("auto", True, "bfloat16"), ("auto", False, "float32"), ("float16", False, "float16")],
)
def test_a_gpu_trains_in_fp16_only_if_asked(setting, has_bf16, wanted, monkeypatch):
    import torch

    from operators.training.precision import number_type

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    assert number_type(setting) == getattr(torch, wanted)
