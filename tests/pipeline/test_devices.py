"""A stage runs on the device that it was given, or says why it cannot."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from mmsi.errors import ModelError
from mmsi.settings import Settings, loading
from mmsi.stages.pools import Node, plan_pools
from operators import gpus
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.in_process import InProcess
from operators.execution.local import LocalExecutor
from operators.execution.pipeline import Pipeline
from operators.execution.supervisor import Supervisor
from operators.runtime import Runtime
from tests.support.runs import ROOT


def given(overrides):
    settings = loading.load("portable", overrides)
    plan = plan_pools([Node(8, 1)], ["asr", "reasoning"], settings, 1)
    return [step.spec.runtime.gpus for step in Pipeline(settings, plan).steps()[1:]]


def test_operators_are_told_what_they_were_given():
    assert given({}) == [0.5, 0.5]
    assert given({"asr.gpus": 0}) == [0, 1]
    assert given({"asr.gpus": 0, "cluster.pretend_gpus": True}) == [0, None]
    assert given({"asr.gpus": 0.5, "reasoning.backend": "turn-taking", "reasoning.gpus": 0.5}) == [0.5, None]


def test_a_stage_without_a_gpu_is_shown_none(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    supervisor = Supervisor(OperatorSpec("asr", "tests.support.faulty:SeenGpus", Settings(), Runtime(gpus=0), 60))
    [timing] = supervisor(Batch(())).timings
    supervisor.close()
    assert timing.details == {"visible": ""}


@pytest.mark.parametrize(
    ("built_for", "driver", "told"),
    [
        (None, 13, "built without CUDA"),
        ("13.0", None, "NVIDIA_VISIBLE_DEVICES=all"),
        ("13.0", 11, "supports CUDA 11, and torch needs CUDA 13. Install driver 580 or later"),
        ("13.0", 13, "shows no device"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_an_error_with_its_cause(monkeypatch, built_for, driver, told):
    cuda = SimpleNamespace(is_available=lambda: False)
    torch = SimpleNamespace(__version__="2", version=SimpleNamespace(cuda=built_for), cuda=cuda)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gpus, "driver_cuda", lambda: driver)
    with pytest.raises(ModelError, match=f"{told}.*asr.gpus=0"):
        InProcess(OperatorSpec("asr", "tests.support.faulty:SeenGpus", Settings(), Runtime(gpus=0.3), 60)).start()


@pytest.mark.slow
def test_in_one_process_a_stage_can_stay_on_the_cpu(monkeypatch):
    import torch

    from operators import hardware

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(LocalExecutor, "has_gpu", lambda _: True)
    plan = LocalExecutor().plan(["asr", "people"], loading.load("portable", {"asr.gpus": 0, "people.gpus": 4}), 1)
    assert [pool.gpus for pool in plan.pools] == [0, 1]
    with gpus.given("asr", 0):
        assert (hardware.device().type, hardware.number_type("auto", on_gpu=torch.float16)) == ("cpu", torch.float32)
        assert gpus.ctranslate2_device(1, required=False) == "cpu"
    assert hardware.device().type == "cuda"


@pytest.mark.slow
def test_attention_is_kept_from_cudnn():
    import torch

    from operators import hardware  # noqa: F401

    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_the_cublas_that_ctranslate2_names_is_found_among_pips_packages(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    (folder := tmp_path / "nvidia" / "cublas" / "lib").mkdir(parents=True)
    build = ["cc", "-shared", "-xc", "-", "-Wl,-soname,libcublas.so.12", "-o", folder / "libcublas.so.12"]
    subprocess.run(build, input=b"int stand_in;", check=True)
    script = "from operators import gpus; print(gpus.ctranslate2_device(1, required=True))"
    script += "; import ctypes; ctypes.CDLL('libcublas.so.12')"
    paths = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | paths) == b"cuda\n"


def test_without_it_or_a_gpu_faster_whisper_names_the_remedy(monkeypatch):
    monkeypatch.setattr(gpus, "_CUBLAS", "libcublas.so.0")
    with pytest.raises(ModelError, match="the `cuda` extra"):
        gpus.ctranslate2_device(1, required=False)
    with pytest.raises(ModelError, match="finds no GPU"):
        gpus.ctranslate2_device(0, required=True)
