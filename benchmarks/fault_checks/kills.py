"""Runs on S3, each disturbed at a random moment and then resumed, against one that was left in peace."""

import math
import os
import random
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from mmsi import storage
from mmsi.run import record
from tests.support.ray_cluster import ray_cluster
from tests.support.runs import DEMO, TABLES, copy_demo, run_command, start_command, table, write_corpus
from tests.support.s3_server import BUCKET, SECRET, S3Server

_RECORDINGS = 8
# Three pools with real weights. The detector would triple the time, and its pool is the same code as theirs.
_SETTINGS = ("reasoning.nonverbal_cues=false", "asr.model=openai/whisper-tiny")
_UNUSED_EXTRAS = ("metrics.sentence_model=null", "report.faces=false")
_OPTIONS = ("--reasoner", "turn-taking", *(f"--set={each}" for each in (*_SETTINGS, *_UNUSED_EXTRAS)))
_TOLERANCE = 1e-3


def check(folder: Path, runs: int, seed: int) -> dict[str, Any]:
    if not S3Server.program:
        raise SystemExit("SeaweedFS's `weed` is not on PATH")
    rng, store = random.Random(seed), S3Server()
    with mock.patch.dict(os.environ, store.environment), ray_cluster(cpus=0) as cluster:
        store.start(folder)
        try:
            nodes = [cluster.add_node(num_cpus=1) for _ in range(2)]

            def kill_node(_: subprocess.Popen[str]) -> None:
                cluster.kill_node(nodes.pop(rng.randrange(len(nodes))))
                nodes.append(cluster.add_node(num_cpus=1))

            def interrupt_store(_: subprocess.Popen[str]) -> None:
                store.kill()
                time.sleep(rng.uniform(1, 8))
                store.start(folder)

            faults: dict[str, Callable[[subprocess.Popen[str]], None]] = {
                "driver": lambda job: job.kill(),
                "actor": lambda job: _kill_an_actor(job, rng),
                "node": kill_node,
                "store": interrupt_store,
            }
            return _compare(_corpus(f"s3://{BUCKET}/corpus"), faults, runs, rng)
        finally:
            store.kill()


def _compare(corpus: str, faults: dict[str, Callable[[Any], None]], runs: int, rng: random.Random) -> dict[str, Any]:
    calm = f"s3://{BUCKET}/calm"
    with start_command(corpus, "--output", calm, *_OPTIONS) as job:
        began = _wait_until_running(calm, job)
        _, log = job.communicate()
    if job.returncode:
        raise SystemExit(log)
    # The job's last second or two come after its last write.
    seconds, expected = 0.9 * (time.monotonic() - began), [table(calm, name) for name in TABLES]
    print(f"undisturbed: {len(expected[0])} answers, {len(expected[3])} failures", flush=True)

    equal = disturbed = 0
    while disturbed < runs:
        kind = list(faults)[disturbed % len(faults)]
        run, moment = f"s3://{BUCKET}/{kind}-{rng.getrandbits(32):x}", rng.uniform(0, seconds)
        with start_command(corpus, "--output", run, *_OPTIONS) as job:
            began = _wait_until_running(run, job)
            time.sleep(moment)
            if not (stored := record.read(run)) or stored.status != "running":
                seconds = moment
                job.communicate()
                continue  # It finished first, which shows nothing.
            faults[kind](job)
            job.communicate()
        resumed = run_command(corpus, "--output", run, *_OPTIONS)
        same = resumed.returncode == 0 and _close([table(run, name) for name in TABLES], expected)
        same = same and not any(SECRET.encode() in storage.read(f"{run}/{name}") for name in storage.files_under(run))
        equal, disturbed = equal + same, disturbed + 1
        said = next(
            (line for line in resumed.stderr.splitlines() if "stored already" in line or "complete" in line), ""
        )
        verdict = "equal" if same else f"DIFFERENT\n{resumed.stdout}{resumed.stderr}"
        print(f"{disturbed:2} {kind:6} at {moment:4.1f} s: exit {job.returncode:2}, {verdict}. {said}", flush=True)
    return {"runs": runs, "equal": equal, "passed": equal == runs and not expected[3]}


def _corpus(folder: str) -> str:
    samples, references = copy_demo(folder)
    recording = (DEMO / samples[0]["video"]).read_bytes()
    copies = []
    for number in range(_RECORDINGS):
        video = f"media/copy{number}.mp4"
        storage.write(f"{folder}/{video}", recording)
        copies += [sample | {"sample_id": f"{sample['sample_id']}-{number}", "video": video} for sample in samples]
    return write_corpus(folder, copies, references)


def _wait_until_running(run: str, job: subprocess.Popen[str]) -> float:
    while job.poll() is None and record.read(run) is None:
        time.sleep(0.2)
    return time.monotonic()


def _kill_an_actor(job: subprocess.Popen[str], rng: random.Random) -> None:
    """One of this benchmark's own descendants, as soon as there is one."""
    while job.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process().children(recursive=True)
            if actors := [each for each in family if "".join(each.cmdline()).startswith("ray::MapWorker")]:
                rng.choice(actors).kill()
                return
        time.sleep(0.2)
    print("   (the job ended before an actor could be killed)")


def _close(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_close(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_close, a, b))
    return math.isclose(a, b, abs_tol=_TOLERANCE) if isinstance(a, float) and isinstance(b, float) else bool(a == b)
