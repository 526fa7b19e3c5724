"""A small Qwen2.5-Omni through traces, training on two Ray Train workers, a kill, and evaluation."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from jobs import run_eval, train_lora
from mmsi import checkpoints
from mmsi.chunking.chunk import Question
from mmsi.corpus import open_corpus
from mmsi.settings import loading
from tests.support.runs import ROOT, stored_json, table, write_corpus
from tests.support.teacher import scripted_teacher, teaching_request
from tests.support.training import (
    COMPACT,
    assignments,
    card_of,
    exchange,
    largest_difference,
    train_here,
    weights_of,
)

pytestmark = pytest.mark.slow

TRAINING, TESTING, EPOCHS = 64, 24, 4


def is_worker(process):
    with suppress(psutil.Error):
        return "".join(process.cmdline()).startswith("ray::RayTrainWorker")
    return False


def killed_after_a_checkpoint(arguments, checkpoint):
    command = [sys.executable, str(ROOT / "jobs" / "train_lora.py"), *map(str, arguments)]
    with subprocess.Popen(command) as job:
        try:
            deadline = time.monotonic() + 900
            while not checkpoint.exists():
                assert job.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)
            # As if the machine had gone. They are this process's descendants, since it started the cluster.
            workers = [each for each in psutil.Process().children(recursive=True) if is_worker(each)]
            for worker in workers:
                worker.kill()
        finally:
            job.kill()
    return len(workers)


def untuned_accuracy(corpus, overrides):
    from operators.reasoning.operator import Reason
    from operators.runtime import Runtime

    opened = open_corpus(corpus, need_video=False)
    samples = [sample for sample in opened.samples() if sample.split == "test"]
    reason = Reason(loading.load("portable", overrides), Runtime(batch_size=TESTING))
    results = reason([Question(each.clip, opened.participants(each.clip.scene), each.gold) for each in samples])
    return 100 * sum(one.answer.answer == each.answer for one, each in zip(results, samples, strict=True)) / TESTING


def test_it_learns_whom_the_last_speaker_answers(cluster, local, small_qwen, tmp_path):
    from jobs.traces.teaching import make_traces

    samples = [exchange(number, f"game{number % 16}") for number in range(TRAINING)]
    # The teacher can read this one and the student cannot, so in each epoch one worker has nothing for one step.
    samples.append(exchange(TRAINING, "game0", sample_id="too-long"))
    samples[-1]["utterances"][0]["text"] += "x" * 2000
    samples += [exchange(100 + number, f"final{number % 6}", "test") for number in range(TESTING)]
    corpus, traces, output = write_corpus(tmp_path / "corpus", samples), tmp_path / "traces", tmp_path / "adapter"
    with scripted_teacher() as teacher:
        make_traces(teaching_request(corpus, traces, teacher), local)

    reasoning = {"model": small_qwen, "templates": COMPACT, "depth": "1-step", "max_new_tokens": 64, "context": 1024}
    student = {f"reasoning.{key}": str(value) for key, value in (reasoning | {"prior_weight": 0}).items()}
    student["allow_random_weights"] = "true"
    training = assignments(training__epochs=EPOCHS, training__learning_rate=0.01, training__batch_size=2)
    command = [corpus, "--traces", traces, *assignments(**student), *training, "--set", "reasoning.threads=1"]
    on_two = [*map(str, command), "--output", str(output), "--set", "training.workers=2"]
    base = checkpoints.revision(str(small_qwen), "")

    assert killed_after_a_checkpoint(on_two, output / "checkpoints" / "sti.safetensors") == 2
    assert stored_json(output, "training.json")["status"] == "running"
    assert not (output / "adapter_card.json").exists()
    assert train_lora.main(on_two) == 0
    assert train_here(*command, "--output", tmp_path / "undisturbed") == 0

    weights = weights_of(output)
    assert largest_difference(weights, weights_of(tmp_path / "undisturbed")) < 1e-4
    assert all("language_model" in name and ".lora_" in name for name in weights)
    assert checkpoints.revision(str(small_qwen), "") == base
    assert json.loads((output / "failures.jsonl").read_text())["sample_id"] == "too-long"
    assert card_of(output)["history"]["epochs"][-1]["validation"]["scores"]["sti"]["percent"] >= 75

    # With the base model from its files: so what was learned is in the adapter, and nowhere else.
    run = tmp_path / "run"
    options = [
        "--cues",
        "gold",
        "--split",
        "test",
        "--adapter",
        str(output),
        "--output",
        str(run),
        "--executor",
        "local",
    ]
    assert run_eval.main([corpus, *options, *assignments(**student, reasoning__batch_size=TESTING)]) == 0
    assert stored_json(run, "metrics.json")["accuracy"]["sti"] >= 90
    assert all(row["reasoning"].startswith("1. Referent: they face Player") for row in table(run, "answers"))
    assert not any("adapter" in warning for warning in stored_json(run)["warnings"])
    assert untuned_accuracy(corpus, student) <= 50  # Chance is 33%, or 50% among the two listeners.
