"""The pools of a labelling job's passes, on clusters that are only described."""

from types import SimpleNamespace

from jobs.labelling.pipelines import Pipelines
from mmsi.settings import loading
from mmsi.stages.pools import Node
from operators.execution.ray_executor import RayExecutor


def pipelines_on(nodes, overrides=None):
    executor = RayExecutor()
    executor.nodes = lambda: nodes
    setup = SimpleNamespace(
        stages=("asr", "speaker", "people", "reasoning"),
        settings=loading.load("paper", overrides),
        request=SimpleNamespace(tasks=["sti"]),
        models=SimpleNamespace(revisions_by_name={}),
    )
    pipelines = Pipelines(setup, executor)
    pipelines.keep_loaded(pipelines.enrolling, 10_000)
    return [pipelines.of(stages, 10_000).plan for stages in (pipelines.transcribing, pipelines.answering)]


def test_transcription_has_the_gpus_that_the_reasoner_will_have():
    transcribing, answering = pipelines_on([Node(64, 8)])
    asr, reasoning = transcribing.pools[0], answering.pools[-1]
    assert (asr.stage, asr.actors, asr.gpus) == ("asr", reasoning.actors, 1)
    assert asr.actors + len(transcribing.shared_gpus) == 8


def test_a_pool_size_that_the_user_gave_stays():
    transcribing, _ = pipelines_on([Node(64, 8)], {"asr.actors": 2})
    assert transcribing.pools[0].actors == 2


def test_a_cluster_too_small_for_all_stages_at_once_gets_a_plan_for_each_pass():
    whole_gpus = {f"{stage}.gpus": 1 for stage in ("asr", "speaker", "people", "reasoning")}
    plans = pipelines_on([Node(16, 2)], whole_gpus)
    assert [sum(pool.actors * pool.gpus for pool in plan.pools) for plan in plans] == [2, 2]
