"""The `mmsi` command: finds the job's file, and turns the way it ends into an exit code."""

import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from mmsi import storage
from mmsi.errors import Refusal, Stopped

COMMANDS = {
    "eval": ("run_eval", "cues, answers and metrics for a corpus; with none, the bundled demo"),
    "label": ("run_labelling", "transcripts, questions and model-labelled answers for recordings without a manifest"),
    "score": ("score_run", "score a stored run again, or another system's answers, without inference"),
    "compare": ("compare_runs", "the paired difference between two runs, as a gate; or the trend of many"),
    "sweep": ("run_sweep", "ablation and robustness tables"),
    "traces": ("make_traces", "reasoning traces from a teacher model"),
    "review": ("review_traces", "accept, edit or discard traces, in a local page"),
    "train": ("train_lora", "fine-tune a LoRA adapter"),
    "export": ("export_run", "subtitles, RTTM, CSV, a preview video or a training set"),
    "serve": ("serve", "answer one clip at a time, over HTTP"),
    "import": ("import_corpus", "turn a public benchmark's files into a corpus"),
    "fetch": ("fetch_models", "download a profile's models, for nodes without internet"),
    "doctor": ("run_doctor", "check that a profile can run on this machine or cluster"),
    "fit-prior": ("fit_prior", "fit the turn-taking prior on a corpus's train split"),
    "assemble-timechat": ("assemble_timechat", "make a TimeChat model's folder"),
}
REFUSED = 2
TOO_MANY_FAILURES = 3


def main() -> NoReturn:
    name, *arguments = sys.argv[1:] or [""]
    if name == "--version":
        from importlib.metadata import version

        print(version("omni-mmsi"))
        sys.exit(0)
    if name not in COMMANDS:
        asked = name in ("-h", "--help")
        listing = "\n".join(f"  {command:<18} {purpose}" for command, (_, purpose) in COMMANDS.items())
        unknown = "" if asked or not name else f"mmsi: unknown command {name!r}\n"
        print(f"{unknown}usage: mmsi COMMAND [--help]\n\n{listing}", file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else REFUSED)
    run(importlib.import_module(f"jobs.{COMMANDS[name][0]}").main, arguments)


def run(job: Callable[[Sequence[str] | None], int], arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Under an ASCII locale, an accented name must not end the job.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        code = job(arguments)
    except (Refusal, Stopped) as error:
        print(f"mmsi: {storage.redact(str(error))}", file=sys.stderr)
        code = REFUSED if isinstance(error, Refusal) else 1
    except KeyboardInterrupt as interruption:
        print("mmsi: interrupted. Finished work is stored; the same command continues from there.", file=sys.stderr)
        code = 128 + (interruption.args[0] if interruption.args else signal.SIGINT)
    except Exception as error:
        if not storage.is_transient(error):
            raise
        cause = storage.redact(f"{type(error).__name__}: {error}")
        print(f"mmsi: storage failed ({cause}). Once it is back, run the same command again.", file=sys.stderr)
        code = 1
    sys.exit(code)


def _interrupt(number: int, _: object) -> NoReturn:
    # A second signal must not cut short the seconds that it takes to store results and stop Ray.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt(number)
