from hypothesis import given
from hypothesis import strategies as st

from mmsi.run.bottleneck import advice, bottleneck_of
from mmsi.settings import loading
from mmsi.stages.pools import Node, plan_pools

STAGES = ("asr", "speaker", "people", "reasoning")


def worked(nodes, seconds, overrides=None):
    plan = plan_pools(nodes, STAGES, loading.load("paper", overrides or {}), samples=10**6)
    return {
        pool.stage: {"actors": pool.actors, "gpus": pool.gpus, "threads": pool.threads, "seconds": own}
        for pool, own in zip(plan.pools, seconds, strict=True)
    }


def test_gpus_move_from_idle_reasoners_to_the_stage_that_starves_them():
    found = bottleneck_of(worked([Node(64, 8)], (2900, 100, 160, 1050)), decoders=8)
    assert (found["stage"], found["seconds_an_actor"]) == ("asr", 1450)
    assert found["suggested_actors"] == {"asr": 10, "speaker": 1, "people": 1, "reasoning": 4}
    assert found["seconds_if_suggested"] == 290
    assert "--set asr.actors=10 --set speaker.actors=1" in advice(found)


def test_a_laptop_is_told_its_bottleneck_but_no_sizes_that_it_has_no_room_for():
    found = bottleneck_of(worked([Node(2)], (10, 5, 90, 60)), decoders=1)
    assert (found["stage"], found["suggested_actors"]) == ("people", dict.fromkeys(STAGES, 1))
    assert "--set" not in advice(found)


def test_decoding_is_judged_by_the_tasks_that_ran_at_once():
    stages = worked([Node(2)], (10, 5, 90, 60)) | {"decode": {"seconds": 200}}
    assert [bottleneck_of(stages, decoders)["stage"] for decoders in (1, 4)] == ["decode", "people"]


def test_a_run_that_timed_nothing_has_no_bottleneck():
    assert bottleneck_of({}, 1) is None
    assert bottleneck_of({"reasoning": {"actors": 1, "gpus": 0, "threads": 2}}, 1) is None


@given(st.integers(0, 8), st.integers(1, 6), st.tuples(*[st.floats(1, 10_000)] * 4))
def test_suggested_sizes_can_be_scheduled_and_are_never_slower(gpus, count, seconds):
    nodes = [Node(64, gpus)] * count
    found = bottleneck_of(worked(nodes, seconds), decoders=1)
    sizes = {f"{stage}.actors": actors for stage, actors in found["suggested_actors"].items()}
    again = bottleneck_of(worked(nodes, seconds, sizes), decoders=1)
    assert again["seconds_an_actor"] == found["seconds_if_suggested"] <= found["seconds_an_actor"]
