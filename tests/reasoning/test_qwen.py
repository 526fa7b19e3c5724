"""Qwen2.5-Omni in process, on a small checkpoint with random weights."""

import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest

from mmsi.errors import ModelError
from mmsi.media import SAMPLE_RATE, Frame
from mmsi.records import Cues, Participant
from tests.support.questions import (
    enrol,
    logits_of,
    picture,
    probabilities,
    prompt_of,
    question,
    tone,
    write_voice,
)

pytestmark = pytest.mark.slow

SAME, CHANGED = 1e-4, 1e-2  # Logits are of the order of 5.


def gap(first, second):
    return np.abs(first - second).max()


@pytest.fixture
def mixed(cast):
    """Clips with and without picture and sound, of two scenes and many lengths."""
    others = [cast[2], replace(cast[0], voices=()), replace(cast[1], images=())]
    return [
        question(cast, seed=0, frames=6, seconds=3),
        question(cast, seed=1, frames=3),
        question(others, seed=2, frames=1, seconds=5.3, task="pcr"),
        question(cast, seed=3, seconds=2),
        question(seed=70),
        question(cast, seed=4, frames=2, seconds=0.004),
    ]


@pytest.mark.parametrize("tuned", [False, True])
def test_batched_cached_and_plain_inference_give_the_same_logits(load, mixed, adapters, tuned):
    from operators.reasoning.plain import PlainEngine

    adapter = adapters["sti"] if tuned else None
    _, backend = load(adapter=adapter)
    plain = logits_of(backend, mixed, adapter, engine=PlainEngine(backend.chat))
    batched, cached = logits_of(backend, mixed, adapter), logits_of(backend, mixed[::-1], adapter)[::-1]
    _, uncached = load(adapter=adapter, cache_gb=0)
    alone = np.concatenate([logits_of(uncached, [asked], adapter) for asked in mixed])
    assert backend.details["engine"] == "batched"
    assert max(gap(plain, other) for other in (batched, cached, alone)) < SAME
    assert gap(plain[0], plain[1]) > CHANGED


def test_the_input_is_what_transformers_documents(load, cast):
    """The processor and the model are called here by hand, with their own padding and positions."""
    import torch

    _, backend = load()
    chat, asked = backend.chat, question(cast, frames=6, seconds=3)
    prompt = prompt_of(asked)
    kinds = {"Photo": "image", "Voice": "audio", "Footage": "video"}
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": kinds[type(part).__name__]}
        for part in prompt.parts
    ]
    messages = [{"role": "system", "content": prompt.system}, {"role": "user", "content": content}]
    size = {"shortest_edge": 56 * 56, "longest_edge": 112 * 112}
    inputs = chat.processor(
        text=chat.tokenizer.apply_chat_template(
            messages, chat_template=chat.processor.chat_template, tokenize=False, add_generation_prompt=True
        ),
        images=[chat.references.image(one.images[0]) for one in cast],
        videos=[np.stack([frame.image() for frame in asked.frames])],
        audio=[*(chat.references.voice(one.voices[0]) for one in cast), asked.sound.waveform()],
        load_audio_from_video=True,
        audio_from_video_indices=[None, None, None, 0],
        videos_kwargs={"fps": 2.0, "do_sample_frames": False, "size": size},
        audio_kwargs={"max_length": 30 * SAMPLE_RATE},
        return_tensors="pt",
    )
    with torch.inference_mode():
        expected = chat.model(**inputs, use_audio_in_video=True).logits[0, -1].numpy()
    assert gap(logits_of(backend, [asked])[0, 0], expected) < SAME


def test_changing_any_one_input_changes_the_logits(load, cast, tmp_path):
    _, backend = load()
    asked = question(cast, frames=4, seconds=2)
    changes = {
        "soundtrack": replace(asked, sound=tone(9, 2)),
        "first frame": replace(asked, frames=(Frame.from_image(picture(9), 0.1), *asked.frames[1:])),
        "transcript": replace(asked, cues=Cues(asked.cues.utterances[::-1][:1], asked.cues.people)),
    }
    for n, one in enumerate(cast):
        other = enrol(tmp_path, one.name, n + 30)  # A voice of the same length, so that only its content differs.
        for kind in ("voices", "images"):
            changed = [*cast[:n], replace(one, **{kind: getattr(other, kind)}), *cast[n + 1 :]]
            changes[f"{kind} {n}"] = replace(asked, participants=tuple(changed))
    before, *after = logits_of(backend, [asked, *changes.values()])
    assert [name for name, logits in zip(changes, after, strict=True) if gap(before, logits) < CHANGED] == []


def test_a_reference_that_is_overwritten_is_read_again(load, cast):
    _, backend = load()
    before = logits_of(backend, [question(cast)])
    write_voice(cast[0].voices[0], seed=9, seconds=1.5)
    assert gap(before, logits_of(backend, [question(cast)])) > CHANGED


@pytest.mark.parametrize(
    ("switch", "audio", "images"),
    [({}, [25, 27, 30], 3), ({"reference_audio": False}, [], 3), ({"reference_images": False}, [25, 27, 30], 0)],
)
def test_every_sound_lands_on_its_own_placeholder(load, cast, switch, audio, images):
    _, backend = load()
    inputs = backend.chat.inputs(prompt_of(question(cast, frames=4, seconds=2), **switch))
    config, ids = backend.chat.model.config, inputs["input_ids"][0].tolist()
    spans = zip(
        *(
            [n for n, token in enumerate(ids) if token == edge]
            for edge in (config.audio_start_token_id, config.audio_end_token_id)
        ),
        strict=True,
    )
    assert [ids[start:end].count(config.audio_token_id) for start, end in spans] == [*audio, 50]  # 25 a second.
    assert (inputs["feature_attention_mask"].sum(-1) // 4).tolist() == [*audio, 50]
    assert len(inputs.get("image_grid_thw", ())) == images
    assert inputs["use_audio_in_video"]


def test_speech_cannot_pose_as_a_special_token(load):
    _, backend = load()
    tokenizer = backend.chat.tokenizer
    special = set(tokenizer.added_tokens_decoder)
    texts = ["Hello.", " ".join(tokenizer.convert_ids_to_tokens(sorted(special)))]
    plain, attacked = (backend.chat.inputs(prompt_of(question(said=[("Ann", text)])))["input_ids"][0] for text in texts)
    assert [n for n in attacked.tolist() if n in special] == [n for n in plain.tolist() if n in special]


def test_a_scenes_references_and_opening_are_encoded_once_and_only_needed_logits_are_computed(load, cast):
    operator, backend = load(batch_size=2)
    model, seen = backend.chat.model, {"vision": [], "tokens": [], "logits": []}
    model.model.visual.register_forward_hook(lambda *_: seen["vision"].append(1))
    backend.chat.decoder.norm.register_forward_hook(lambda _, inputs, output: seen["tokens"].append(output.shape[1]))
    model.lm_head.register_forward_hook(lambda _, inputs, output: seen["logits"].append(output[..., 0].numel()))
    asked = [question(cast, seed=seed) for seed in range(5)]
    operator(asked)
    prompts = [backend.engine.prepare(prompt_of(one)) for one in asked]
    opening = sum(len(piece.span.ids) for piece in prompts[0].opening)
    assert len(seen["vision"]) == len(cast)
    assert sum(seen["tokens"]) <= opening + sum(prompt.length - opening + 8 for prompt in prompts) < 3 * opening
    assert sum(seen["logits"]) == len(asked)


def test_the_cache_forgets_what_was_used_longest_ago():
    from operators.reasoning.memory import BoundedCache

    cache = BoundedCache(10, len)
    for key in ("aaaa", "bbbb", "aaaa", "cccc", "larger than the whole"):
        assert cache.get_or_make(key, lambda key=key: key) == key
    assert ([cache.get(key) for key in ("aaaa", "bbbb", "cccc")], cache.size) == (["aaaa", None, "cccc"], 8)


def test_scores_are_the_models_probabilities_even_for_two_digits_and_nobody(load):
    import torch

    operator, backend = load(nobody=True)
    chat, asked = backend.chat, question(["Player1", "Player10", "Player2", "Player12"])
    prompt = chat.inputs(prompt_of(asked, nobody=True))["input_ids"][0].tolist()

    def log_probability(text):
        reply = chat.encode(f"<answer>{text}")
        with torch.inference_mode():
            logits = chat.model(input_ids=torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        return float(logits.log_softmax(-1)[range(len(reply)), reply].sum())

    closing = chat.decode(chat.encode("</answer>")[:1])
    expected = torch.tensor(
        [log_probability(one) for one in (f"Player1{closing}", "Player2", "Player10", "Player12", "nobody")]
    )
    assert np.log(probabilities(operator([asked])[0])) == pytest.approx(expected.log_softmax(0).numpy(), abs=1e-3)


def test_a_prompt_over_the_context_loses_frames_and_one_that_cannot_fit_fails_alone(load, cast):
    _, roomy = load()
    asked = question(cast, frames=8, seconds=2)
    limit = roomy.engine.prepare(prompt_of(asked).thinned(4)).length + 48
    operator, _ = load(context=limit)
    thinned, hopeless, short = operator([asked, question(cast, seed=400), question(cast)])
    assert (thinned.answer.frames_dropped, short.answer.frames_dropped) == (4, 0)
    assert probabilities(thinned) == pytest.approx(
        probabilities(operator([replace(asked, frames=asked.frames[1::2])])[0])
    )
    assert f"the context holds {limit}" in hopeless.failure.reason
    assert operator([question(cast, seed=400)])[0].failure == hopeless.failure


def test_an_unreadable_reference_costs_its_own_samples(load, cast, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    operator, _ = load()
    bad, good = operator([question([*cast, Participant("Dee", images=(str(tmp_path / "bad.png"),))]), question(cast)])
    assert "bad.png" in bad.failure.reason
    assert good.answer.answer in ("Ann", "Bob", "Cy")


def test_out_of_memory_halves_the_batch_and_goes_on(load, monkeypatch):
    import torch

    from operators.reasoning import stepper

    asked = [question(seed=seed) for seed in (*range(6), 400)]
    expected = load()[0](asked)
    new_cache = stepper.new_cache

    def scarce(decoder, slots, capacity):
        if slots > 2 or capacity > 1024:
            raise torch.OutOfMemoryError
        return new_cache(decoder, slots, capacity)

    monkeypatch.setattr(stepper, "new_cache", scarce)
    operator, backend = load(batch_size=5)
    *results, huge = operator(asked)
    assert backend.batch_size == 2
    assert "out of memory" in huge.failure.reason
    for result, wanted in zip(results, expected, strict=False):
        assert probabilities(result) == pytest.approx(probabilities(wanted), abs=SAME)


def test_batches_are_grouped_by_length_and_results_keep_their_order(load, monkeypatch):
    operator, backend = load(batch_size=2)
    batches, open_batch = [], backend.engine.open

    def noting(prompts, *rest):
        prompts = list(prompts)
        batches.append([prompt.length for prompt in prompts])
        return open_batch(prompts, *rest)

    monkeypatch.setattr(backend.engine, "open", noting)
    results = operator([question(seed=seed) for seed in (50, 1, 51, 2)])
    assert [result.sample_id for result in results] == ["s50", "s1", "s51", "s2"]
    assert max(batches[0]) + 40 < min(batches[1])


def test_the_next_batch_is_preprocessed_while_the_model_runs(load, monkeypatch):
    operator, backend = load(batch_size=1)
    prepare, running, prepared = backend.engine.prepare, threading.Event(), threading.Event()

    def held_back(prompt):
        if "and more" in prompt.body[0]:
            assert running.wait(60)
            prepared.set()
        return prepare(prompt)

    def during_the_model(*_):
        running.set()
        assert prepared.wait(60)

    monkeypatch.setattr(backend.engine, "prepare", held_back)
    backend.chat.decoder.register_forward_hook(during_the_model)
    assert [result.failure for result in operator([question(), question(seed=1)])] == [None, None]


def test_a_checkpoint_that_lacks_weights_is_refused(load, qwen, tmp_path):
    from safetensors.torch import load_file, save_file

    copy = shutil.copytree(qwen, tmp_path / "copy")
    weights = load_file(qwen / "model.safetensors")
    save_file({name: weights[name] for name in weights if "audio_tower" not in name}, copy / "model.safetensors")
    with pytest.raises(ModelError, match=r"reasoning\.model.*lacks .*audio_tower"):
        load(model=str(copy))
