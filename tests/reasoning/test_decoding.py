"""Writing replies in a batch, and the GPU's path as far as a CPU can run it."""

import numpy as np
import pytest

from tests.support.questions import logits_of, probabilities, prompt_of, question

pytestmark = pytest.mark.slow

TRACES = {"depth": "2-step", "max_new_tokens": 24}


@pytest.fixture
def asked(cast):
    return [
        question(cast, seed=seed, frames=seed % 3, seconds=seed % 2, task=["sti", "pcr"][seed // 5])
        for seed in range(7)
    ]


@pytest.fixture
def gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")


def stop_often(backend):
    """Makes replies end at different times."""
    backend.chat.stop_ids = set(range(0, 1024, 12))


def assert_same(results, expected, tolerance=1e-4):
    assert [result.answer.raw for result in results] == [result.answer.raw for result in expected]
    for result, wanted in zip(results, expected, strict=True):
        assert probabilities(result) == pytest.approx(probabilities(wanted), abs=tolerance)
        assert result.answer.confidence == pytest.approx(wanted.answer.confidence, abs=tolerance)


def test_a_batch_writes_and_scores_what_generate_does(load, asked):
    from operators.reasoning.plain import PlainEngine

    operator, backend = load(**TRACES)
    stop_often(backend)
    batched = operator(asked)
    backend.engine = PlainEngine(backend.chat)
    assert_same(batched, operator(asked))
    assert len({len(result.answer.raw) for result in batched}) > 3


def test_finished_sequences_stop_costing(load, asked):
    import torch

    from operators.reasoning.engine import Sampling

    _, backend = load()
    stop_often(backend)
    rows = []
    with torch.inference_mode():
        session = backend.engine.open([backend.engine.prepare(prompt_of(one)) for one in asked], None, 200)
        backend.chat.decoder.norm.register_forward_hook(lambda _, inputs, output: rows.append(len(output)))
        replies = session.write(dict.fromkeys(range(len(asked))), Sampling(200, 1.0, lambda reply: len(reply) == 199))
    assert sum(rows) == sum(len(reply) + (len(reply) < 199) for reply in replies.values()) < len(rows) * len(asked)


def test_a_reply_ends_at_its_answer_and_is_scored_in_that_answers_place(load, monkeypatch):
    from operators.reasoning import session

    operator, backend = load(depth="free", max_new_tokens=200)

    def after(trace, stated):
        script = iter(backend.chat.encode(f"<think>{trace}</think><answer>{stated}</answer>\nand on and on"))
        monkeypatch.setattr(session, "_choose", lambda *_: [next(script)])
        return operator([question()])[0]

    first, second, other = after("It is Ann.", "Player0"), after("It is Ann.", "Player2"), after("No.", "Player0")
    assert first.answer.raw == "<think>It is Ann.</think><answer>Player0</answer>"
    assert probabilities(first) == pytest.approx(probabilities(second), abs=1e-5)
    assert probabilities(first) != pytest.approx(probabilities(other), abs=1e-3)


def test_sampled_traces_do_not_depend_on_the_batch(load, asked):
    sampled = {**TRACES, "sampled_traces": 3}
    together, alone = load(**sampled)[0](asked), load(1, **sampled)[0](asked[::-1])[::-1]
    assert_same(together, alone)
    assert together[0].answer.raw != load(**TRACES)[0](asked[:1])[0].answer.raw
    assert {result.answer.confidence_source for result in together} == {"agreement"}


def test_tokens_are_sampled_by_their_probability():
    import torch

    from operators.reasoning.session import _choose

    draws = [*np.linspace(0.0005, 0.9995, 1000), None]
    *sampled, greedy = _choose(torch.tensor([0.01, 0.09, 0.0, 0.36]).log().expand(1001, -1), draws, temperature=2)
    assert (np.bincount(sampled).tolist(), greedy) == ([100, 300, 0, 600], 3)


def test_recorded_steps_replay_right(load, asked, adapters, monkeypatch):
    """Like a CUDA graph, a trace keeps shapes, constants and addresses, and refuses to read a value back."""
    from torch.fx.experimental.proxy_tensor import make_fx

    from operators.reasoning import attention, stepper

    def run(record):
        operator, backend = load(adapters=adapters, **TRACES)
        stop_often(backend)
        monkeypatch.setattr(backend.engine, "new_recorder", lambda: record)
        return operator(asked) + operator(asked[3::-1])

    def record(step):
        recorded.append(make_fx(lambda: step())())
        return recorded[-1]

    recorded, expected = [], run(None)
    monkeypatch.setattr(attention, "has_offset_kernel", lambda _: True)
    monkeypatch.setattr(stepper, "_WIDTH_STEP", 128)
    assert_same(run(record), expected)
    assert 3 <= len(recorded) <= 12


def test_decoding_goes_on_if_a_graph_cannot_be_recorded(load, asked, monkeypatch, caplog):
    def refuse(step):
        raise RuntimeError("operation not permitted when stream is capturing")

    operator, backend = load(**TRACES)
    monkeypatch.setattr(backend.engine, "new_recorder", lambda: refuse)
    assert_same(operator(asked[:2]), load(**TRACES)[0](asked[:2]))
    assert caplog.text.count("without CUDA graphs") == 1


def test_bfloat16_stays_close_to_float32(load, asked, adapters):
    def logits(dtype):
        return logits_of(load(dtype=dtype, adapters=adapters)[1], asked[1:2], adapters["sti"]).ravel()

    assert np.corrcoef(logits("bfloat16"), logits("float32"))[0, 1] > 0.99


def test_on_a_gpu_graphs_write_what_eager_steps_do(gpu, load, asked, adapters, caplog):
    def run(graphs):
        operator, backend = load(adapters=adapters, cuda_graphs=graphs, **TRACES)
        stop_often(backend)
        return operator(asked) + operator(asked[3::-1])

    assert_same(run(True), run(False), tolerance=1e-3)
    assert "without CUDA graphs" not in caplog.text


def test_on_a_gpu_the_fused_kernels_agree_with_the_plain_model(gpu, load, asked):
    from operators.reasoning.plain import PlainEngine

    _, backend = load(dtype="auto")
    plain = logits_of(backend, asked, engine=PlainEngine(backend.chat))
    assert backend.details["dtype"] in ("bfloat16", "float16")
    assert np.corrcoef(logits_of(backend, asked).ravel(), plain.ravel())[0, 1] > 0.99
