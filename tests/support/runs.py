"""Small corpora, and reading a run back the way its users do."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from jobs.runner.options import Request
from mmsi import storage

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "mmsi" / "demo"
TABLES = ("answers", "utterances", "people", "failures")
PLAYERS = ["Player0", "Player1", "Player2"]
NAMES = ("Ann", "Bo", "Cy")


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def spoken_sample(number, sample_id=None, **changes):
    """A sample with gold cues and no media, in which the last speaker answers the one before."""
    before, last = NAMES[number % 3], NAMES[(number + 1) % 3]
    turns = [
        {"speaker": before, "start": number, "end": number + 0.4, "text": f"I drew card {number}."},
        {"speaker": last, "start": number + 0.5, "end": number + 0.9, "text": "Are you sure?"},
    ]
    row = {"sample_id": sample_id or f"s{number}", "scene": "game", "task": "sti", "answer": before}
    return row | {"utterances": turns} | changes


def write_corpus(folder, samples, references=None):
    scenes = dict.fromkeys(sample["scene"] for sample in samples)
    if references is None:
        references = [{"scene": scene, "participant": name} for scene in scenes for name in NAMES]
    storage.write(storage.join(str(folder), "samples.jsonl"), jsonl(samples))
    if references:
        storage.write(storage.join(str(folder), "references.jsonl"), jsonl(references))
    return str(folder)


def copy_demo(folder):
    """Returns the copy's samples and references."""
    for name in storage.files_under(str(DEMO)):
        storage.write(storage.join(str(folder), name), (DEMO / name).read_bytes())
    return [
        [json.loads(line) for line in (DEMO / name).read_text().splitlines()]
        for name in ("samples.jsonl", "references.jsonl")
    ]


def by_rules(corpus, output, **changes):
    """The cheapest real run: gold cues and the turn-taking reasoner."""
    overrides = {"reasoning.backend": "turn-taking"} | changes.pop("overrides", {})
    return Request(str(corpus), str(output), "portable", overrides, **{"cues": "gold"} | changes)


def table(run, name):
    import pyarrow.dataset

    store, path = storage.filesystem(storage.join(str(run), name))
    return pyarrow.dataset.dataset(path, filesystem=store).to_table().to_pylist()


def all_tables(run, digits=3):
    """With numbers rounded, since threads and batches move their last digits."""

    def rounded(value):
        if isinstance(value, dict):
            return {key: rounded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [rounded(item) for item in value]
        return round(value, digits) if isinstance(value, float) else value

    return {name: rounded(table(run, name)) for name in TABLES}


def speakers(turns):
    """In order, without repeats: a pause may split one person's turn."""
    return [name for name, _ in itertools.groupby(turn["speaker"] for turn in turns)]


def stored_json(run, name="run.json"):
    return json.loads(storage.read(storage.join(str(run), name)))


def start_command(*arguments, environment=None, **options):
    command = [sys.executable, str(ROOT / "jobs" / "run_eval.py"), *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | (environment or {}), **streams | options)


def run_command(*arguments, **options):
    with start_command(*arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=900)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)
