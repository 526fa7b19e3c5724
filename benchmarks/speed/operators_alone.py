"""The product's operators in one process, each in turn on all cores. Decoding and loading are not timed."""

import pkgutil
from typing import Any

import torch

from benchmarks.speed.entrant import CORES, Stopwatch, enter
from mmsi.chunking import planning
from mmsi.chunking.chunk import Chunk
from mmsi.corpus import Corpus
from mmsi.records import Clip, Result
from mmsi.settings import Settings
from mmsi.stages import needs, registry
from mmsi.stages.cutting import questions_of
from mmsi.stages.pools import Node, plan_pools
from operators.decode.operator import Decode
from operators.runtime import Runtime


def chunks_of(corpus: Corpus, clips: list[Clip]) -> list[Chunk]:
    ordered = sorted(clips, key=lambda clip: (clip.scene, clip.video, clip.end or 0))
    return list(planning.chunks(ordered, corpus.participants))


def without_ray(corpus: Corpus, clips: list[Clip], settings: Settings, timed: Stopwatch) -> list[Result]:
    stages = (*needs.perception_stages({clip.task for clip in clips}, settings), "reasoning")
    plan = plan_pools([Node(CORES, min(1, torch.cuda.device_count()))], stages, settings, samples=1)
    work: list[Any] = Decode(settings, Runtime())(chunks_of(corpus, clips))
    for pool in plan.pools:
        operator = pkgutil.resolve_name(registry.get(pool.stage).operator)(settings, Runtime(pool.batch_size, CORES))
        if pool.stage == "reasoning":
            work = [question for chunk in work for question in questions_of(chunk, settings)]
        with timed(pool.stage):
            work = operator(work)
    return work


if __name__ == "__main__":
    enter(without_ray)
