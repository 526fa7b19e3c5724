import shutil
from dataclasses import replace

import pytest

from mmsi.errors import ModelError, SampleError
from mmsi.reasoning.conversation import Request
from tests.support.tiny_timechat import prompt, question

pytestmark = pytest.mark.slow


def replies(backend, *requests):
    return [draft.text for response in backend(requests) for draft in response.drafts]


@pytest.fixture(scope="module")
def requests():
    sizes = ((2, "a"), (40, "somebody opens a door"), (5, "b"), (2, "a dog"))
    return [Request(prompt(question(frames, seed=frames, query=query)), seeds=(None,)) for frames, query in sizes]


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_reply_does_not_depend_on_its_batch(load, requests, temperature):
    backend = load(timechat__temperature=temperature, reasoning__cache_gb=0)
    together = replies(backend, *requests)
    assert together == [replies(backend, request)[0] for request in requests]
    assert len(set(together)) > 1


def test_a_greedy_reply_is_the_likeliest_token_at_every_step(load, requests):
    backend = load(timechat__temperature=0)
    model, inputs = backend.variants[None].model, backend.variants[None].inputs
    asked, written = inputs(requests[0].prompt), []
    (video,) = model.video_tokens([asked.video])
    for _ in range(6):
        written.append(
            int(model.language(inputs_embeds=model.embed(asked, video, written)[None]).logits[0, -1].argmax())
        )
    assert replies(backend, requests[0]) == [inputs.tokenizer.decode(written, skip_special_tokens=True).strip()]


def test_each_seed_gives_a_reply_of_its_own(load, requests):
    first, second, again = replies(load(), replace(requests[0], seeds=(1, 2, 1)))
    assert first == again != second


def test_sampling_keeps_to_the_nucleus_in_proportion():
    import torch

    from mmsi.settings.temporal import TimeChatSettings
    from operators.timechat.decoding import SeededSampler

    logits = torch.tensor([0.05, 0.6, 0.05, 0.3]).log().expand(1001, -1)
    chosen = SeededSampler([*range(1000), None], TimeChatSettings())(torch.empty(1001, 0), logits)
    counts = chosen[:-1].argmax(-1).bincount(minlength=4).tolist()
    assert counts[0] == counts[2] == 0 and 620 < counts[1] < 715
    assert chosen[-1].equal(logits[-1])


def test_a_video_is_encoded_once_for_all_its_questions(load, requests):
    backend, seen = load(), []
    backend.variants[None].model.vision.register_forward_hook(lambda _, __, out: seen.append(len(out.pooler_output)))
    assert replies(backend, requests[0], requests[3])[1:] == replies(backend, requests[3])
    assert seen == [2]


def test_a_sample_without_frames_fails_alone(load, requests):
    failed, answered = load()([Request(prompt(question(0))), requests[0]])
    assert isinstance(failed, SampleError) and "has none" in str(failed)
    assert len(answered.drafts) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "vision.safetensors").unlink(), "it has no vision.safetensors"),
        (lambda folder: (folder / "bert_tokenizer/tokenizer.json").unlink(), "bert_tokenizer holds no tokenizer"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "timechat", "strid": 1}'), "strid"),
    ],
)
def test_a_damaged_folder_is_refused(load, small, tmp_path, damage, cause):
    damage(shutil.copytree(small, tmp_path / "model"))
    with pytest.raises(ModelError, match=cause):
        load(tmp_path / "model")


def test_another_architectures_adapter_is_refused(load, tmp_path):
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        (tmp_path / name).touch()
    with pytest.raises(ModelError, match=r"reasoning\.adapter.*no timechat\.json"):
        load(reasoning__adapter=str(tmp_path))
