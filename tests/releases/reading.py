"""Reading stored folders as a user would, without the code under test."""

import csv
import json
from pathlib import Path

import pyarrow.parquet as pq


def rows(run, name):
    return pq.read_table(Path(run, name)).to_pylist()


def tables(run, names=("answers", "utterances", "people", "failures")):
    return {name: rows(run, name) for name in names}


def like(new, old):
    """`new` cut down to the keys that `old` has, at any depth: a later release may add columns, but not change any."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: like(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list):
        return [*map(like, new, old), *new[len(old) :]]
    return new


def probabilities(run):
    return {
        (row["sample_id"], candidate["participant"]): candidate["probability"]
        for row in rows(run, "answers")
        for candidate in row["candidates"]
    }


def document(file):
    return json.loads(Path(file).read_text())


def lines(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def sheet(file):
    with open(file, encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def files(folder):
    return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
