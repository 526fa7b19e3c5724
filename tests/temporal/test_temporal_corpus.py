import csv
import json

import pytest

from mmsi.corpus import open_corpus
from mmsi.corpus.writing import write_samples
from mmsi.records import Event
from tests.support.manifests import refusal, sample, write_corpus

ROWS = [
    {"task": "grounding", "query": 'She says "no", twice', "events": [{"start": 3.5, "end": 8.0}]},
    {"task": "dense_captioning", "events": [{"start": 0.0, "end": 2.0, "text": "Zoë waves"}]},
    {"task": "highlights", "query": "waves", "events": [{"start": 2.0, "end": 4.0, "ratings": [4.0, 3.0, 2.0]}]},
    {"task": "summarization", "events": [{"start": 6.0, "score": 4.5}]},
    {"task": "speech_transcription"},
]
ROWS = [{"sample_id": f"q{number}", "video": "media/a.mp4", **row} for number, row in enumerate(ROWS)]
EVENTS = [
    (Event(3.5, 8),),
    (Event(0, 2, "Zoë waves"),),
    (Event(2, 4, None, 3, (4, 3, 2)),),
    (Event(6, 6, None, 4.5),),
    (),
]
COLUMNS = ["sample_id", "video", "task", "query", "events"]


def as_jsonl(folder):
    write_corpus(folder, ROWS, None)


def as_csv(folder):
    with open(folder / "samples.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(row | {"events": json.dumps(row.get("events"))} for row in ROWS)


def as_parquet(folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({name: [row.get(name) for row in ROWS] for name in COLUMNS}), folder / "samples.parquet")


@pytest.mark.parametrize("write", [as_jsonl, as_csv, as_parquet])
def test_temporal_samples_need_no_scene_and_no_references(tmp_path, write):
    write(tmp_path)
    corpus = open_corpus(str(tmp_path))
    samples = list(corpus.samples())
    assert [one.events for one in samples] == EVENTS
    assert [one.clip.query for one in samples] == [row.get("query") for row in ROWS]
    assert {one.clip.scene for one in samples} == {"media/a.mp4"}
    assert corpus.notices == []


def test_what_is_written_reads_back(tmp_path):
    as_jsonl(tmp_path)
    samples = list(open_corpus(str(tmp_path)).samples())
    assert list(open_corpus(write_samples(str(tmp_path / "copy"), samples)).samples()) == samples


def test_a_default_scene_holds_no_secret_and_falls_back_on_the_id(tmp_path):
    rows = [
        ROWS[4] | {"video": "https://me:hunter2@example.invalid/a.mp4"},
        {"sample_id": "b", "task": "summarization"},
    ]
    signed, bare = open_corpus(write_corpus(tmp_path, rows, None), need_video=False).samples()
    assert "hunter2" not in signed.clip.scene
    assert bare.clip.scene == "b"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": " "}, "query is missing"),
        ({"events": [{"start": 5, "end": 2}]}, "events item 1: end 2 is before start 5"),
        ({"events": [[3, 5]]}, "events item 1: [3, 5] is not an object"),
        ({"events": "3 - 5"}, "is broken JSON"),
        ({"events": None, "answer": "3 - 5 seconds"}, "Give its gold answer in `events`"),
        ({"task": "dense_captioning"}, "events item 1: has no text"),
        ({"task": "highlights"}, "events item 1: has no score"),
        ({"task": "highlights", "events": [{"start": 1, "score": "high"}]}, "score 'high' is not a number"),
        ({"task": "highlights", "events": [{"start": 1, "ratings": 4}]}, "ratings 4 is not a list"),
        ({"task": "sti"}, "scene is missing"),
    ],
)
def test_a_bad_row_is_named(tmp_path, changes, message):
    rows = [sample("first"), ROWS[0] | changes]
    count, line = refusal(write_corpus(tmp_path, rows)).splitlines()
    assert count.startswith("1 problem")
    assert "samples.jsonl, row 2: " in line
    assert message in line


def test_a_misnamed_query_column_is_reported_once(tmp_path):
    rows = [{"sample_id": name, "task": "grounding", "video": "a.mp4", "querry": "x"} for name in "ab"]
    _, line = refusal(write_corpus(tmp_path, rows, None)).splitlines()
    assert "rename 'querry'" in line


def test_events_that_count_from_the_clip_are_pointed_out(tmp_path):
    (notice,) = open_corpus(write_corpus(tmp_path, [ROWS[0] | {"start": 60, "end": 90}], None)).notices
    assert "row 1: the event at 3.5 s lies outside its clip" in notice


def test_temporal_rows_are_no_unknown_scenes_in_a_corpus_with_references(tmp_path):
    assert open_corpus(write_corpus(tmp_path, [sample("sti"), ROWS[0] | {"scene": "Kitchen"}, ROWS[1]])).notices == []


@pytest.mark.parametrize("extra", [{"query": "who?", "events": "a birthday"}, {"events_file": "log.txt"}])
def test_to_sti_and_pcr_the_new_columns_are_still_free_text(tmp_path, extra):
    (read,) = open_corpus(write_corpus(tmp_path, [sample(**extra)])).samples()
    assert (read.clip.query, read.events, read.extra) == (None, (), extra)
    assert list(open_corpus(write_samples(str(tmp_path), [read])).samples()) == [read]
