"""One table, saved in many ways."""

import csv
import datetime
import io
import json
from dataclasses import replace

import pytest

from mmsi.corpus import open_corpus
from mmsi.corpus.lines import read_lines
from mmsi.corpus.problems import Problems
from mmsi.corpus.tables import Table
from mmsi.errors import Refusal
from tests.support.manifests import refusal, sample, write_corpus

TURNS = [{"speaker": "Zoë", "start": 84.0, "end": 85.5, "text": 'Ann, say "café"; now'}]
ROWS = [
    sample("007", start=83.5, end=90.25, answer="Zoë", utterances=TURNS),
    sample("12", task="pcr", start=0.0, end=1234.5),
]
HEADER = ["sample_id", "scene", "task", "video", "start", "end", "answer", "utterances"]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(delimiter=",", header=HEADER, nested=json.dumps, empty="", **first_row):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(header)
    for row in (ROWS[0] | {"utterances": nested(TURNS)} | first_row, ROWS[1]):
        writer.writerow([row.get(column, empty) for column in HEADER])
    return text.getvalue()


def read_rows(location):
    yield from Table(location, ("sample_id", "answer"), problems := Problems())
    problems.refuse_if_any()


def read(folder, name, content):
    write_corpus(folder, None)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(found, row=0) for found in open_corpus(str(folder)).samples()]


@pytest.fixture
def expected(tmp_path):
    samples = read(tmp_path, "samples.jsonl", JSONL)
    (tmp_path / "samples.jsonl").unlink()
    assert [(found.clip.sample_id, found.clip.end) for found in samples] == [("007", 90.25), ("12", 1234.5)]
    return samples


SAVED = {
    "plain.csv": table(),
    "tabs.tsv": table("\t"),
    "upper-case ending.CSV": table(),
    "Unicode text.txt": table("\t").replace("\n", "\r\n").encode("utf-16"),
    "BOM.csv": table().encode("utf-8-sig"),
    "UTF-16 without a BOM.csv": table().encode("utf-16-be"),
    "Windows-1252.csv": table().encode("cp1252"),
    "CR.csv": table().replace("\n", "\r"),
    "decimal commas.csv": table(";", start="83,5", end="90,250").replace("0.0;1234.5", "0;1.234,5"),
    "thousands.csv": table().replace("1234.5", '"1,234.5"'),
    "sep line.csv": "sep=;\n" + table(";"),
    "title.csv": 'Samples, "final" one; by scene\n,,\n' + table(),
    "blank rows.csv": table().replace("\n", "\n,,,\n  \n"),
    "header again.csv": table().replace("\n12,", "\n" + ",".join(HEADER) + "\n12,"),
    "headings.csv": table(
        header=["Sample ID", " SCENE ", "Task", "Video", "Start (s)", "End [s]", "Answer", HEADER[7]]
    ),
    "trailing separators.csv": table().replace("\n", ",\n"),
    "index column.csv": "".join(
        f"{index},{line}\n" for index, line in zip(["", 0, 1], table().splitlines(), strict=True)
    ),
    "clock times.csv": table(start="1:23.5", end="00:01:30,25"),
    "typed.csv": table(task=" STI", start="83.5 s", video='"media\\a.mp4"', answer="Zoe\u0308\xa0"),
    "from pandas.csv": table(nested=repr),
    "from R.csv": table(empty="NA"),
    "PowerShell.jsonl": JSONL.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252.jsonl": JSONL.encode("cp1252"),
    "joined files.jsonl": "".join(f"\ufeff{line}\n" for line in JSONL.splitlines()),
    "array.json": "[\n" + ",\n".join(JSONL.splitlines()) + "\n]",
    "numeric id.jsonl": JSONL.replace('"12"', "12.0"),
    "comments.jsonl": "# from the pilot\n\n" + JSONL,
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_samples(tmp_path, expected, form):
    assert read(tmp_path, "samples." + form.rpartition(".")[2], SAVED[form]) == expected


@pytest.mark.slow
@pytest.mark.parametrize("names", [["samples.parquet"], ["samples.parquet/0.parquet", "samples.parquet/1.parquet"]])
def test_parquet_as_a_file_or_a_folder_of_parts(tmp_path, expected, names):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [ROWS[0] | {"sample_id": 7.0}, ROWS[1] | {"sample_id": 12.0}]
    whole = pa.Table.from_pylist([row | {"start": datetime.timedelta(seconds=row["start"])} for row in rows])
    for index, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(whole.slice(index, 2 // len(names)), tmp_path / name)
    first = replace(expected[0], clip=replace(expected[0].clip, sample_id="7"), row=1)
    assert list(open_corpus(str(tmp_path)).samples()) == [first, replace(expected[1], row=2)]


def times(delimiter, *spans):
    lines = [HEADER[:6], *([str(index), "kitchen", "sti", "a.mp4", *span] for index, span in enumerate(spans))]
    return "".join(delimiter.join(f'"{cell}"' for cell in line) + "\n" for line in lines)


@pytest.mark.parametrize(
    "content",
    [times(";", ("1", "1,234")), times(",", ("0,5", "1,234")), times(",", ("1", "1.234")), times(";", ("1", "1.234"))],
)
def test_three_decimals_are_a_fraction_where_the_table_says_so(tmp_path, content):
    assert read(tmp_path, "samples.csv", content)[0].clip.end == 1.234


REFUSED = {
    "row 2: end '1,234' could mean 1234 or 1.234": times(",", ("1", "1,234")),
    "row 3: end '1,234' could mean": times(";", ("0.5", "2"), ("1", "1,234")),
    "row 2: end '1.234' could mean": times(";", ("0,5", "1.234")),
    "row 2: the row has 8 cells but the header names 6": ",".join(HEADER[:6]) + "\nq1,kitchen,sti,a.mp4,1,5,7,4\n",
    "row 3: broken CSV": table().replace("\n12,", '\n"12,'),
    "row 1: 'end' is given more than once": table(header=[*HEADER[:7], "END"]),
    "row 2: the text is neither UTF-8": table(answer="Наташа", nested=json.dumps).encode("cp1251"),
    "row 2: this row is UTF-8, but others are not": table().encode() + "13,k,sti,é.mp4\n".encode("cp1252"),
    "row 2: the row holds a NUL character": table().replace("kitchen", "kitchen\0"),
    "is a workbook": b"PK\x03\x04\x14\x00",
    "is not valid UTF-16": table().encode("utf-16")[:-1],
    "no column 'sample_id'": table().partition("\n")[2],
    "row 5: task 'x'": "Title\n\n" + table(nested=lambda turns: json.dumps(turns, indent=1)).replace("pcr", "x"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_ambiguous_or_broken_is_refused_at_the_spreadsheets_row(tmp_path, message):
    with pytest.raises(Refusal) as refused:
        read(tmp_path, "samples.csv", REFUSED[message])
    assert message in str(refused.value)


@pytest.mark.slow
def test_broken_parquet_is_refused(tmp_path):
    (tmp_path / "samples.parquet").write_bytes(b"PAR1 and then nothing")
    assert "is not valid Parquet" in refusal(tmp_path)


def test_a_guessed_encoding_is_told(tmp_path):
    read(tmp_path, "samples.csv", table().encode("cp1252"))
    [notice] = open_corpus(str(tmp_path)).notices
    assert "(line 2) and was read as Windows-1252" in notice


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("name", ["Ann", "José", "Ñu", "ÉÈ", "½", "5 €", "„groß“"])
def test_a_short_file_keeps_its_accents(tmp_path, encoding, name):
    (tmp_path / "a.csv").write_text(f"a,b\n1,{name}", encoding)
    assert list(read_rows(str(tmp_path / "a.csv"))) == [(2, {"a": "1", "b": name})]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
@pytest.mark.parametrize("padding", [2**18 - 1, 2**18, 2**18 + 1])
def test_the_first_accent_may_be_far_down(tmp_path, encoding, padding):
    text = "x" * padding + "é\n" + "Zoë\u2019s\n" * 40_000
    (tmp_path / "a.txt").write_text(text, encoding)
    assert "".join(read_lines(str(tmp_path / "a.txt"), lambda _: None)) == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_dos_end_of_file_mark_is_dropped(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("a,b\r\n1,Zoë\r\n\x1a", encoding)
    assert list(read_rows(str(tmp_path / "a.csv"))) == [(2, {"a": "1", "b": "Zoë"})]


def test_somebody_may_be_called_na(tmp_path):
    location = write_corpus(tmp_path, [sample(answer="NA")], [{"scene": "kitchen", "participant": "NA"}])
    assert [found.answer for found in open_corpus(location).samples()] == ["NA"]


def test_any_table_can_be_read_by_rows(tmp_path):
    path = tmp_path / "predictions.csv"
    path.write_text("My system\nSample ID;Answer;Last speaker\n007;Ann;Bo\n\n8;;\n9;a;b;c\n")
    rows = read_rows(str(path))
    assert next(rows) == (3, {"sample_id": "007", "answer": "Ann", "last_speaker": "Bo"})
    assert next(rows) == (5, {"sample_id": "8"})
    with pytest.raises(Refusal, match=r"predictions\.csv, row 6"):
        next(rows)
    with pytest.raises(Refusal, match="no such file"):
        list(read_rows(str(tmp_path / "absent.csv")))
