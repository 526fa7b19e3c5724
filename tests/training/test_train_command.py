"""`mmsi train` with its worker in this process: resuming, refusals, bad samples, and what `--adapter` makes of it."""

import json
import shlex
import shutil
import xml.dom.minidom
from pathlib import Path

import pytest

from jobs.runner import models
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.settings import loading
from tests.support.runs import copy_demo, stored_json, write_corpus
from tests.support.training import (
    COMPACT,
    assignments,
    card_of,
    exchange,
    largest_difference,
    small_corpus,
    train_here,
    weights_of,
)

pytestmark = pytest.mark.slow


def pinned(qwen, tasks, **reasoning):
    chosen = {"model": qwen, "templates": COMPACT, "frame_size": 112, "prior_weight": 0} | reasoning
    overrides = {f"reasoning.{key.replace('__', '.')}": str(value) for key, value in chosen.items()}
    found = models.pin(["reasoning"], loading.load("portable", overrides | {"allow_random_weights": True}), tasks)
    return found.settings.reasoning, [each for each in found.warnings if not each.startswith("Random weights")]


@pytest.fixture(scope="module")
def two_tasks(tmp_path_factory, on_qwen):
    """The demo, with its media, model-labelled, and with a recording that is none."""
    folder = tmp_path_factory.mktemp("two-tasks")
    samples, references = copy_demo(folder / "corpus")
    (folder / "corpus" / "broken.mp4").write_text("<html>Not found</html>")
    samples = [row | {"label_source": "model-labelled"} for row in samples]
    samples.append(samples[0] | {"sample_id": "broken", "video": "broken.mp4"})
    corpus = write_corpus(folder / "corpus", samples, references)
    command = [corpus, "--cues", "gold", "--output", folder / "out", *on_qwen, *assignments(training__epochs=1)]
    return folder / "out", command, train_here(*command)


def test_a_bad_sample_is_skipped_and_counts_against_the_budget(two_tasks, capsys):
    output, command, code = two_tasks
    (failure,) = map(json.loads, (output / "failures.jsonl").read_text().splitlines())
    assert (code, failure["sample_id"], failure["stage"]) == (3, "broken", "decode")
    assert sorted(loss is None for loss in card_of(output / "sti")["history"]["losses"]) == [False, False, True]
    before = {path: path.stat().st_mtime_ns for path in output.rglob("*")}
    assert train_here(*command, "--max-failures", "1") == 0
    assert before == {path: path.stat().st_mtime_ns for path in output.rglob("*")}
    said = capsys.readouterr().out
    assert "1 of 4 samples were skipped" in said
    assert "4 samples are model-labelled" in said


def test_the_output_stands_for_the_adapter_of_each_task(two_tasks, small_qwen):
    output, tasks = two_tasks[0], ["pcr", "sti"]
    reasoning, warnings = pinned(small_qwen, tasks, adapter=output)
    assert (reasoning.adapter, reasoning.adapters) == (None, {task: str(output / task) for task in tasks})
    assert warnings == []
    assert largest_difference(weights_of(output / "sti"), weights_of(output / "pcr")) > 0
    assert pinned(small_qwen, ["pcr"], adapters__pcr=output)[0].adapters == {"pcr": str(output / "pcr")}
    with pytest.raises(Refusal, match="none for grounding"):
        pinned(small_qwen, tasks, adapters__grounding=output)


def test_an_adapter_warns_of_another_prompt_task_or_model(two_tasks, small_qwen, tmp_path):
    adapter = shutil.copytree(two_tasks[0] / "sti", tmp_path / "moved")
    (warning,) = pinned(small_qwen, ["sti"], adapter=adapter, depth="free")[1]
    assert warning.endswith("another prompt, and works best with its own: --set reasoning.depth=none")
    templates = shutil.copytree(COMPACT, tmp_path / "templates")
    assert pinned(small_qwen, ["sti"], adapter=adapter, templates=templates)[1] == []
    (templates / "system.jinja").write_text("Who is meant?")
    (warning,) = pinned(small_qwen, ["sti"], adapter=adapter, templates=templates)[1]
    assert warning.endswith(f"--set reasoning.templates={COMPACT}")
    (warning,) = pinned(small_qwen, ["pcr"], adapter=adapter)[1]
    assert "for sti, and not for pcr" in warning
    other = shutil.copytree(small_qwen, tmp_path / "other")
    (other / "model.safetensors").write_bytes(b"other weights")
    (warning,) = pinned(other, ["sti"], adapter=adapter)[1]
    assert f"trained on {small_qwen}" in warning


def test_an_interrupted_training_on_s3_resumes_within_an_epoch(corpus, on_qwen, bucket, tmp_path, monkeypatch, capsys):
    from safetensors.torch import load

    from operators.training import loop
    from operators.training.optimiser import Optimiser

    command = [corpus, "--cues", "gold", *on_qwen, *assignments(training__dropout=0.2, training__batch_size=2)]
    assert train_here(*command, "--output", tmp_path / "whole") == 0
    card = card_of(tmp_path / "whole")
    outline = stored_json(tmp_path / "whole", "training.json")["adapters"]["sti"]
    assert outline == {"folder": ".", "tasks": ["sti"], "samples": 9, "held_out": 3, "steps": 10}
    assert [epoch["validation"]["scores"]["sti"]["samples"] for epoch in card["history"]["epochs"]] == [3, 3]
    assert "held-out scenes" in xml.dom.minidom.parse(str(tmp_path / "whole" / "loss.svg")).toxml()

    steps, step = [], Optimiser.step

    def interrupting(optimiser, rate):
        steps.append(rate)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return step(optimiser, rate)

    monkeypatch.setattr(Optimiser, "step", interrupting)
    monkeypatch.setattr(loop, "_wait_after_saving", lambda seconds: 0)
    with pytest.raises(KeyboardInterrupt):
        train_here(*command, "--output", bucket)
    with pytest.raises(Refusal, match="has not finished"):
        pinned(card["base_model"]["name"], ["sti"], adapter=bucket)
    with pytest.raises(Refusal, match=r"training\.seed was 0, now 1"):
        train_here(*command, "--output", bucket, *assignments(training__seed=1))
    with pytest.raises(Refusal, match="the samples differ"):
        train_here(small_corpus(tmp_path / "other", answer="Cy"), *command[1:], "--output", bucket)
    capsys.readouterr()
    assert train_here(*command, "--output", bucket) == 0

    assert len(steps) == 11
    resumed = load(storage.read(f"{bucket}/adapter_model.safetensors"))
    assert largest_difference(resumed, weights_of(tmp_path / "whole")) < 1e-6
    assert stored_json(bucket, "adapter_card.json")["history"]["epochs"] == card["history"]["epochs"]
    assert not any(name.startswith("checkpoints") for name in storage.files_under(bucket))
    advice = shlex.split(capsys.readouterr().out.partition("Use it with:")[2].splitlines()[0])
    assert {bucket, f"reasoning.templates={COMPACT}", "reasoning.prior_weight=0"} < set(advice)


def test_training_goes_on_from_an_adapter_and_overwrites_only_its_own_files(two_tasks, corpus, on_qwen, tmp_path):
    output = shutil.copytree(two_tasks[0], tmp_path / "out")
    (output / "sti" / "notes.txt").write_text("mine")
    gently = assignments(training__epochs=1, training__learning_rate=1e-6, training__validation_share=0)
    options = ["--adapter", two_tasks[0], "--output", output, "--overwrite", "--limit", "3"]
    assert train_here(corpus, "--cues", "gold", *on_qwen, *gently, *options) == 0
    assert 0 < largest_difference(weights_of(output), weights_of(two_tasks[0] / "sti")) < 1e-5
    assert [path.name for path in output.glob("*/*")] == ["notes.txt"]


def test_a_sample_whose_gradient_is_no_number_leaves_no_mark(corpus, on_qwen, tmp_path, monkeypatch):
    from operators.training.trainable_chat import TrainableChatModel

    loss, calls = TrainableChatModel.loss, []

    def overflowing(trainable, batch):
        calls.append(total := loss(trainable, batch))
        return (total[0] * float("inf"), total[1]) if len(calls) == 2 else total

    monkeypatch.setattr(TrainableChatModel, "loss", overflowing)
    options = ["--output", tmp_path / "out", "--limit", "4", "--max-failures", "1"]
    assert train_here(corpus, "--cues", "gold", *on_qwen, *options) == 0
    assert "not a number" in (tmp_path / "out" / "failures.jsonl").read_text()
    assert all(weight.isfinite().all() for weight in weights_of(tmp_path / "out").values())


def test_it_stops_early_when_every_sample_fails(tmp_path, on_qwen):
    corpus, output = small_corpus(tmp_path / "corpus", 40), tmp_path / "out"
    assert train_here(corpus, "--cues", "gold", "--output", output, *on_qwen, "--set", "reasoning.context=20") == 3
    record = stored_json(output, "training.json")
    assert (record["status"], record["counts"]["failed"]) == ("stopped", 10)
    assert not (output / "adapter_config.json").exists()


def test_a_training_that_learned_nothing_starts_again_once_mended(corpus, on_qwen, tmp_path):
    command = [corpus, "--cues", "gold", "--output", tmp_path / "out", "--limit", "2", *on_qwen]
    assert train_here(*command, "--set", "reasoning.context=20") == 3
    assert train_here(*command) == 0
    assert None not in card_of(tmp_path / "out")["history"]["losses"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"split": "test"}, [], "no split called train"),
        ({}, ["--split", "dev"], "Its splits: train"),
        ({"answer": None}, [], "has an `answer`"),
        ({}, ["--reviewed-only"], "--traces"),
        ({}, ["--traces", "."], "holds no traces"),
        ({}, ["--set", "reasoning.depth=2-step"], "needs traces"),
        ({}, ["--set", "reasoning.prompt=teacher"], "standard prompt"),
        ({}, ["--reasoner", "turn-taking"], "only a model"),
        ({}, ["--output", "corpus"], "no training's output"),
    ],
)
def test_refusals_write_nothing(changes, options, message, on_qwen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = write_corpus(tmp_path / "corpus", [exchange(0, "game", **changes)])
    with pytest.raises(Refusal, match=message):
        train_here(corpus, "--cues", "gold", *on_qwen, *options)
    assert sorted(path.name for path in Path().rglob("*")) == ["corpus", "references.jsonl", "samples.jsonl"]


def test_cues_come_from_a_run_without_a_reasoner_and_the_adapter_knows_its_plugins(on_qwen, small_qwen, tmp_path):
    pytest.importorskip("mmsi_loudness", reason="pip install examples/loudness")
    copy_demo(tmp_path / "corpus")
    output = tmp_path / "out"
    options = ["--cues", "gold", "--stage", "loudness", "--limit", "1", *assignments(training__epochs=1)]
    assert train_here(tmp_path / "corpus", "--output", output, *on_qwen, *options) == 0
    cues = stored_json(output / "cues")
    assert (cues["kind"], cues["stages"].keys(), cues["counts"]["samples"]) == ("cues", {"decode", "loudness"}, 1)
    _, warnings = pinned(small_qwen, ["sti"], adapter=output)
    assert ['stages=["loudness"]' in each for each in warnings] == [True]
