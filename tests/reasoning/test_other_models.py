"""Other Transformers models: SmolVLM2 and SmolLM2 shrunk to random weights, and architectures that run plainly."""

from dataclasses import replace

import numpy as np
import pytest

from mmsi import checkpoints
from mmsi.media import Frame
from tests.support.questions import logits_of, picture, probabilities, question

pytestmark = pytest.mark.slow

SMOLVLM, SMOLLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**SMALL, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": 49_280, "initializer_range": 0.2}


def saved(folder, architecture, config, processor):
    import torch

    torch.manual_seed(0)
    architecture.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def text_model(folder, model_type, template=None, **config):
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(checkpoints.fetch(SMOLLM, "model"))
    tokenizer.chat_template = template or tokenizer.chat_template
    return saved(folder, AutoModelForCausalLM, AutoConfig.for_model(model_type, **TEXT, **config), tokenizer)


@pytest.fixture(scope="module")
def smolvlm(tmp_path_factory):
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    published = checkpoints.fetch(SMOLVLM, "model")
    config = AutoConfig.from_pretrained(published)
    config.text_config.update(TEXT)
    config.vision_config.update(SMALL | {"num_hidden_layers": 1})
    folder = tmp_path_factory.mktemp("smolvlm")
    return saved(folder, AutoModelForImageTextToText, config, AutoProcessor.from_pretrained(published))


def test_smolvlm_batched_equals_plain_and_says_that_it_cannot_hear(load, smolvlm, cast):
    from operators.reasoning.plain import PlainEngine

    operator, backend = load(model=smolvlm)
    first = question(cast, frames=2, seconds=2)
    asked = [first, replace(first, frames=(Frame.from_image(picture(9), 0.96), first.frames[1])), question(seed=9)]
    batched, plain = logits_of(backend, asked), logits_of(backend, asked, engine=PlainEngine(backend.chat))
    assert np.abs(batched - plain).max() < 1e-4 < np.abs(plain[0] - plain[1]).max()
    assert operator.details["engine"] == "batched"
    assert operator.details["inputs_not_taken"] == ["reference voices", "clip sound"]
    assert backend.chat.reply_lead == " "


def test_quick_arithmetic_stays_close_is_reported_and_leaves_a_tuned_tower_alone(load, smolvlm, cast, tmp_path):
    from peft import LoraConfig, get_peft_model

    from operators import hardware

    if not (arithmetic := hardware.quick_arithmetic("auto")):
        pytest.skip("only an x86 CPU without a GPU uses quick arithmetic")
    (_, exact), (_, quick) = load(model=smolvlm), load(model=smolvlm, dtype="auto")
    asked = [question(cast, frames=1)]
    assert 0 < np.abs(logits_of(quick, asked) - logits_of(exact, asked)).max() < 0.1
    assert (quick.details["quick_arithmetic"], exact.details["quick_arithmetic"]) == (arithmetic, None)

    config = LoraConfig(target_modules=r".*vision_model.*\.q_proj", init_lora_weights=False)
    get_peft_model(exact.chat.model, config).save_pretrained(tmp_path / "tower")
    assert load(model=smolvlm, dtype="auto", adapter=str(tmp_path / "tower"))[1].details["quick_arithmetic"] is None


def test_a_picture_passes_the_vision_tower_once_even_when_players_change_places(load, smolvlm, cast):
    operator, backend = load(model=smolvlm)
    seen, tower = [], backend.chat.model.model.vision_model
    tower.register_forward_hook(lambda _, inputs, output: seen.append(len(output.last_hidden_state)))
    first = question(cast, frames=2)
    operator([first, replace(question(cast[::-1], seed=1), frames=first.frames[1:])])
    operator([first])
    assert sum(seen) == len(cast) + 2


@pytest.mark.parametrize(
    ("model_type", "config", "engine"),
    [
        ("llama", {}, "batched"),
        ("qwen2", {}, "batched"),
        ("qwen3", {}, "batched"),
        ("mistral", {"sliding_window": None}, "batched"),
        ("mistral", {"sliding_window": 64}, "plain"),
        ("gemma2", {}, "plain"),
    ],
)
def test_a_text_model_gives_its_own_results_by_either_engine(load, cast, tmp_path, model_type, config, engine):
    from operators.reasoning.plain import PlainEngine

    operator, backend = load(model=text_model(tmp_path / "model", model_type, **config), depth="free", max_new_tokens=4)
    asked = [question(cast, frames=2, seconds=1), question(seed=5)]
    results = operator(asked)
    assert (operator.details["engine"], len(operator.details["inputs_not_taken"])) == (engine, 4)
    backend.engine = PlainEngine(backend.chat)
    for result, plain in zip(results, operator(asked), strict=True):
        assert result.answer.raw == plain.answer.raw != ""
        assert probabilities(result) == pytest.approx(probabilities(plain), abs=1e-4)


def test_a_template_without_a_system_role_still_gets_the_instructions(load, tmp_path):
    template = (
        "{% for m in messages %}{{ raise_exception('no system') if m.role == 'system' else m.content }}\n{% endfor %}"
    )
    _, backend = load(model=text_model(tmp_path, "llama", template))
    assert backend.chat.chat_text("Rules.", "Who?") == "Rules.\n\nWho?\n"


def test_another_vision_model_sees_the_pictures_through_its_own_processor(load, cast, tmp_path):
    import transformers

    tokens = {"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        checkpoints.fetch(SMOLLM, "model"), extra_special_tokens=tokens
    )
    template = (
        "{% for m in messages %}{% for part in m.content %}"
        "{{ part.text if part.type == 'text' else '<|im_start|><|image_pad|>' }}{% endfor %}\n{% endfor %}"
    )
    processor = transformers.Qwen2VLProcessor(
        transformers.Qwen2VLImageProcessor(), tokenizer, transformers.Qwen2VLVideoProcessor(), chat_template=template
    )
    config = transformers.Qwen2VLConfig(
        text_config=TEXT | {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}},
        vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2},
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
        vision_start_token_id=1,
    )
    model = saved(tmp_path / "model", transformers.AutoModelForImageTextToText, config, processor)
    operator, _ = load(model=model, depth="free", max_new_tokens=3)
    asked = question(cast, frames=1)
    first, other = operator([asked, replace(asked, frames=(Frame.from_image(picture(9), 3.96),))])
    assert operator.details["engine"] == "plain"
    assert first.answer.confidence != pytest.approx(other.answer.confidence, abs=1e-5)
