"""Copies of the stored folders that a job can continue. They change only what the release tied to a place or a time."""

import gzip
import hashlib
import json
import lzma
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_STORED = Path(__file__).parent
WRITTEN_IN = "/tmp/mmsi-release"
_RECORDED_AT = 1_700_000_000
_RECORDINGS = (
    "format-1-evaluation/corpus/monday.mp4",
    "format-1-evaluation/corpus/tuesday.mp4",
    "format-1-labelling/videos/monday.mp4",
)


def copy_release(root):
    for folder in _STORED.glob("format-1-*"):
        shutil.copytree(folder, root / folder.name)
    for packed in list(root.glob("format-1-*/**/*.xz")):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
    for name in _RECORDINGS:
        add_recording(root / name)
    _move_labelling(root / "format-1-labelling" / "run", str(root))


def pack(folder):
    """Compresses the largest files, which `copy_release` restores byte for byte."""
    for file in (*folder.rglob("*.html"), *folder.rglob("*.wav")):
        file.with_name(f"{file.name}.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()


def add_recording(file):
    """All recordings are one file. A run knows each by its size and its time, which git does not keep."""
    _record(file, (_STORED / "format-1-inputs" / "game.mp4").read_bytes())


def blank_recording(file):
    """A run takes it for the same file, but any work on it would now fail."""
    _record(file, bytes(file.stat().st_size))


def move_teacher(run, url):
    """A resume compares the teacher's URL, and the port that it had may be taken."""
    _replace(run / "run.json", json.loads((run / "run.json").read_text())["settings"]["reasoning"]["url"], url)


def _record(file, content):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content)
    os.utime(file, (_RECORDED_AT, _RECORDED_AT))


def _move_labelling(run, root):
    """Its tables name recordings by absolute path, and each answer's `media` digest covers that path."""
    digests = {}
    for line in (run / "questions" / "samples.jsonl").read_text().splitlines():
        question = json.loads(line)
        moved = question["video"].replace(WRITTEN_IN, root)
        rest = f"{os.path.getsize(moved)}:{float(_RECORDED_AT)}", question["start"], question["end"]
        digests[_digest(question["video"], *rest)] = _digest(moved, *rest)
    for file in run.glob(f"_journal/{json.loads((run / 'run.json').read_text())['run_id']}-*.jsonl.gz"):
        text = gzip.decompress(file.read_bytes()).decode()
        for was, now in digests.items():
            text = text.replace(was, now)
        file.write_bytes(gzip.compress(text.encode()))

    for file in (run / "run.json", *run.glob("*/*.jsonl")):
        _replace(file, WRITTEN_IN, root)
    (file,) = run.glob("recordings/*.parquet")
    stored = pq.read_table(file)
    rows = [row | {"video": row["video"].replace(WRITTEN_IN, root)} for row in stored.to_pylist()]
    pq.write_table(pa.Table.from_pylist(rows, stored.schema), file)


def _digest(*parts):
    """The release's formula, repeated here so that it cannot change along with the code."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _replace(file, was, now):
    file.write_bytes(file.read_bytes().replace(was.encode(), now.encode()))
