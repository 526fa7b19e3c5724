"""The review of labels: how often its audit's interval holds, and how fast a large run opens."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import mmsi
from jobs.labelling.reviewing import LabelSession
from mmsi.corpus import open_corpus
from mmsi.exports.subtitles import clock
from mmsi.grouping import groups
from mmsi.labelling.audit import Audit, Decisions, estimate
from mmsi.labelling.published import Published
from mmsi.labelling.reviews import Reviews
from mmsi.run import layout

_GAP = 100  # Seconds between two samples in one transcript: longer than a clip, so that neither sees the other.
_EACH = 500
_TALK = ("I looked at the two cards, did you?", "What did you see there?", "Can you show it?", "Why do you ask?")


@dataclass(frozen=True, slots=True)
class Coverage:
    labels: int
    precision: float
    covered: int
    mean_width: float


def coverage(corpus: str, folder: Path, scenes: int | None, audited: int, draws: int) -> Coverage:
    """A scene's STI samples become a transcript, which is labelled. A script then decides each label from gold."""
    by_scene = defaultdict(list)
    for sample in open_corpus(corpus, need_video=False, enrols=False).samples():
        if sample.clip.task == "sti" and sample.is_labelled:
            by_scene[sample.clip.scene].append(sample)
    gold = {}
    for number, samples in enumerate(list(by_scene.values())[:scenes]):
        turns, start = [], 0.0
        for sample in samples:
            shift = start - sample.gold.utterances[0].start
            turns += [
                (turn.start + shift, turn.end + shift, turn.speaker, turn.text) for turn in sample.gold.utterances
            ]
            gold[f"{number}.vtt", round(turns[-1][1], 1)], start = sample.answer, turns[-1][1] + _GAP
        _write(folder / "calls" / f"{number}.vtt", turns)
    run = _label(folder)

    # The labels of a sample's earlier turns have no gold, so they are outside the population.
    published = Published(run)
    meant = {
        name: gold[key]
        for name, one in published.listed.items()
        if one.could_be_label and (key := (name.rpartition("@")[0], round(published.clip(name).end or 0, 1))) in gold
    }
    with closing(LabelSession(run)) as session:
        for name, answer in meant.items():
            card = session.card("all", name)
            offered = {who["name"] for who in card["people"]} - {card["speaker"]}
            session.decide(name, card["revision"], answer if answer in offered else None)
    published.listed = {name: published.listed[name] for name in meant}
    truth = sum(one.answer == meant[name] for name, one in published.listed.items()) / len(meant)
    decisions, intervals = Decisions(published, Reviews(run)), []
    for seed in range(draws):
        audit = Audit(decisions, seed)
        if found := estimate([right for _, right in audit.graded(audit.sample()[0][:audited])]):
            intervals.append(found)
    widths = sum(each.high - each.low for each in intervals)
    return Coverage(len(meant), truth, sum(each.low <= truth <= each.high for each in intervals), widths / draws)


def opening(folder: Path, labels: int) -> None:
    """One transcript is labelled, and what the review reads is repeated under other recordings' names."""
    _write(folder / "calls" / "talk.vtt", [(2 * n, 2 * n + 1.8, f"Player{n % 3}", _TALK[n % 4]) for n in range(_EACH)])
    run, copies = _label(folder, nobody=False), [f"talk{number}" for number in range(labels // _EACH)]
    for name in layout.CORPUS_FILES:
        text = Path(run, name).read_text()
        Path(run, name).write_text("".join(text.replace("talk.vtt", f"{copy}.vtt") for copy in copies))
    for name in ("answers", "utterances"):
        table = pq.read_table(file := Path(run, layout.part(name, 0)))
        with pq.ParquetWriter(file, table.schema, compression="zstd") as writer:
            for group in groups(copies, 4):  # Row groups as large as a run's.
                writer.write_table(pa.concat_tables(_renamed(table, copy) for copy in group))
    for _ in range(5):
        began, used = time.perf_counter(), sum(os.times()[2:4])
        with subprocess.Popen(
            [sys.executable, "-m", "mmsi", "review", run], stdout=subprocess.PIPE, text=True
        ) as server:
            assert server.stdout
            url = re.findall(r"http\S+", server.stdout.readline())[0]
            card = json.load(urllib.request.urlopen(f"{url}labels/card?queue=unsure"))
            seconds = time.perf_counter() - began
            server.kill()
        processor = sum(os.times()[2:4]) - used
        print(f"{card['of']:,} answers: the first is served after {seconds:.2f} s ({processor:.2f} s of CPU)")
    with closing(LabelSession(run)) as session:
        card = session.card("audit")
        began = time.perf_counter()
        session.decide(card["sample_id"], card["revision"], None)
        session.card("audit", card["sample_id"], "open")
        print(f"A decision and the next question: {time.perf_counter() - began:.2f} s")
    print(f"corpus/ has it after {time.perf_counter() - began:.1f} s")


def _renamed(table: pa.Table, name: str) -> pa.Table:
    for column in {"sample_id", "scene"}.intersection(table.column_names):
        renamed = pc.replace_substring(table[column], "talk.vtt", f"{name}.vtt")
        table = table.set_column(table.column_names.index(column), table.field(column), renamed)
    return table


def _write(file: Path, turns: Sequence[tuple[float, float, str | None, str]]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    blocks = (f"{clock(start)} --> {clock(end)}\n<v {who}>{text}" for start, end, who, text in turns)
    file.write_text("\n\n".join(["WEBVTT", *blocks]))


def _label(folder: Path, nobody: bool = True) -> str:
    calls, settings = str(folder / "calls"), {"report.faces": False, "reasoning.nobody": nobody}
    return mmsi.label(
        calls,
        str(folder / "run"),
        transcripts=calls,
        tasks=["sti"],
        executor="local",
        profile="portable",
        reasoner="turn-taking",
        settings=settings,
    ).uri


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("coverage", "opening"))
    parser.add_argument("place", help="for coverage, a corpus with gold turns; for opening, a new folder to work in")
    parser.add_argument("--scenes", type=int, help="only the first so many")
    parser.add_argument("--audited", type=int, default=100)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--labels", type=int, default=100_000)
    options = parser.parse_args(argv)
    if options.what == "opening":
        opening(Path(options.place), options.labels)
    else:
        with TemporaryDirectory() as folder:
            print(coverage(options.place, Path(folder), options.scenes, options.audited, options.draws))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
