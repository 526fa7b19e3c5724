"""The driver's scratch index of samples and results. It lives on disk, so memory does not grow with the corpus."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from mmsi.records import Clip, Result, Sample
from mmsi.run.journal import Entry

# The pickles are this process's own, in a private file that SQLite deletes when it closes.
_SCHEMA = """
CREATE TABLE samples (
    position INTEGER PRIMARY KEY, id TEXT UNIQUE, scene TEXT, task TEXT, video TEXT, ending REAL,
    selected INTEGER, sample BLOB
);
CREATE INDEX by_place ON samples (scene, video, ending);
CREATE TABLE videos (video TEXT PRIMARY KEY, version TEXT);
CREATE TABLE entries (id TEXT PRIMARY KEY, failed INTEGER, inputs TEXT, entry BLOB);
"""
_PENDING = "selected AND id NOT IN (SELECT id FROM entries)"


class SampleIndex:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_samples(self, samples: Iterable[tuple[Sample, bool]]) -> None:
        """Every sample of the corpus, each with whether this command selects it."""
        rows = (
            (clip.sample_id, clip.scene, clip.task, clip.video, clip.end, selected, pickle.dumps(sample))
            for sample, selected in samples
            for clip in [sample.clip]
        )
        self._db.executemany("INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)

    def add_versions(self, versions: Iterable[tuple[str, str | None]]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO videos VALUES (?, ?)", versions)

    def add_entries(self, entries: Iterable[Entry]) -> None:
        """A later entry replaces a failure, or an answer made from other inputs. Otherwise the first stays."""
        self._db.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET failed = excluded.failed, inputs = excluded.inputs, entry = excluded.entry "
            "WHERE entries.failed OR entries.inputs != excluded.inputs",
            (
                (entry.result.sample_id, entry.result.failure is not None, repr(entry.inputs), pickle.dumps(entry))
                for entry in entries
            ),
        )

    def forget(self, sample_ids: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM entries WHERE id = ?", ((each,) for each in sample_ids))

    def count(self) -> int:
        return self._one("SELECT count(*) FROM samples WHERE selected")

    def count_pending(self) -> int:
        return self._one(f"SELECT count(*) FROM samples WHERE {_PENDING}")

    def count_failed(self) -> int:
        return self._one("SELECT count(*) FROM samples JOIN entries USING (id) WHERE selected AND failed")

    def count_unselected_entries(self) -> int:
        return self._one("SELECT count(*) FROM samples JOIN entries USING (id) WHERE NOT selected")

    def tasks(self) -> list[str]:
        return list(self._column("SELECT DISTINCT task FROM samples WHERE selected ORDER BY task"))

    def scenes(self, *, pending: bool = False) -> list[str]:
        return list(self._column(f"SELECT DISTINCT scene FROM samples WHERE {_PENDING if pending else 'selected'}"))

    def all_scenes(self) -> Iterator[str]:
        return self._column("SELECT DISTINCT scene FROM samples")

    def videos(self) -> Iterator[str]:
        return self._column("SELECT DISTINCT video FROM samples WHERE selected AND video IS NOT NULL")

    def videos_of_a_few(self, count: int) -> list[str]:
        """The recordings of about `count` samples, spread over the selection."""
        chosen = "SELECT video, row_number() OVER () AS n FROM samples WHERE selected AND video IS NOT NULL"
        step = max(1, self.count() // count)
        return list(self._column(f"SELECT video FROM ({chosen}) WHERE n % ? = 0", step))

    def version(self, video: str | None) -> str | None:
        return self._one("SELECT version FROM videos WHERE video = ?", video)

    def sample(self, sample_id: str) -> Sample:
        return pickle.loads(self._one("SELECT sample FROM samples WHERE id = ?", sample_id))

    def entry(self, sample_id: str) -> Entry | None:
        stored = self._one("SELECT entry FROM entries WHERE id = ?", sample_id)
        return pickle.loads(stored) if stored else None

    def selected(self) -> Iterator[Sample]:
        return map(pickle.loads, self._column("SELECT sample FROM samples WHERE selected ORDER BY position"))

    def pending(self) -> Iterator[Clip]:
        """By scene, recording and end."""
        rows = self._column(f"SELECT sample FROM samples WHERE {_PENDING} ORDER BY scene, video, ending, position")
        return (pickle.loads(row).clip for row in rows)

    def of_scene(self, scene: str) -> Iterator[Sample]:
        """Selected or not, by recording and end."""
        query = "SELECT sample FROM samples WHERE scene = ? ORDER BY video, ending, position"
        return map(pickle.loads, self._column(query, scene))

    def stored(self) -> Iterator[tuple[Sample, Entry]]:
        """The selected samples that have ended, in the manifest's order."""
        query = "SELECT sample, entry FROM samples CROSS JOIN entries USING (id) WHERE selected ORDER BY position"
        return ((pickle.loads(sample), pickle.loads(entry)) for sample, entry in self._db.execute(query))

    def finished(self) -> Iterator[tuple[Sample, Result]]:
        return ((sample, entry.result) for sample, entry in self.stored())

    def answered_but_gone(self) -> Iterator[str]:
        return self._column("SELECT id FROM entries WHERE NOT failed AND id NOT IN (SELECT id FROM samples)")

    def _column(self, query: str, *values: object) -> Iterator[Any]:
        return (row[0] for row in self._db.execute(query, values))

    def _one(self, query: str, *values: object) -> Any:
        return next(self._column(query, *values), None)
