"""Temporal corpora and predictions, made up or from beside the checkout."""

import json

import pytest

from jobs.import_corpus import main as import_corpus
from jobs.score_run import main as score
from mmsi.corpus import open_corpus
from tests.support.manifests import write_jsonl
from tests.support.shared_data import SHARED


def shared_temporal(name):
    path = SHARED / "temporal" / name
    if not path.exists():
        pytest.skip(f"{name} is not in {SHARED / 'temporal'}")
    return path


def row(sample_id, task="grounding", events=((0, 10),), **columns):
    """A row of the samples table. An event is (start, end), with its caption or else its score."""
    gold = [
        {"start": start, "end": end, **{"text" if isinstance(each, str) else "score": each for each in more}}
        for start, end, *more in events
    ]
    return {"sample_id": sample_id, "task": task, "query": "a door opens", "events": gold, **columns}


def scored(corpus, run, predictions, *options, meteor="substitute"):
    """`mmsi score` on a file of predictions, or on its rows. Returns metrics.json."""
    if isinstance(predictions, list):
        write_jsonl(run.with_suffix(".jsonl"), predictions)
        predictions = run.with_suffix(".jsonl")
    settings = ["--set", f"metrics.meteor={meteor}", "--set", "report.samples=8", *options]
    assert score([str(corpus), "--predictions", str(predictions), "--output", str(run), *settings]) == 0
    return json.loads((run / "metrics.json").read_text())


def imported(name, source, corpus, *options):
    """`mmsi import`. Returns the samples, as the corpus's reader sees them."""
    assert import_corpus([name, str(source), "--output", str(corpus), *map(str, options)]) == 0
    return list(open_corpus(str(corpus), need_video=False).samples())
