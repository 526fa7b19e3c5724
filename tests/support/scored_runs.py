"""Stored runs with chosen results, made without Ray or any model."""

import csv
from contextlib import closing

from jobs.evaluation.scoring import score_predictions, score_stored
from jobs.runner.options import Request
from jobs.runner.workload import Workload
from mmsi.corpus import open_corpus
from mmsi.records import Answer, Clip, Cues, Result, Sample
from mmsi.run import layout, record
from mmsi.run.journal import Entry, Journal
from mmsi.settings import Settings

NO_SENTENCE_MODEL = {"metrics.sentence_model": None}


def sample(answer="Ann", task="sti", scene="game", sample_id="s", gold=None, **labels):
    return Sample(Clip(sample_id, scene, task, None), 1, answer=answer, gold=gold or Cues(), **labels)


def answered(name, cues=None, task="sti", sample_id="s", **fields):
    return Result(sample_id, task, cues or Cues(), Answer(name, **fields))


def stored_run(corpus, run, results, overrides=NO_SENTENCE_MODEL, **changes):
    """As `mmsi eval` leaves it, had its tools found `results`. `changes` go into run.json."""
    corpus, run = str(corpus), str(run)
    opened = open_corpus(corpus, need_video=False)
    workload = Workload(opened, Request(corpus), opened.samples())
    journal = Journal(run, "test")
    with closing(workload.index):
        workload.look_at_recordings(needed=False)
        workload.look_at_references(workload.index.scenes())
        for result in results:
            journal.add(Entry(workload.inputs_of(workload.index.sample(result.sample_id).clip), result))
    journal.flush()
    content = {
        **dict.fromkeys(("version", "references", "split", "limit")),
        "format_version": 1,
        "status": "running",
        "run_id": "test",
        "started": "2030-01-01T00:00:00+00:00",
        "seconds": 10.0,
        "corpus": opened.manifest,
        "demo": False,
        "profile": "portable",
        "warnings": [],
        "counts": {},
        "stages": {"asr": {"seconds": 4.0, "load_seconds": 1.0}},
        "models": {},
        "cues": {"source": "tools", "perceived_by": {"asr": {}, "speaker": {}, "people": {}}},
        "settings": Settings().model_dump(mode="json"),
        "fingerprints": {"reasoning": {"--cues": "tools"}},
    }
    record.write_json(run, layout.RECORD, content | changes)
    return score_stored(run, Request(corpus, overrides=overrides))


def predicted_run(corpus, run, answers, **options):
    """`answers` is by sample id. The report is left without samples, which is quicker."""
    run.parent.mkdir(parents=True, exist_ok=True)
    table = run.with_name(f"{run.name}.csv")
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("sample_id", "answer"), *answers.items()])
    return score_predictions(str(table), Request(str(corpus), str(run), overrides={"report.samples": 0}, **options))
