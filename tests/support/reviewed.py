"""Labelling runs that are made in a moment, from transcripts, and a reviewer without a page."""

import json

import mmsi
from mmsi import storage

QUICK = {"executor": "local", "profile": "portable", "reasoner": "turn-taking"}
TALK = [
    ("Bo", "I looked at the two cards in the middle."),
    ("Cy", "I swapped my card with one of those."),
    ("Ann", "And what did you see?"),
    ("Bo", "I saw a wolf and a villager."),
    ("Ann", "Dee, do you believe that?"),
    ("Dee", "Not at all. Why did you ask?"),
    ("Cy", "Bo, can you show it?"),
]


def write_talk(path, talk=TALK):
    def clock(seconds):
        return f"{seconds // 60:02}:{seconds % 60:02}"

    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = [f"{clock(2 * n)}.000 --> {clock(2 * n + 1)}.800\n<v {who}>{text}" for n, (who, text) in enumerate(talk)]
    path.write_text("\n\n".join(["WEBVTT", *blocks]))
    return path.parent


def label(folder, run, **options):
    options = {"settings": {"report.faces": False}} | options
    return mmsi.label(folder, run, transcripts=folder, **QUICK, **options)


def corpus_rows(run, table="samples"):
    return [json.loads(line) for line in storage.read(f"{run}/corpus/{table}.jsonl").splitlines()]


def decide(session, sample, answer):
    return session.decide(sample, session.card("all", sample)["revision"], answer)


def rename(session, sample, **names):
    return session.rename(sample, session.card("all", sample)["names_revision"], names)


def ids(run):
    return [json.loads(line)["sample_id"] for line in storage.read(f"{run}/questions/samples.jsonl").splitlines()]
