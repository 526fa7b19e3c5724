"""Each format is read back by a library that others use for it."""

import html
import json
import shutil

import av
import pytest

from jobs.export_run import main
from jobs.exports import rttm, spreadsheets, subrip
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.records import Event, Utterance
from tests.support.runs import jsonl, write_corpus
from tests.support.scored_runs import NO_SENTENCE_MODEL, answered, stored_run

pytestmark = pytest.mark.slow


def said(text):
    return " ".join(text.replace("\u2060", "").split())


def test_webvtt_has_voice_tags_and_keeps_markup_as_text(export, run, stored):
    import webvtt

    files = export("--format", "WebVTT")
    assert files == [str(run / "exports" / "vtt" / f"{name}.vtt") for name in ("game night", "call", "gone")]
    first, second = webvtt.read(files[0])
    assert (first.voice, first.text, first.start, first.end) == (
        "Ann Lee",
        "Was it you?",
        "00:00:00.250",
        "00:00:01.000",
    )
    assert (html.unescape(second.voice), said(html.unescape(second.text))) == (stored.name, said(stored.text))
    assert [(caption.voice, caption.text) for caption in webvtt.read(files[1])] == [(None, "Hello?")]
    assert len(webvtt.read(files[2])) == 0


def test_srt_names_the_speakers_and_keeps_markup_as_text(export, stored):
    import pysubs2

    [file] = export("--format", "srt", "--recording", "game night")
    first, second = pysubs2.load(file)
    assert (first.plaintext, first.start, first.end) == ("Ann Lee: Was it you?", 250, 1000)
    assert said(second.plaintext) == said(f"{stored.name}: {stored.text}").replace("{", "\uff5b").replace("}", "\uff5d")
    with av.open(file) as container:  # FFmpeg turns each tag that it finds into a command in braces.
        shown = [each.ass for packet in container.demux() if packet.size for each in packet.decode()]
    assert [b"{" in line for line in shown] == [False, False]


def test_words_that_look_like_a_time_start_no_subtitle():
    import pysubs2

    text = "00:00:05,000 --> 00:00:06,000 \\N"
    [only] = pysubs2.SSAFile.from_string(subrip.render([Utterance(None, 0, 1, text)]), format_="srt")
    assert only.plaintext.replace("\u2060", "") == text


def test_rttm_holds_every_recording_in_fields_without_spaces(export, tmp_path):
    from pyannote.database.util import load_rttm

    def tracks(annotation):
        return [(span.start, span.end, who) for span, _, who in annotation.itertracks(yield_label=True)]

    [file] = export("--format", "rttm")
    assert {name: tracks(annotation) for name, annotation in load_rttm(file).items()} == {
        "game_night": [(0.25, 1.0, "Ann_Lee"), (1.0, 2.5, "=Zoë__b__&_Bo")],
        "call": [(0.25, 0.5, "unknown")],
    }
    names = ["Ann Lee", "Ann_Lee", "unknown", None, "NA", '"Bo', "two\nlines"]
    (tmp_path / "odd.rttm").write_text("".join(rttm.lines("x", [Utterance(name, 0, 1, "") for name in names])))
    assert [type(label) for label in load_rttm(tmp_path / "odd.rttm")["x"].labels()] == [str] * len(names)


def test_csv_has_turns_answers_and_boxes(export, stored):
    import pandas

    turns, answers, people = map(pandas.read_csv, export("--format", "csv"))
    assert list(turns.recording) == ["media/game night.mp4"] * 2 + ["media/call.wav"]
    assert list(turns.iloc[1])[1:5] == [f"'{stored.name}", 1.0, 2.5, "'" + stored.text.replace(";=", ";'=")]
    assert list(answers.outcome) == ["answered", "answered", "nobody", "failed"]
    assert (answers.answer[1], answers.confidence[1]) == (f"'{stored.name}", 0.75)
    assert tuple(people.iloc[0][["xmin", "ymin", "xmax", "ymax"]]) == stored.box


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1", "\0=1"])
def test_no_cell_starts_a_formula(cell):
    assert spreadsheets.render([[cell]]).decode("utf-8-sig").lstrip('"').startswith("'")


def test_the_output_may_be_a_file_or_a_store(export, tmp_path):
    assert export("--format", "csv", "--output", tmp_path / "all.csv") == [str(tmp_path / "all.csv")]
    [file] = export("--format", "vtt", "--recording", "media/call.wav", "--output", f"memory:/{tmp_path}/one.vtt")
    assert storage.read(file).startswith(b"WEBVTT")
    with pytest.raises(Refusal, match="names one file, and the run has 3 recordings"):
        export("--format", "vtt", "--output", tmp_path / "all.vtt")
    with pytest.raises(Refusal, match="is a file"):
        export("--format", "vtt", "--output", tmp_path / "all.csv")


@pytest.mark.parametrize("name", ["vtt", "rttm"])
def test_gaps_and_empty_files_are_announced(run, capsys, name):
    main([str(run), "--format", name])
    warning, note = capsys.readouterr().err.splitlines()
    assert ("the export has gaps" in warning, note) == (True, "Note: the run holds no turn of media/gone.mp4.")


def test_a_corpus_that_is_named_by_its_table_is_exported_beside_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("jobs.exports.timeit.export", lambda arguments: [arguments.output])
    main([str(tmp_path / "Samples.TSV"), "--format", "timeit"])
    assert capsys.readouterr().out == f"{tmp_path}/exports/timeit\n"


def test_an_unknown_recording_is_refused_with_those_there_are(export):
    with pytest.raises(Refusal, match=r"no recording 'other'.*media/call\.wav"):
        export("--format", "srt", "--recording", "other")


def change_record(run, **changes):
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | changes))


def test_a_corpus_that_has_moved_can_be_named(export, run, stored, tmp_path):
    change_record(run, corpus=str(tmp_path / "old" / "samples.jsonl"))
    with pytest.raises(Refusal, match=r"is gone.*--corpus"):
        export("--format", "vtt")
    assert len(export("--format", "vtt", "--corpus", stored.corpus)) == 3
    (tmp_path / "samples.csv").write_text("sample_id,video\na,x.mp4\n")
    with pytest.raises(Refusal, match="lacks 3 of the run's samples"):
        export("--format", "vtt", "--corpus", tmp_path / "samples.csv")


@pytest.mark.parametrize(
    ("changes", "reason"), [({"status": "running"}, "is not complete"), ({"cues": {"source": "reasoner"}}, "no times")]
)
def test_a_run_that_would_mislead_is_refused(export, run, changes, reason):
    change_record(run, **changes)
    with pytest.raises(Refusal, match=reason):
        export("--format", "vtt")


def test_a_missing_table_is_refused(export, run):
    shutil.rmtree(run / "utterances")
    with pytest.raises(Refusal, match="utterances is missing or damaged"):
        export("--format", "vtt")


@pytest.mark.parametrize("failure", [None, "it is damaged (1 of its 9 parts failed)"])
def test_a_labelling_run_gives_whole_transcripts_in_the_folders_of_its_videos(export, run, stored, failure):
    import pandas
    import webvtt

    from mmsi.labelling import tables
    from mmsi.run import parquet

    video = str(stored.corpus / "media" / "game night.mp4")
    # The run's samples `c` and `d` stand for recordings that failed, which are among no questions.
    listed = [("may/a.mp4", video, failure), ("may/a.wav", "/a.wav", None), ("c", "/c", "empty"), ("d", "/d", "empty")]
    rows = [{"recording": name, "video": uri, "scene": name, "failure": why} for name, uri, why in listed]
    parquet.publish(str(run), "recordings", tables.RECORDINGS, rows, lambda: None)
    words = [{"start": 60.0, "end": 60.5, "text": "你好"}, {"start": 60.5, "end": 61.0, "text": "吗"}]
    turn = {
        "recording": "may/a.mp4",
        "speaker": "Player0",
        "start": 60.0,
        "end": 61.0,
        "text": "你好吗",
        "words": words,
    }
    parquet.publish(str(run), "transcripts", tables.TRANSCRIPTS, [turn], lambda: None)
    storage.write(f"{run}/questions/samples.jsonl", jsonl({"sample_id": name, "video": video} for name in "ab"))
    change_record(run, kind="labelling")

    files = export("--format", "vtt")
    assert files == [f"{run}/exports/vtt/may/{name}.vtt" for name in ("a.mp4", "a.wav")]
    [caption] = webvtt.read(files[0])
    assert (caption.voice, caption.start, caption.text) == ("Player0", "00:01:00.000", "你好吗")
    assert list(pandas.read_csv(export("--format", "csv")[1]).sample_id) == ["a", "b"]


def test_csv_has_the_events_of_temporal_tasks(tmp_path):
    import pandas

    sample = {"sample_id": "s", "scene": "film", "task": "dense_captioning", "video": "film.mp4", "end": 9}
    corpus = write_corpus(tmp_path / "corpus", [sample], references=[])
    result = answered(None, task="dense_captioning", events=(Event(1.0, 2.5, "A door opens."),))
    stored_run(corpus, tmp_path / "run", [result], NO_SENTENCE_MODEL | {"report.samples": 0})
    main([str(tmp_path / "run"), "--format", "csv", "--output", str(tmp_path)])
    [row] = pandas.read_csv(tmp_path / "events.csv").itertuples()
    assert (row.recording, row.start, row.end, row.text) == ("film.mp4", 1.0, 2.5, "A door opens.")
