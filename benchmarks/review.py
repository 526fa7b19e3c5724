"""The review of labels: how often its audit's interval holds, and how fast a large run opens."""

import argparse
import json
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

import mmsi
from jobs.labelling.reviewing import LabelSession
from mmsi.corpus import open_corpus
from mmsi.exports.subtitles import clock
from mmsi.labelling.audit import Audit, Decisions, estimate
from mmsi.labelling.published import Published
from mmsi.labelling.reviews import Reviews

_GAP = 100  # Seconds between two samples in one transcript: longer than a clip, so that neither sees the other.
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
    """From the command's start to its first question. The run is kept in `folder`, for another time."""
    for number in range(labels // 500):
        turns = [(2.0 * n, 2.0 * n + 1.8, f"Player{n % 3}", _TALK[n % 4]) for n in range(501)]
        _write(folder / "calls" / f"{number}.vtt", turns)
    run = str(folder / "run") if (folder / "run" / "report.html").exists() else _label(folder, nobody=False)
    for _ in range(5):
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "mmsi", "review", run], stdout=subprocess.PIPE, text=True
        ) as server:
            assert server.stdout
            url = re.findall(r"http\S+", server.stdout.readline())[0]
            card = json.load(urllib.request.urlopen(f"{url}labels/card?queue=unsure"))
            print(f"{card['of']:,} answers: the first is served after {time.perf_counter() - began:.2f} s")
            server.terminate()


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
    parser.add_argument("place", help="for coverage, a corpus with gold turns; for opening, a folder to work in")
    parser.add_argument("--scenes", type=int, help="only the first so many")
    parser.add_argument("--audited", type=int, default=100)
    parser.add_argument("--labels", type=int, default=100_000)
    options = parser.parse_args(argv)
    if options.what == "opening":
        opening(Path(options.place), options.labels)
    else:
        with TemporaryDirectory() as folder:
            print(coverage(options.place, Path(folder), options.scenes, options.audited, 100))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
