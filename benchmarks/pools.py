"""The default pools against the best fixed split, on a Ray cluster of three nodes, two of them with pretend GPUs.

The operators sleep for a fifth of the paper's seconds a sample. The best split is then known: the one whose slowest
pool is quickest. Each line of output is JSON.
"""

import argparse
import json
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from operators.execution.executor import open_executor
from tests.support.ray_cluster import ray_cluster
from tests.support.timed import TimedPass

JOBS = {
    "reasoning-heavy": {"asr": 0.62, "speaker": 0.02, "reasoning": 2.54},  # Traced answers.
    "asr-heavy": {"asr": 0.62, "speaker": 0.02, "reasoning": 0.21},  # Direct ones.
}
NODES, CHUNK = 2, 2  # Nodes with GPUs, and samples in a chunk.


def measure(seconds: Mapping[str, float], samples: int, sizes: Mapping[str, int]) -> dict[str, Any]:
    with open_executor("ray") as executor:
        work = TimedPass(executor, seconds, [CHUNK] * (samples // CHUNK), {**sizes, "reasoning.batch_size": 1})
        began = time.monotonic()
        work.run()
    times = work.times
    first, last = len(times) // 2, len(times) * 9 // 10
    return {
        "actors": {pool.stage: pool.actors for pool in work.pipeline.plan.pools},
        "whole": round(len(times) / (times[-1] - began), 2),  # Samples a second, with start-up and any change.
        "steady": round((last - first) / (times[last] - times[first]), 2),
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", choices=JOBS, action="append", help="repeatable; by default, both")
    parser.add_argument("--only", choices=("fixed", "default"), help="one side of the comparison")
    parser.add_argument("--seconds", type=float, default=600, help="of work at the best split (default 600)")
    parser.add_argument("--gpus", type=int, choices=(4, 8, 16), default=8, help="in all (default 8)")
    arguments = parser.parse_args(argv)
    gpus = arguments.gpus
    with ray_cluster(cpus=1) as cluster:
        for _ in range(NODES):
            cluster.add_node(num_cpus=2, num_gpus=gpus // NODES)
        for job in arguments.job or JOBS:
            seconds = JOBS[job]
            pace, best = min((max(seconds["asr"] / n, seconds["reasoning"] / (gpus - n)), n) for n in range(1, gpus))
            sides = {
                "fixed": {"asr.actors": best, "speaker.actors": best, "reasoning.actors": gpus - best},
                "default": {},
            }
            found = {
                side: measure(seconds, round(arguments.seconds / pace), sizes)
                for side, sizes in sides.items()
                if arguments.only in (None, side)
            }
            if not arguments.only:
                found["ratio"] = {
                    key: round(found["default"][key] / found["fixed"][key], 2) for key in ("whole", "steady")
                }
            print(json.dumps({"job": job, **found}), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
