"""Are the labels worth training on? A small language model learns STI from them, and another from the gold answers.

The corpus's `train` is written out as transcripts, without its answers, and labelled. The labeller's prior is fitted on
OTHERS, so that it has seen none of that gold either. Every step resumes.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mmsi.corpus import open_corpus
from mmsi.corpus.writing import write_references, write_samples
from mmsi.exports.subtitles import clock
from mmsi.records import Sample, Utterance

ROOT = Path(__file__).parents[1]
MODEL = {
    "reasoning.model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "reasoning.templates": ROOT / "mmsi/reasoning/templates/compact",
    "reasoning.prior_weight": 0,
}
TRAINING = {"training.learning_rate": 5e-4, "training.batch_size": 2, "training.validation_share": 0}


def mmsi(*arguments: object, **settings: object) -> None:
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    subprocess.run([sys.executable, "-m", "mmsi", *map(str, arguments), *assignments], check=True, stdout=sys.stderr)


def write_transcripts(samples: list[Sample], folder: Path) -> None:
    scenes: dict[str, set[Utterance]] = defaultdict(set)
    for sample in samples:
        scenes[sample.clip.scene].update(sample.gold.utterances)
    folder.mkdir(parents=True, exist_ok=True)
    for scene, turns in scenes.items():
        captions = [
            f"{clock(turn.start)} --> {clock(turn.end)}\n{f'<v {turn.speaker}>' if turn.speaker else ''}{turn.text}"
            for turn in sorted(turns, key=lambda turn: (turn.start, turn.end, turn.text))
        ]
        (folder / f"{scene}.vtt").write_text("\n\n".join(["WEBVTT", *captions]), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS")
    parser.add_argument("others", nargs="+", metavar="OTHERS")
    parser.add_argument("--output", type=Path, required=True, help="a scratch folder; it will hold the corpus's text")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--limit", type=int, default=10_000, help="train each model on this many samples at most")
    parser.add_argument("--every", type=int, default=1, help="test on every Nth sample")
    parser.add_argument("--dtype", default="float32", help="bfloat16 is quicker on a CPU that has it")
    options = parser.parse_args()
    out, corpus = options.output, open_corpus(options.corpus, need_video=False)
    local = ("--executor", "local", "--profile", "portable")
    samples = list(corpus.samples())
    write_transcripts([sample for sample in samples if sample.split == "train"], out / "transcripts")
    scenes = {sample.clip.scene: corpus.participants(sample.clip.scene) for sample in samples}
    answerable = [replace(one, extra={}) for one in samples if one.clip.task == "sti" and one.answer]
    tested = islice((one for one in answerable if one.split == "test"), 0, None, options.every)
    write_samples(str(out / "gold"), [*(one for one in answerable if one.split == "train"), *tested])
    write_references(str(out / "gold"), scenes)

    if not (prior := out / "prior.json").exists():
        mmsi("fit-prior", *options.others, "--afresh", "--start", "dialogue-1", "--output", prior)
    sources = ("--transcripts", out / "transcripts", "--references", out / "gold", "--task", "sti", "--hindsight")
    mmsi(
        "label", *sources, "--reasoner", "turn-taking", *local, "--output", out / "labels", **{"reasoning.prior": prior}
    )

    model = MODEL | {"reasoning.dtype": options.dtype}
    for name in ("labels", "gold", "untuned"):
        adapter = () if name == "untuned" else ("--adapter", out / f"{name}-adapter")
        if adapter:
            training = model | TRAINING | {"training.epochs": options.epochs}
            chosen = ("--cues", "gold", "--limit", options.limit)
            mmsi("train", out / name, *chosen, *local, "--output", adapter[1], **training)
        run = out / f"{name}-test"
        mmsi("eval", out / "gold", "--cues", "gold", "--split", "test", *local, *adapter, "--output", run, **model)
        metrics = json.loads((run / "metrics.json").read_text())
        figures = {key: metrics[key]["sti"] for key in ("accuracy", "accuracy_interval", "scored")}
        print(json.dumps({"trained on": name, **figures, "baselines": metrics["baselines"]}), flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
