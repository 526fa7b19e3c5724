"""The driver's time and memory on a corpus against those on a tenth of it, and spill behind a slow model."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from jobs.evaluation.evaluation import evaluate
from jobs.runner.options import Request
from mmsi import storage
from operators.execution.executor import open_executor
from tests.support.ray_cluster import ray_cluster
from tests.support.runs import copy_demo, spoken_sample, start_command, stored_json, write_corpus
from tests.support.stages import operators_replaced

_SAMPLES_A_SCENE = 50
_CLIPS_WITH_FRAMES = 100
_SMALL_STORE_MEGABYTES = 100  # Less than an unthrottled decoder would write while the reasoner stands still.
_MOST_TIME, _MOST_MEMORY = 12.0, 1.5


def check(folder: Path, samples: int) -> dict[str, Any]:
    with ray_cluster():
        measure(folder / "warm-up", _SAMPLES_A_SCENE)
        small, large = measure(folder / "small", samples // 10), measure(folder / "large", samples)
    with ray_cluster(store_megabytes=_SMALL_STORE_MEGABYTES):
        spilled = spill(folder / "media")
    ratios = {name: round(large[name] / small[name], 2) for name in ("seconds", "megabytes")}
    complete = (small["answered"], large["answered"]) == (samples // 10, samples)
    passed = complete and ratios["seconds"] <= _MOST_TIME and ratios["megabytes"] <= _MOST_MEMORY
    return {"small": small, "large": large, "ratios": ratios, "spill": spilled, "passed": passed and spilled["passed"]}


def spill(folder: Path) -> dict[str, Any]:
    """Decodes more than the object store holds, in front of a reasoner that stands still at first."""
    (first, *_), _ = copy_demo(folder / "corpus")
    ids = [f"stall{number}:{folder / 'stalled'}" for number in range(_CLIPS_WITH_FRAMES)]
    corpus = write_corpus(folder / "corpus", [first | {"sample_id": each, "scene": each} for each in ids], ())
    storage.remove(f"{corpus}/references.jsonl")
    many_frames = {"reasoning.fps": 8, "reasoning.max_frames": 128, "reasoning.batch_size": 1}
    with open_executor("ray") as executor, operators_replaced(reasoning="tests.support.faulty:RecordingReason"):
        evaluate(Request(corpus, str(folder / "run"), "portable", many_frames, cues="gold"), executor)
        import ray
        from ray._private.internal_api import get_memory_info_reply, get_state_from_address

        store = get_memory_info_reply(get_state_from_address(ray.get_runtime_context().gcs_address)).store_stats
    megabytes = {
        "store": store.object_store_bytes_avail,
        "moved": store.cumulative_created_bytes,
        "spilled": store.spilled_bytes_total,
    }
    figures = {name: round(amount / 2**20) for name, amount in megabytes.items()}
    print(f"behind a stalled reasoner, MB: {figures}", flush=True)
    return figures | {"passed": figures["spilled"] == 0 and figures["moved"] > figures["store"]}


def measure(folder: Path, samples: int) -> dict[str, float]:
    rows = [spoken_sample(n % _SAMPLES_A_SCENE, f"s{n}", scene=f"game{n // _SAMPLES_A_SCENE}") for n in range(samples)]
    corpus = write_corpus(folder / "corpus", rows)
    options = ("--output", folder / "run", "--cues", "gold", "--reasoner", "turn-taking")
    began, peak = time.monotonic(), 0
    with start_command(corpus, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        driver = psutil.Process(job.pid)
        while job.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.05)
    figures = {"seconds": round(time.monotonic() - began, 1), "megabytes": round(peak / 2**20)}
    figures["answered"] = stored_json(folder / "run")["counts"].get("answered", 0)
    print(f"{samples:,} samples: {figures}", flush=True)
    return figures
