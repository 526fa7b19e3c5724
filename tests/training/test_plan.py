"""The steps of a training, its held-out scenes and its workers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.errors import Refusal
from mmsi.records import Clip
from mmsi.settings import loading
from mmsi.stages.pools import Node
from mmsi.training.examples import TrainingSample
from mmsi.training.plan import TrainingPlan, held_out_scenes, seed_of
from mmsi.training.workers import plan_workers


def samples_in(sizes):
    return [
        TrainingSample(Clip(f"{n}-{m}", f"scene{n}", "sti", None)) for n, size in enumerate(sizes) for m in range(size)
    ]


def settings_with(**training):
    return loading.load("paper", {f"training.{key}": value for key, value in training.items()})


def plan_of(count, **training):
    return TrainingPlan("sti", settings_with(**training), tuple(samples_in([count])), (), "", {})


def test_the_defaults_are_the_papers():
    plan = plan_of(100)
    rates = [plan.learning_rate(step) for step in range(plan.steps)]
    assert (plan.steps, plan.settings.training.rank, plan.settings.training.lora_alpha) == (300, 8, 16)
    assert (rates.index(max(rates)), max(rates), rates[165]) == (30, 1e-4, pytest.approx(5e-5))
    assert 0 < rates[0] < 4e-6
    assert 0 < rates[-1] < 1e-8


def test_a_schedule_may_have_floors():
    plan = plan_of(1000, learning_rate=3e-5, warmup=0.2, warmup_from=1 / 30, decay_to=1 / 3)
    assert [plan.learning_rate(step) for step in (0, 600, 2999)] == pytest.approx([1e-6, 3e-5, 1e-5], rel=0.05)


def test_each_epoch_has_every_sample_once_in_a_new_order_and_with_new_player_numbers():
    plan = plan_of(11, batch_size=4)
    first, second = ([sample.clip.sample_id for batch in plan.batches(n) for sample in batch] for n in (0, 1))
    assert [len(batch) for batch in plan.batches(0)] == [4, 4, 3]
    assert first != second
    assert sorted(first) == sorted(second) == sorted(sample.clip.sample_id for sample in plan.samples)
    assert seed_of(plan.settings, 0, "a") != seed_of(plan.settings, 1, "a")


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.floats(0.01, 0.5))
def test_some_scenes_are_held_out_but_never_most_samples(sizes, share):
    samples = samples_in(sizes)
    scenes = held_out_scenes(samples, share)
    count = sum(sample.clip.scene in scenes for sample in samples)
    assert bool(scenes) == (len(sizes) > 1)
    assert count <= max(share * len(samples), min(sizes))
    assert scenes == held_out_scenes(samples[::-1], share)
    assert not held_out_scenes(samples, 0)


@pytest.mark.parametrize(
    ("nodes", "training", "expected"),
    [
        ([Node(8)], {}, (1, False, 8, 8)),
        ([Node(2)], {"workers": 2}, (2, False, 1, 1)),
        ([Node(2)], {"workers": 3}, (3, False, 0.5, 1)),
        ([Node(4), Node(4)], {"workers": 3}, (3, False, 2, 2)),
        ([Node(2), Node(32, 4), Node(32, 4)], {}, (8, True, 2, 2)),
        ([Node(32, 8)], {"batch_size": 2}, (2, True, 2, 2)),
    ],
)
def test_workers_fit_the_cluster(nodes, training, expected):
    workers = plan_workers(nodes, settings_with(**training))
    assert (workers.count, workers.on_gpu, workers.cpus, workers.threads) == expected


def test_more_workers_than_gpus_would_wait_forever():
    with pytest.raises(Refusal, match=r"cluster\.gpus"):
        plan_workers([Node(8, 1)], settings_with(workers=2))
