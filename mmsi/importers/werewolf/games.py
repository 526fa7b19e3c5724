"""The benchmark's text files, read into games."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from mmsi import storage
from mmsi.corpus.limits import MAX_CLIP_SECONDS, MAX_PARTICIPANTS
from mmsi.corpus.problems import Problems, did_you_mean, shown
from mmsi.importers.imported import Notes
from mmsi.importers.werewolf.layout import Layout
from mmsi.importers.werewolf.transcripts import Labels, Question, read_transcript, timed_turns, unreadable
from mmsi.records import Utterance

WINDOW_TURNS = 5
_NAME = re.compile(r"[^/\\\x00-\x1f]+_[^/\\\x00-\x1f]+")


@dataclass(frozen=True, slots=True)
class Game:
    name: str
    split: str
    players: Sequence[str]
    turns: Sequence[Utterance]
    questions: Sequence[Question]

    def window(self, asked: Question) -> tuple[Utterance, ...]:
        """The question and the turns before it, except those mistimed to end after it."""
        question = self.turns[asked.turn]
        before = self.turns[max(0, asked.turn - WINDOW_TURNS + 1) : asked.turn]
        earliest = question.end - MAX_CLIP_SECONDS
        kept = [turn for turn in before if turn.start >= earliest and turn.end < question.end]
        return (*sorted(kept, key=lambda turn: turn.start), question)


def read_games(layout: Layout, problems: Problems, notes: Notes) -> Iterator[Game]:
    read_meta = cache(lambda video: read_object(storage.join(layout.meta, f"{video}.json"), problems))
    for name, split in _splits(layout.splits, problems).items():
        video, game = _parts(name, layout.meta)
        players = _players(read_meta(video), game, storage.join(layout.meta, f"{video}.json"), problems)
        plain, labelled = (storage.join(folder, f"{name}.txt") for folder in (layout.transcripts, layout.labelled))
        lines, labelled_lines = read_transcript(plain, problems), read_transcript(labelled, problems)
        if lines is None or labelled_lines is None or not players:
            continue
        for earlier, line in pairwise(lines):
            if line.start < earlier.start:
                notes.add("Lines that start before the line above, kept as timed", f"{plain}, line {line.number}")
        questions = list(Labels(labelled, players, problems, notes).questions(lines, labelled_lines))
        yield Game(name, split, players, timed_turns(lines), questions)


def read_object(location: str, problems: Problems) -> dict[str, Any] | None:
    try:
        content = json.loads(storage.read(location))
    except OSError as error:
        problems.add(location, None, "file", unreadable(error))
    except (ValueError, RecursionError) as error:
        fault = f"this is not valid JSON ({error}). Correct it, or download the file again."
        problems.add(location, getattr(error, "lineno", None), "json", fault)
    else:
        if isinstance(content, dict):
            return content
        problems.add(location, None, "json", "it must hold one JSON object, in {...}. Download the file again.")
    return None


def _splits(location: str, problems: Problems) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split, names in (read_object(location, problems) or {}).items():
        if not isinstance(names, list):
            problems.add(location, None, "split", f'{shown(split)} is no list. Write {{"test": ["VIDEO_Game1", ...]}}.')
            continue
        for name in names:
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                problems.add(location, None, "name", f"{shown(name)} is no game's name. Write it as VIDEO_Game1.")
            elif splits.setdefault(name, split) != split:
                problems.add(
                    location, None, "twice", f"{shown(name)} is in {splits[name]} and {split}. Keep it in one."
                )
    return splits


def _parts(name: str, meta: str) -> tuple[str, str]:
    """The video and the game. Ego4D's names add a camera after them, and a video's own name may hold a _."""
    parts = name.split("_")
    readings = [("_".join(parts[:index]), parts[index]) for index in range(1, len(parts))]
    return next((pair for pair in readings if storage.exists(storage.join(meta, f"{pair[0]}.json"))), readings[0])


def _players(meta: dict[str, Any] | None, game: str, location: str, problems: Problems) -> list[str]:
    if meta is None:
        return []
    entry = meta.get(game)
    names = entry.get("playerNames") if isinstance(entry, dict) else None
    if isinstance(names, list) and 0 < len(names) <= MAX_PARTICIPANTS:
        return [f"Player{number}" for number in range(len(names))]
    hint = "" if game in meta else did_you_mean(game, meta)
    problems.add(location, None, "players", f"{shown(game)} has no playerNames.{hint} Add the list of its players.")
    return []
