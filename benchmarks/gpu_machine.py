"""From a bare GPU machine to a short report: doctor, the device tests, each `paper` model, and the whole pipeline.

It uses the local executor, random weights and no network, and needs the `paper` and `dev` extras and 25 GB in TMPDIR.
Without a GPU the models are tiny, which only shows that the script works. Exits 1 if a step failed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

STEPS = ("doctor", "tests", "models", "reasoning", "pipeline")
DEVICE_TESTS = ("tests/pipeline/test_on_gpu.py", "tests/pipeline/test_devices.py", "tests/reasoning/test_decoding.py")
_OFFLINE = {"HF_HUB_OFFLINE": "1", "MMSI_EXECUTOR": "local", "PYTHONPATH": str(ROOT)}
_LINES_KEPT = 14


def build_models(folder: Path) -> tuple[str, dict[str, object]]:
    """The device, and the settings that choose the checkpoints."""
    import torch

    from benchmarks import paper_models, reasoning
    from mmsi.checkpoints import RANDOM_WEIGHTS_MARKER
    from operators.reasoning.random_qwen import SEVEN_B
    from tests.support import tiny_people, tiny_speech

    on_gpu = torch.cuda.is_available()
    if tiny := not on_gpu:
        paper_models.shrink()
    paper_models.save_whisper(folder / "whisper.pt")
    paper_models.save_yolo(folder / "yolo.pt")
    chat = reasoning.build(reasoning.SMALL if tiny else SEVEN_B)
    for part in (chat.model, chat.processor):
        part.save_pretrained(folder / "qwen")
    for marked in (folder, folder / "qwen"):
        (marked / RANDOM_WEIGHTS_MARKER).touch()
    settings: dict[str, object] = {
        "allow_random_weights": True,
        "asr.model": folder / "whisper.pt",
        "speaker.model": tiny_speech.tiny_ecapa(folder / "ecapa", paper_models.ECAPA),
        "people.detector": folder / "yolo.pt",
        "people.appearance": tiny_people.tiny_osnet(folder / "osnet"),
        "reasoning.model": folder / "qwen",
        "reasoning.max_new_tokens": 8 if tiny else reasoning.TRACE_TOKENS,  # Random weights never stop.
        "metrics.sentence_model": "null",
    }
    settings |= {"people.frames": 1, "reasoning.frame_size": 112} if tiny else {}
    settings |= {} if on_gpu else {"cluster.gpus": 0}
    device = torch.cuda.get_device_name() if on_gpu else "No GPU"
    return f"{device}, torch {torch.__version__}, {'tiny' if tiny else 'full-size'} models", settings


def commands(corpus: str, settings: dict[str, object], tiny: bool) -> dict[str, list[str]]:
    chosen = ["--profile=paper", *(f"--set={key}={value}" for key, value in settings.items())]
    return {
        "doctor": ["jobs/run_doctor.py", corpus, *chosen],
        "tests": ["-m", "pytest", "-q", *DEVICE_TESTS],
        "models": ["benchmarks/paper_models.py", *["--tiny"] * tiny],
        "reasoning": ["benchmarks/reasoning.py", *["--mode=direct", "--scenes=1", "--plain-samples=1"] * tiny],
        "pipeline": ["benchmarks/pipeline.py", corpus, "--only=product", "--only=recipe", *chosen],
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default=str(ROOT / "mmsi" / "demo"), help="by default, the demo")
    parser.add_argument("--only", choices=STEPS, action="append", help="repeatable; by default, all")
    parser.add_argument("--output", type=Path, default=Path("runs/gpu-machine"), help="for report.md and the logs")
    arguments = parser.parse_args(argv)
    arguments.output.mkdir(parents=True, exist_ok=True)
    os.environ.update(_OFFLINE)
    failed = []
    with tempfile.TemporaryDirectory() as folder, (arguments.output / "report.md").open("w") as report:

        def tell(text: str) -> None:
            for stream in (sys.stdout, report):
                print(f"{text}\n", file=stream, flush=True)

        # In a process of its own, which gives the GPU's memory back.
        with ProcessPoolExecutor(1, get_context("spawn")) as builder:
            machine, settings = builder.submit(build_models, Path(folder)).result()
        tell(f"# {machine}\n\nThe weights are random, so only times and passes mean anything.")
        steps = commands(os.path.abspath(arguments.corpus), settings, tiny="cluster.gpus" in settings)
        for step in arguments.only or STEPS:
            began = time.monotonic()
            done = subprocess.run([sys.executable, *steps[step]], cwd=ROOT, capture_output=True, text=True)
            (arguments.output / f"{step}.log").write_text(done.stderr + done.stdout)
            failed += [step] * bool(done.returncode)
            said = (done.stderr * bool(done.returncode) + done.stdout).strip().splitlines()[-_LINES_KEPT:]
            ending = f"exit {done.returncode}" if done.returncode else "passed"
            tell("\n".join([f"## {step}: {ending}, in {time.monotonic() - began:.0f} s", "", "```", *said, "```"]))
    print(json.dumps({"failed": failed, "report": str(arguments.output / "report.md")}))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
