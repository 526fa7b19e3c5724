"""Tables that could be misread: each is read as meant, or refused with the cause."""

import pytest

from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from tests.support.manifests import REFERENCES, refusal, sample, write_corpus

HEAD = "sample_id,scene,task,video"


def spans(location, **options):
    return [(each.clip.start, each.clip.end) for each in open_corpus(str(location), **options).samples()]


def with_csv(folder, *lines, declared=None):
    write_corpus(folder, None)
    (folder / "samples.csv").write_text("\n".join(lines) + "\n")
    if declared:
        (folder / "columns.yaml").write_text(declared)
    return str(folder)


def timed(folder, headings, cells, declared=None):
    return with_csv(folder, f"{HEAD},{headings}", f"q1,kitchen,sti,a.mp4,{cells}", declared=declared)


@pytest.mark.parametrize(
    "headings",
    ["Start Time (s),End Time (s)", "start_time_s,end_time_s", "start_time_ms,end_time_ms", "Start [ms],End [ms]",
     "clip_start,clip_end", "start_timestamp,end_timestamp", "onset,offset", "begin,end", "start,stop",
     "startTime,ENDTIME", "t_start,Finish"],
)  # fmt: skip
def test_times_under_a_heading_that_leaves_no_doubt_are_read(tmp_path, headings):
    corpus = open_corpus(timed(tmp_path, headings, "1500,7400" if "ms" in headings else "1.5,7.4"))
    [read] = corpus.samples()
    assert (read.clip.start, read.clip.end, read.extra) == (1.5, 7.4, {})
    assert " as " in corpus.notices[0]


def test_milliseconds_may_be_more_than_any_time_in_seconds(tmp_path):
    assert spans(timed(tmp_path, "start_ms,end_ms", "7200000,7210500")) == [(7200, 7210.5)]


@pytest.mark.parametrize(("headings", "row"), [("begin,end", 3), ("von,bis", 2)])
def test_one_bad_cell_does_not_make_a_column_the_users_own(tmp_path, headings, row):
    rows = (f"q{at},kitchen,sti,a.mp4,{start},9.5" for at, start in enumerate(["1", "#DIV/0!", "3"]))
    assert f"row {row}: column {headings.partition(',')[0]!r}" in refusal(
        with_csv(tmp_path, f"{HEAD},{headings}", *rows)
    )


def test_one_row_with_another_key_is_read_unless_others_have_both(tmp_path):
    rows = [sample(start=1, end=2), sample("q2", start_time=3, end=4)]
    assert spans(write_corpus(tmp_path, rows)) == [(1, 2), (3, 4)]
    message = refusal(write_corpus(tmp_path, [*rows, sample("q3", start=5, start_time=900, end=6)]))
    assert "row 2: column 'start_time' would not be read, but could be 'start'" in message


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [("start,duration", "1,5", "'duration'.*'end'"), ("offset,length", "1,5", "'offset'.*'start'"),
     ("von,bis", "1.5,7.4", "'von'.*'start'.*'bis'.*'end'"), ("a,b", "0,7", "'a'.*'start'"),
     ("start,fin", "2,7", "'fin'.*'end'"), ("début,end", "1.5,7", "'début'.*'start'"),
     ("when", "1.5-7.4", "'when'.*'start'"), ("Timestamp", "83", "'Timestamp'.*'start'"),
     ("In,Out", "00:00:01:12,00:00:07:10", "'In'.*'start'"), ("onset,begin,end", "1,2,3", "'begin'.*'start'"),
     ("gold", "Ann", "'gold'.*'answer'"), ("start_ms,end_ms", '"1,500",7400', "thousands separator"),
     ("transcript", '"[{""speaker"": ""Ann"", ""start"": 1, ""end"": 2}]"', "'transcript'.*'utterances'")],
)  # fmt: skip
def test_a_column_that_could_be_an_absent_one_is_refused_with_both_names(tmp_path, headings, cells, named):
    with pytest.raises(Refusal, match=f"row 2: .*{named}"):
        open_corpus(timed(tmp_path, headings, cells))


def test_whole_numbers_are_suspect_once_two_samples_would_be_the_same(tmp_path):
    rows = [sample(von=3, bis=5), sample("q2", von=6, bis=9)]
    assert "'von' is not read" in open_corpus(write_corpus(tmp_path, rows[:1])).notices[0]
    assert "column 'von'" in refusal(write_corpus(tmp_path, rows))


def test_the_times_of_a_search_may_be_its_answer(tmp_path):
    assert "`events`" in refusal(write_corpus(tmp_path, [sample(task="grounding", query="a toast", start_time=3)]))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("start,end,duration,start_time,rating", "1,2,1,14:30,4.5"), ("age_in_years,start_date", "31,2024-03-01"),
     ("speaker,game type,weekend", "Ann,poker,1"), ("notes", '"one, two, three, four\nfive, six, seven, eight, nine"'),
     ("tags", '"[1,\n2,3,4,5,6]"')],
)  # fmt: skip
def test_a_users_own_columns_stay_welcome(tmp_path, headings, cells):
    [read] = open_corpus(timed(tmp_path, headings, cells)).samples()
    assert len(read.extra) == len(set(headings.split(",")) - {"start", "end"})


def test_the_user_says_which_column_is_what(tmp_path):
    declared = "Von: start_ms\nDauer: duration\nlength: extra\npeople: extra\n"
    corpus = open_corpus(timed(tmp_path, "Von,Dauer,length,people", "1500,5.9,600,4", declared))
    [read] = corpus.samples()
    assert (read.clip.start, read.clip.end, read.extra) == (1.5, 7.4, {"length": "600", "own_people": "4"})
    assert corpus.readings[corpus.manifest]["Von"] == "start, in milliseconds"
    assert spans(timed(tmp_path, "start_time,stop", "5,9", "start_time: extra")) == [(0, 9)]


@pytest.mark.parametrize(
    ("declared", "message"),
    [("a: strat", "Did you mean 'start'?"), ("a: start\na: end", "twice"), ("- a", "one line a column"),
     ("a: [", "one line a column"), ("a: start\nb: start", "both 'b' and another")],
)  # fmt: skip
def test_a_bad_declaration_is_refused(tmp_path, declared, message):
    assert message in refusal(timed(tmp_path, "a,b", "1,2", declared))


def with_files(folder, voice, image):
    write_corpus(folder, [sample()], [{"scene": "kitchen", "participant": "Ann", voice: "a.wav", image: "a.jpg"}])
    for name in ("a.wav", "a.jpg"):
        (folder / name).write_bytes(b"x")
    return str(folder)


@pytest.mark.parametrize("pair", [("audio", "photo"), ("reference_voice", "reference_image"), ("Voice Sample", "Face")])
def test_reference_files_under_other_headings_are_read(tmp_path, pair):
    [ann] = open_corpus(with_files(tmp_path, *pair)).participants("kitchen")
    assert (ann.voices, ann.images) == ((f"{tmp_path}/a.wav",), (f"{tmp_path}/a.jpg",))


def test_reference_files_under_unknown_headings_are_refused(tmp_path):
    _, voice, image = refusal(with_files(tmp_path, "Aufnahme", "Bild")).splitlines()
    assert "'Aufnahme'" in voice and "'voice'" in voice and "'Bild'" in image and "'image'" in image


@pytest.mark.parametrize("slip", ["Kitchen", "kitchn", "kit chen"])
def test_a_scene_written_in_two_ways_drops_nobody(tmp_path, slip):
    message = refusal(write_corpus(tmp_path, [sample()], [*REFERENCES, {"scene": slip, "participant": "Bo"}]))
    assert repr(slip) in message and "'kitchen'" in message


def test_a_slip_is_found_among_thousands_of_scenes(tmp_path):
    names = ["".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{number:04}") + "room" for number in range(2500)]
    references = [{"scene": name, "participant": "Ann"} for name in names]
    message = refusal(write_corpus(tmp_path, [sample(scene=f"x{names[-1]}")], references))
    assert f"Did you mean {names[-1]!r}?" in message


MISREAD = {
    "ditto marks": (['q2,",sti,a.mp4,', "q3,kitchen,sti,a.mp4,", 'q4,",sti,a.mp4,'], "swallows the line 'q3"),
    "ditto marks in a note": (['q2,kitchen,sti,a.mp4,"', 'q3,kitchen,sti,b.mp4,"'], "swallows the line 'q3"),
    "stray quotes": (['q2,kitchen,sti,a.mp4,"So, he says', 'q3,kitchen,pcr,b.mp4,6 ft 2"'], "swallows the line 'q3"),
    "a comment": (["# q2,kitchen,sti,a.mp4,"], "could be a comment"),
    "a saved ditto mark": (['q2,kitchen,sti,"""",'], "video is the ditto mark"),
}


@pytest.mark.parametrize(("lines", "message"), MISREAD.values(), ids=MISREAD)
def test_rows_are_neither_swallowed_nor_invented(tmp_path, lines, message):
    assert message in refusal(with_csv(tmp_path, f"{HEAD},note", "q1,kitchen,sti,a.mp4,fine", *lines))


def test_a_quoted_id_may_start_with_a_hash(tmp_path):
    [read] = open_corpus(with_csv(tmp_path, HEAD, "# a comment", '"#1",kitchen,sti,a.mp4')).samples()
    assert read.clip.sample_id == "#1"


def test_the_first_releases_reading_is_kept_with_warnings(tmp_path):
    corpus = open_corpus(with_csv(tmp_path, f"{HEAD},onset", "# q1,kitchen,sti,a.mp4,3"), strict=False)
    [read] = corpus.samples()
    assert (read.clip.sample_id, read.clip.start, read.extra) == ("# q1", 0, {"onset": "3"})
    assert ["comment" in corpus.warnings[0], "'onset'" in corpus.warnings[1]] == [True, True]
