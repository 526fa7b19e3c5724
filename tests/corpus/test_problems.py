import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmsi.corpus import MAX_CLIP_SECONDS, MAX_PARTICIPANTS, MAX_ROW_CHARACTERS, open_corpus
from mmsi.corpus.samples import READERS
from mmsi.errors import Refusal
from tests.support.manifests import REFERENCES, refusal, sample, write_corpus


def turn(**fields):
    return [{"speaker": "Ann", "start": 1, "end": 2, "text": "Hi"} | fields]


def box(*edges):
    return [{"participant": "Ann", "box": list(edges)}]


BAD_ROWS = [
    (sample("first"), "duplicate sample_id 'first', first used in row 1"),
    (sample(None), "sample_id is missing"),
    (sample(["a"]), "sample_id ['a'] is not a name"),
    (sample(1.2345678901234567e19), "has lost digits"),
    (sample(video=" "), "video is missing"),
    (sample(video="media\new.mp4"), "control character"),
    (sample(scene="kitchn"), "unknown scene 'kitchn'. Did you mean 'kitchen'?"),
    (sample(task="sit"), "task 'sit' is unknown. Did you mean 'sti'?"),
    (sample(start=5, end=3), "end 3 is not after start 5"),
    (sample(start=5, end=5), "end 5 is not after start 5"),
    (sample(end=0), "end 0 is not after start 0"),
    (sample(start=-1), "start -1 is negative"),
    (sample(start=float("nan"), end=2), "start nan is not a time"),
    (sample(end=float("inf")), "end inf is not a time"),
    (sample(end=10**400), "is not a time"),
    (sample(end=True), "end True is not a time"),
    (sample(end="#N/A"), "end '#N/A' is not a time"),
    (sample(end="00:01:23:12"), "is not a time"),
    (sample(end="1:75"), "is not a time"),
    (sample(end=MAX_CLIP_SECONDS + 1), "over the limit"),
    (sample(answer="ann"), "answer 'ann' is not a participant of scene 'kitchen'. Did you mean 'Ann'?"),
    (sample(people=box(10, 20, 300, 400)), "people item 1: box [10, 20, 300, 400] lies outside the picture"),
    (sample(people=box(0.5, 0.5, 0.2, 0.3)), "has no area"),
    (sample(people=box(0.1, 0.2, 0.3)), "is not four numbers"),
    (sample(people=box(0, 0, float("nan"), 1)), "lies outside"),
    (sample(people=[{"participant": "Ann"}]), "has no box"),
    (sample(people=[{"name": "Ann", "box": [0, 0, 1, 1]}]), "has no participant, but has 'name'"),
    (sample(utterances=turn(end=0.5)), "utterances item 1: end 0.5 is before start 1"),
    (sample(utterances=turn(start=None)), "has no start"),
    (sample(utterances=turn(words=[{"start": 1, "end": 2}])), "item 1: words item 1: has no text"),
    (sample(utterances="[{"), "is broken JSON"),
    (sample(utterances={"speaker": "Ann"}), "is not a list"),
    (sample(note="\ud83d"), "half a Unicode character"),
    ('{"sample_id": "q1", "scene": ', "broken JSON at column"),
    ("[1, 2]", "is not a JSON object"),
    ('{"sample_id": "a", "end": 1, "end": 2}', "'end' is given more than once"),
    ('{"sample_id": "a", "end": 1, "End": 2}', "'end' is given more than once"),
    ("[" * 100_000, "nested too deeply"),
]


@pytest.mark.parametrize(("row", "message"), BAD_ROWS, ids=range(len(BAD_ROWS)))
def test_a_bad_row_is_one_problem_with_its_file_and_line(tmp_path, row, message):
    heading, problem = refusal(write_corpus(tmp_path, [sample("first"), "", row])).splitlines()
    assert heading.startswith("1 problem ")
    assert problem.startswith(f"  {tmp_path}/samples.jsonl, row 3: ")
    assert message in problem


def test_the_problems_of_both_tables_come_at_once_in_order(tmp_path):
    (tmp_path / "ann.wav").write_bytes(b"x")
    (tmp_path / "empty.wav").touch()
    references = [
        {"scene": "kitchen", "participant": "Ann", "voice": "Ann.wav"},
        {"scene": "kitchen", "participant": "ANN"},
        {"scene": "kitchen", "voice": "ann.wav"},
        {"participant": "Bo"},
        {"scene": "kitchen", "participant": "Cy", "voice": "empty.wav"},
        {"scene": "kitchen", "participant": "Di", "image": "."},
        {"scene": "kitchen", "participant": "Ed", "image": "C:\\Users\\ed.jpg"},
    ]
    samples = [sample(task="who", start=2, end=1), "{oops", sample(answer="Bob"), sample("q2", scene="Kitchen")]
    expected = [
        "references.jsonl, row 1: voice file 'Ann.wav' does not exist. Did you mean 'ann.wav'?",
        "references.jsonl, row 2: participant 'ANN' is also written 'Ann'",
        "references.jsonl, row 3: participant is missing",
        "references.jsonl, row 4: scene is missing",
        "references.jsonl, row 5: voice file 'empty.wav' is empty",
        "references.jsonl, row 6: image file '.' is a folder",
        "references.jsonl, row 7: image file 'C:/Users/ed.jpg' does not exist. A path with a drive letter",
        "samples.jsonl, row 1: end 1 is not after start 2",
        "samples.jsonl, row 1: task 'who' is unknown",
        "samples.jsonl, row 2: broken JSON",
        "samples.jsonl, row 3: answer 'Bob'",
        "samples.jsonl, row 3: duplicate sample_id",
        "samples.jsonl, row 4: unknown scene",
    ]
    problems = refusal(write_corpus(tmp_path, samples, references)).splitlines()[1:]
    assert all(part in problem for part, problem in zip(expected, problems, strict=True)), problems


def test_a_mistake_in_every_row_is_counted_and_hides_no_other(tmp_path):
    lines = refusal(write_corpus(tmp_path, [*(sample(n, task="x") for n in range(1000)), sample(0)])).splitlines()
    assert lines[0].startswith("1,001 problems") and len(lines) == 203
    assert "row 1001: duplicate" in lines[-2] and "800 more" in lines[-1]


def test_a_missing_column_is_reported_once(tmp_path):
    [_, problem] = refusal(write_corpus(tmp_path, [sample(None, id=n) for n in range(500)])).splitlines()
    assert "no column 'sample_id'" in problem and "rename 'id'" in problem


@pytest.mark.parametrize(("heading", "column"), [("start_frame", "start"), ("strat", "start"), ("End (min)", "end")])
def test_a_column_that_would_silently_go_unread_is_refused(tmp_path, heading, column):
    assert f"Rename it {column!r}" in refusal(write_corpus(tmp_path, [sample(**{heading: 5})]))


def test_a_column_that_only_resembles_a_known_one_gets_a_notice(tmp_path):
    [notice] = open_corpus(write_corpus(tmp_path, [sample(state="Ohio")])).notices
    assert "'state', which is not read as 'start'" in notice


def test_a_gold_speaker_in_the_wrong_case_gets_a_notice(tmp_path):
    [notice] = open_corpus(write_corpus(tmp_path, [sample(utterances=turn(speaker="ann"))])).notices
    assert "row 1: 'ann' counts as a stranger. Did you mean 'Ann'?" in notice


def test_references_without_a_participant_column_are_refused(tmp_path):
    assert "no column 'participant'" in refusal(write_corpus(tmp_path, [sample()], [{"scene": "kitchen", "name": "A"}]))


def test_an_unreadable_references_row_does_not_make_answers_wrong(tmp_path):
    location = write_corpus(tmp_path, [sample(answer="Bo")], [*REFERENCES, '{"scene": "kitchen", "participant": "Bo"'])
    assert refusal(location).startswith("1 problem ")


def test_an_empty_corpus_is_refused(tmp_path):
    assert "there are no samples" in refusal(write_corpus(tmp_path, [""]))


def test_a_crowd_and_a_huge_row_are_refused(tmp_path):
    crowd = [{"scene": "kitchen", "participant": number} for number in range(MAX_PARTICIPANTS + 50)]
    _, people, row = refusal(write_corpus(tmp_path, [sample(note="x" * MAX_ROW_CHARACTERS)], crowd)).splitlines()
    assert f"row {MAX_PARTICIPANTS + 1}: scene 'kitchen' has more than" in people
    assert "row 1: the row is over" in row


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.text("019:.,- e", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["start", "end", "text", "words", "box", "speaker", "x"]), inner, max_size=4)
    ),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=200, deadline=None)
@given(st.sampled_from(sorted(READERS)), ANY_JSON)
def test_any_value_is_read_or_refused(tmp_path_factory, column, value):
    location = write_corpus(tmp_path_factory.getbasetemp() / "any-value", [sample() | {column: value}])
    try:
        corpus = open_corpus(location)
    except Refusal as refused:
        assert "samples.jsonl, row 1: " in str(refused)
    else:
        [read] = corpus.samples()
        assert 0 <= read.clip.start < (read.clip.end or float("inf"))
