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
    "check": ("check_corpus", "a corpus's problems and how its columns are read, without loading a model"),
    "label": ("run_labelling", "transcripts, questions and model-labelled answers for recordings without a manifest"),
    "score": ("score_run", "score a stored run again, or another system's answers, without inference"),
    "compare": ("compare_runs", "the paired difference between two runs, as a gate; or the trend of many"),
    "sweep": ("run_sweep", "ablation and robustness tables"),
    "traces": ("make_traces", "reasoning traces from a teacher model"),
    "review": ("review_traces", "check and correct labels or traces, in a local page"),
    "train": ("train_lora", "fine-tune a LoRA adapter"),
    "export": ("export_run", "subtitles, RTTM, CSV, a preview video or a training set"),
    "erase": ("erase_participant", "remove a person's voice and face from a run"),
    "serve": ("serve", "answer one clip at a time, over HTTP"),
    "import": ("import_corpus", "turn a public benchmark's files into a corpus"),
    "fetch": ("fetch_models", "download a profile's models, for nodes without internet"),
    "settings": ("list_settings", "every setting, with its value and meaning"),
    "doctor": ("run_doctor", "check that a profile can run on this machine or cluster"),
    "fit-prior": ("fit_prior", "fit the turn-taking prior on a corpus's train split"),
    "assemble-timechat": ("assemble_timechat", "make a TimeChat model's folder"),
}
EXAMPLES = {
    "eval": "my-corpus --output runs/first",
    "check": "my-corpus",
    "label": "videos/ --output runs/labels",
    "score": "my-corpus runs/first",
    "compare": "runs/first runs/second",
    "sweep": "my-corpus --preset inputs --output runs/inputs",
    "traces": "my-corpus --output runs/traces --split train --profile teacher.yaml",
    "review": "runs/traces",
    "train": "my-corpus --output adapters/first",
    "export": "runs/first --format srt --output subtitles",
    "erase": "runs/labels --participant Player1",
    "serve": "--port 8000",
    "import": "charades-sta charades_sta_test.txt --videos videos/ --output charades",
    "fetch": "--profile paper",
    "doctor": "--profile paper",
    "settings": "language",
    "fit-prior": "my-corpus --output prior.json",
    "assemble-timechat": "--random --output models/timechat",
}
PURPOSE = """\
Finds who said what, where they are and whom they mean, in recordings of several people.

examples:
  mmsi eval                                 try it on the bundled demo
  mmsi label videos/ --output runs/labels   transcribe and label your own recordings
  mmsi eval my-corpus --output runs/first   answer and score a corpus's questions"""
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
        text = f"{unknown}usage: mmsi COMMAND [--help]\n\n{PURPOSE}\n\ncommands:\n{listing}"
        print(text, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else REFUSED)
    try:
        run(importlib.import_module(f"jobs.{COMMANDS[name][0]}").main, arguments)
    except SystemExit as ending:
        if not ending.code and {"-h", "--help"}.intersection(arguments):
            print(f"\nexample:\n  mmsi {name} {EXAMPLES[name]}")
        raise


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
