"""Finds duplicate ids and unlisted scenes. The rows are kept in SQLite, so that memory does not grow."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class UnlistedScene:
    """A scene that samples use and the references do not mention."""

    name: str
    first_row: int
    samples: int
    has_recording: bool
    shares_recording: bool  # With a sample of a listed scene.
    answers: tuple[str, ...]


class SeenRows:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # No name: a temporary file, which SQLite removes.
        self._database.execute("CREATE TABLE samples (row INTEGER PRIMARY KEY, id, video, unlisted_scene, answer)")

    def close(self) -> None:
        self._database.close()

    def add(self, row: int, sample_id: str | None, video: str | None, unlisted: str | None, answer: str | None) -> None:
        self._database.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?)", (row, sample_id, video, unlisted, answer))

    def duplicates(self) -> Iterator[tuple[int, str, int]]:
        """Each row that repeats an id, with the id and the row that first had it."""
        return self._database.execute(
            """SELECT row, id, first FROM samples
               JOIN (SELECT id, min(row) AS first FROM samples GROUP BY id HAVING count(id) > 1) USING (id)
               WHERE row > first ORDER BY row"""
        )

    def unlisted_scenes(self) -> Iterator[UnlistedScene]:
        scenes = self._database.execute(
            """SELECT unlisted_scene, min(row), count(*), count(video),
                      max(video IN (SELECT video FROM samples WHERE unlisted_scene IS NULL AND video IS NOT NULL)),
                      json_group_array(DISTINCT answer)
               FROM samples WHERE unlisted_scene IS NOT NULL GROUP BY unlisted_scene ORDER BY min(row)"""
        )
        for name, first_row, samples, recordings, shared, answers in scenes:
            named = tuple(filter(None, json.loads(answers)))
            yield UnlistedScene(name, first_row, samples, bool(recordings), bool(shared), named)
