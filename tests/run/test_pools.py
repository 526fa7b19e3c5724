import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.errors import Refusal
from mmsi.settings import loading
from mmsi.stages.pools import Node, plan_pools, rebalanced

STAGES = ("asr", "speaker", "people", "reasoning")


def plan(nodes, samples=10**6, stages=STAGES, **overrides):
    settings = loading.load("portable", {key.replace("__", "."): value for key, value in overrides.items()})
    return plan_pools(nodes, stages, settings, samples)


def sizes(planned):
    return {pool.stage: (pool.actors, pool.gpus) for pool in planned.pools}


def test_two_cpus_leave_one_for_decoding():
    planned = plan([Node(2)])
    assert [(pool.actors, pool.cpus, pool.threads) for pool in planned.pools] == [(1, 0.25, 2)] * 4
    assert (planned.decode.actors, planned.decode.cpus) == (1, 1)


def test_one_gpu_is_shared_by_all_four_pools():
    planned = plan([Node(8, 1)])
    assert set(sizes(planned).values()) == {(1, 0.25)}
    assert planned.shared_gpus == ()


def test_with_many_gpus_reasoning_gets_four_fifths_and_the_rest_share_reserved_ones():
    planned = plan([Node(64, 8)] * 32)
    assert sizes(planned) == dict.fromkeys(STAGES[:3], (51, 0.33)) | {"reasoning": (205, 1)}
    assert len(planned.shared_gpus) == 51


def timed(perception, reasoning):
    return {"asr": perception, "speaker": perception / 20, "people": perception / 10, "reasoning": reasoning}


def anew(nodes, seconds, samples=10**6, restart=300, **overrides):
    settings = loading.load("portable", {key.replace("__", "."): value for key, value in overrides.items()})
    return rebalanced(plan(nodes, **overrides), nodes, settings, samples, seconds, restart)


def test_measured_times_move_gpus_to_where_the_work_is():
    nodes, direct = [Node(64, 8)] * 32, timed(3.1, 1.05)
    assert round(3600 / plan(nodes).pace(direct), -3) == 59_000
    assert round(3600 / anew(nodes, direct).pace(direct), -3) == 222_000


@given(st.integers(2, 64), st.floats(0.01, 100))
def test_a_long_job_ends_up_within_an_eighth_of_the_best_split(gpus, perception):
    nodes, seconds = [Node(8, 1)] * gpus, timed(perception, 1)
    best = min(max(perception / shared, 1 / (gpus - shared)) for shared in range(1, gpus))
    assert best / (anew(nodes, seconds) or plan(nodes)).pace(seconds) > 7 / 8


def test_pools_stay_if_a_change_would_not_pay_or_their_sizes_were_given():
    nodes, direct = [Node(64, 8)], timed(3.1, 1.05)
    assert anew(nodes, direct, samples=1000) is not None
    assert anew(nodes, direct, samples=300) is None
    assert anew(nodes, direct | {"decode": 1000}) is None
    assert anew(nodes, direct, asr__actors=2) is None
    assert anew(nodes, direct, reasoning__actors=6) is None
    assert [pool.actors for pool in anew(nodes, direct, reasoning__actors=3).pools] == [5, 5, 5, 3]


def test_a_reasoner_without_a_local_model_leaves_the_gpus_to_perception():
    planned = plan([Node(16, 2)], reasoning__backend="turn-taking")
    assert sizes(planned) == dict.fromkeys(STAGES[:3], (2, 0.33)) | {"reasoning": (1, 0)}


def test_a_small_corpus_starts_no_idle_actors():
    assert {pool.actors for pool in plan([Node(64, 8)] * 4, samples=3).pools} == {3}


def test_settings_win_over_defaults():
    planned = plan([Node(32, 4)], reasoning__gpus=0.5, asr__actors=1, asr__batch_size=7, speaker__gpus=0)
    assert sizes(planned)["reasoning"] == (6, 0.5)
    assert sizes(planned)["speaker"][1] == 0
    assert (planned.pools[0].actors, planned.pools[0].batch_size) == (1, 7)


def test_an_autoscaling_cluster_is_planned_at_its_full_size():
    assert sizes(plan([], cluster__cpus=80, cluster__gpus=10))["reasoning"] == (8, 1)


@pytest.mark.parametrize(
    ("nodes", "overrides", "told"),
    [
        ([Node(2)], {f"{stage}__cpus": 0.5 for stage in STAGES}, "need 2 CPUs and 0 GPUs, and the cluster has 2 CPUs"),
        ([Node(8)], {"reasoning__gpus": 1}, "more GPUs than there are"),
        ([Node(4), Node(4)], {"asr__cpus": 5}, "room for every asr actor"),
        ([Node(8, 2)], {f"{s}__{k}": v for s in STAGES[:3] for k, v in (("gpus", 0.6), ("actors", 1))}, "GPU"),
        ([], {}, "the cluster has 0 CPUs"),
    ],
)
def test_a_plan_that_would_hang_is_refused_with_its_numbers(nodes, overrides, told):
    with pytest.raises(Refusal, match=told):
        plan(nodes, **overrides)


@given(
    st.lists(st.tuples(st.integers(1, 96), st.integers(0, 8)), min_size=1, max_size=6),
    st.sampled_from([STAGES, STAGES[2:], STAGES[3:], ("asr", "speaker", "reasoning")]),
)
def test_the_defaults_fit_every_cluster(shapes, stages):
    planned = plan([Node(*shape) for shape in shapes], stages=stages)
    assert sum(pool.actors * pool.cpus for pool in planned.pools) + 1 <= sum(cpus for cpus, _ in shapes)
    assert sum(pool.actors * pool.gpus for pool in planned.pools) <= sum(gpus for _, gpus in shapes) + 1e-9
