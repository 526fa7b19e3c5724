"""The names of all that a run's folder holds."""

from typing import Literal

Kind = Literal["evaluation", "labelling", "traces", "cues"]

RECORD = "run.json"
METRICS = "metrics.json"
REPORT = "report.html"
ENROLMENT = "references.jsonl"
QUESTIONS, CORPUS = "questions", "corpus"
CORPUS_FILES = tuple(f"{name}/{table}.jsonl" for name in (QUESTIONS, CORPUS) for table in ("samples", "references"))

JOURNAL = "_journal"
ATTEMPTS = f"{JOURNAL}/attempts"
REQUESTS = f"{JOURNAL}/requests.json"

_ANSWERS = ("answers", "utterances", "people", "faces", "looks", "events", "failures", "warnings", "scores")
TABLES: dict[Kind, tuple[str, ...]] = {
    "evaluation": _ANSWERS,
    "labelling": (*_ANSWERS, "recordings", "transcripts"),
    "traces": ("traces", "attempts", "failures"),
    "cues": ("utterances", "people", "faces", "looks", "failures", "warnings"),
}
FILES: dict[Kind, tuple[str, ...]] = {
    "evaluation": (METRICS, REPORT),
    "labelling": (METRICS, REPORT, *CORPUS_FILES),
    "traces": (),
    "cues": (),
}
RESERVED_NAMES = frozenset({QUESTIONS, CORPUS, "references", "reviews"}).union(*TABLES.values())
"""The folders that no plug-in's table may take."""


def part(table: str, number: int) -> str:
    return f"{table}/part-{number:05d}.parquet"
