"""The commands that wrote the stored folders, and the one function through which tests run a command."""

import io
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

from jobs import cli

MODEL = (
    "--profile portable --set allow_random_weights=true --set reasoning.model=format-1-inputs/qwen "
    "--set reasoning.dtype=float32 --set reasoning.frame_size=56"
)
TOOLS = (
    "--set asr.model=openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb --set asr.dtype=float32 "
    "--set people.detector=format-1-inputs/detr --set people.appearance=format-1-inputs/dinov2 "
    "--set people.dtype=float32 --set people.frame_size=64 --set people.frames=2"
)
_SPOKEN = "format-1-inputs/spoken"
_ADAPTER = "--adapter format-1-adapter/finished"
_LORA = "--set training.rank=2 --set training.learning_rate=0.01"

EVALUATE = f"eval format-1-evaluation/corpus {MODEL} {TOOLS} --set report.samples=1"
LABEL = f"label format-1-labelling/videos --output format-1-labelling/run {MODEL} {TOOLS} {_ADAPTER}"
TRACES = (
    "traces format-1-traces/corpus --output format-1-traces/run --cues gold --profile portable "
    "--reasoner openai --set reasoning.model=teacher --set traces.tries=2"
)
TRAIN = f"train {_SPOKEN} --cues gold {MODEL} {_LORA} --set training.validation_share=0.25"
TRAIN_ON_TOOL_CUES = f"train format-1-evaluation/corpus --output format-1-tool-cues/run {MODEL} {TOOLS} {_LORA}"
ASK_BASE_MODEL = f"eval {_SPOKEN} --split test --cues gold {MODEL} --set reasoning.prior_weight=0"
ASK_ADAPTER = f"{ASK_BASE_MODEL} {_ADAPTER}"
FIT_PRIOR = "fit-prior format-1-prior/corpus --output format-1-prior/prior.json"
ASK_PRIOR = (
    "eval format-1-prior/corpus --split test --cues gold --profile portable "
    "--reasoner turn-taking --set reasoning.prior=format-1-prior/prior.json"
)


def mmsi(command, *, code=0):
    """Runs a command line in this process, checks its exit code, and returns what it printed."""
    arguments = command.split()
    out, err = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        # As a variable, which the first release ignores.
        on_local = mock.patch.dict(os.environ, MMSI_EXECUTOR="local")
        with on_local, mock.patch.object(sys, "argv", ["mmsi", *arguments]), redirect_stdout(out), redirect_stderr(err):
            cli.main()
    except SystemExit as ended:
        found = ended.code
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert found == code, f"exit code {found}, not {code}:\n{out.getvalue()}{err.getvalue()}"
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())
