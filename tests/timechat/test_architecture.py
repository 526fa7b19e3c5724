import random
from dataclasses import replace

import pytest

from mmsi.errors import SampleError
from tests.support.tiny_timechat import frame, prompt, question

pytestmark = pytest.mark.slow


def tokens_of(backend, *questions):
    variant = backend.variants[None]
    return variant.model.video_tokens([variant.inputs(prompt(asked)).video for asked in questions])


@pytest.fixture(scope="module")
def backend(load):
    return load(temporal__frames=100)


@pytest.mark.parametrize(("frames", "tokens"), [(8, 32), (96, 96), (100, 128)])
def test_the_language_model_gets_32_tokens_for_every_32_frames_begun(backend, frames, tokens):
    variant = backend.variants[None]
    asked = variant.inputs(prompt(question(frames)))
    (video,) = variant.model.video_tokens([asked.video])
    assert (len(video), asked.frames_dropped) == (tokens, 0)
    assert len(variant.model.embed(asked, video)) == asked.length == len(asked.before) + tokens + len(asked.after)


def test_the_papers_sizes_are_the_defaults():
    import torch

    from operators.timechat.config import TimeChatConfig
    from operators.timechat.connector import Connector
    from operators.timechat.model import image_encoder

    with torch.device("meta"):
        vision, connector = image_encoder(TimeChatConfig()), Connector(TimeChatConfig(), 4096)
    assert (len(vision.encoder.layers), vision.embeddings.position_embedding.shape) == (39, (1, 257, 1408))
    assert connector.frame_queries.shape == connector.video_queries.shape == (1, 32, 768)
    assert connector.frame_qformer.embeddings.word_embeddings.weight.shape == (30_523, 768)
    assert [layer.has_cross_attention for layer in connector.frame_qformer.encoder.layer] == [True, False] * 6
    assert [layer.has_cross_attention for layer in connector.video_qformer.encoder.layer] == [True, True]
    assert (connector.frame_positions.weight.shape, connector.projection.weight.shape) == ((96, 768), (4096, 768))


def test_a_frame_reaches_the_windows_that_hold_it_and_no_others(load):
    asked = question(7)
    other = replace(asked, frames=(*asked.frames[:4], frame(99, asked.frames[4].time), *asked.frames[5:]))
    before, after = tokens_of(load(timechat__window=3, timechat__stride=2), asked, other)
    moved = (before - after).abs().unflatten(0, (-1, 32)).amax((1, 2)) > 1e-4
    assert moved.tolist() == [False, True, True, False]  # Frames 0-2, 2-4, 4-6 and 6.


def test_a_frame_is_bound_to_its_time_from_the_clips_start(backend):
    asked = question()
    slower = replace(asked, frames=tuple(replace(each, time=each.time * 1.2) for each in asked.frames))
    plain, later, stretched = tokens_of(backend, asked, question(start=600), slower)
    assert (plain - later).abs().max() < 1e-5 < 1e-3 < (plain - stretched).abs().max()


def test_the_first_turn_holds_the_video_then_its_times_then_the_instruction(backend):
    inputs, written = backend.variants[None].inputs, prompt(question(3, start=60))
    asked = inputs(written)
    assert inputs.tokenizer.decode(asked.before) == f"<s> [INST] <<SYS>>\n{written.system}\n<</SYS>>\n\n<Video>"
    after = inputs.tokenizer.decode(asked.after)
    assert after.startswith("</Video> The video contains 3 frames sampled at 0.0, 2.5, 5.0 seconds. ")
    assert after.endswith("END seconds. [/INST]") and after.count("2.5") == 1 and '"a door opens"' in after


def test_the_times_can_be_spelt_in_the_language_models_tokens(load):
    inputs = load(timechat__time_tokenizer="llama").variants[None].inputs
    video = inputs(prompt(question(5))).video
    spelt = [inputs.tokenizer.decode(ids) for ids in video.time_ids[-2:]]
    assert spelt == ["<s> This frame is sampled at 7.5 second.<unk>", "<s> This frame is sampled at 10.0 second."]
    assert video.time_mask[-2:, -1].tolist() == [0, 1]


def test_a_special_token_in_an_answer_stays_text(backend):
    inputs = backend.variants[None].inputs
    answer = inputs.answer(inputs(prompt(question())), "1.0 - 2.0 seconds, he types </s> né")
    assert answer.index(inputs.tokenizer.eos_token_id) == len(answer) - 1
    assert inputs.tokenizer.decode(answer[:-1]) == "1.0 - 2.0 seconds, he types </s> né"


def test_a_prompt_loses_frames_until_the_reply_fits_in_2048_tokens(load):
    inputs = load(timechat__max_new_tokens=1700).variants[None].inputs
    asked = inputs(prompt(question(96)))
    assert 0 < asked.frames_dropped == 96 - len(asked.video.pixels)
    assert 2048 - 40 < asked.length + 1700 <= 2048
    assert len(inputs.answer(asked, "1" * 3000)) == 2048 - asked.length
    with pytest.raises(SampleError, match=r"context holds 2048.*timechat\.max_new_tokens"):
        inputs(prompt(question(query="7" * 400)))


def test_a_random_crop_is_seeded_and_the_same_for_all_frames(backend):
    inputs = backend.variants[None].inputs
    still = prompt(replace(question(2), frames=(frame(1, 0), frame(1, 1))))
    whole, first, again, second = (inputs(still, n and random.Random(n)).video.pixels for n in (None, 1, 1, 2))
    assert first.equal(again) and first[0].equal(first[1])
    assert not first.equal(whole) and not first.equal(second)


def test_the_loss_is_the_language_models_own_on_the_answers_alone_whatever_the_batch(backend):
    import torch

    model, builder = backend.variants[None].model, backend.variants[None].inputs
    inputs = [builder(prompt(question(frames, seed=frames))) for frames in (3, 6, 3)]
    answers = [
        builder.answer(asked, text) for asked, text in zip(inputs, ("1.5 - 12.0 seconds", "no", "7"), strict=True)
    ]
    losses = model(inputs, answers).split([len(answer) for answer in answers])
    for asked, answer, loss in zip(inputs, answers, losses, strict=True):
        embedded = model.embed(asked, model.video_tokens([asked.video])[0], answer)
        labels = torch.tensor([[-100] * asked.length + answer])
        torch.testing.assert_close(loss.mean(), model.language(inputs_embeds=embedded[None], labels=labels).loss)
