import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.records import Event
from mmsi.temporal.answers import written
from mmsi.temporal.parsing import parse
from tests.support.temporal import shared_temporal

SPANS = {
    "From **0:05** to **0:09**.": (5, 9),
    "from the 5th to the 9th second": (5, 9),
    "between 1 minute and 30 seconds and 2 minutes": (90, 120),
    "It takes place from 1 to 2 minutes.": (60, 120),
    "1h 2m 3s \N{EM DASH} 1h 3m": (3723, 3780),
    "00:00:04,500 --> 00:00:11,250": (4.5, 11.25),
    "10 - 20": (10, 20),
    ".5 - 3 seconds": (0.5, 3),
    "[5,120]": (5, 120),
    "1,000 - 1,020.5 seconds": (1000, 1020.5),
    "1 minute, 5 seconds to 2 minutes, 10 seconds": (65, 130),
    "End: 9s\n\nStart: 5s": (5, 9),
    "It happens from 12 to 19 in the video.": (12, 19),
    "(3.5s, 8s)": (3.5, 8),
    "start_time=4, end_time=9.5": (4, 9.5),
    "**Start:** 0:04\n**End:** 0:09": (4, 9),
    "{'start': 2, 'end': 6}": (2, 6),
    '{"answer": {"timestamp": ["0:10", "0:04"]}}': (4, 10),
    "It begins at around 3 seconds and goes on until 7 seconds.": (3, 7),
    "from the 10-second mark to the 20-second mark": (10, 20),
    "In this 30-second video he stirs for 5-10 seconds, at 12-22 s.": (12, 22),
    "1. 4.0 - 8.0 seconds\n2. 9.0 - 12.0 seconds": (4, 8),
    "The score is 2-1 from 40 to 44 seconds.": (40, 44),
    "3,5 - 7,2 seconds": (3.5, 7.2),
    "From 3 to 7,25 s.": (3, 7.25),
    "between 0,500 and 12,250 seconds": (0.5, 12.25),
    "Start: 3,5 s, end: 7,2 s": (3.5, 7.2),
    "0:03,5 - 1:07,2": (3.5, 67.2),
    "1,5 to 2,5 minutes": (90, 150),
    "[3,5, 7,2]": (3.5, 7.2),
    '{"start": 3,5, "end": 7,2}': (3.5, 7.2),
    '{"start": "3,5", "end": "7,2"}': (3.5, 7.2),
    "10-20,30-40": (10, 20),
    "(3,5 s)": None,
    "1.234,5 - 1.240,0 seconds": None,
    "3,5-7,2,8,0-9,1 seconds": None,
    "Frames 10-20 show it.": None,
    "He lifts 2 to 3 boxes.": None,
    "The video is 30 seconds long, and he sits at 7 seconds.": None,
    "Start: 5 seconds": None,
    '{"start": null, "end": NaN}': None,
}
EVENTS = {
    "1) 0-5 s: wave 2) 5-9 s: bow. 10": [(0, 5, "wave"), (5, 9, "bow")],
    '[[0, 5, "wave"], [5, 9, "bow"]]': [(0, 5, "wave"), (5, 9, "bow")],
    "[{'start': 0, 'end': 5, 'caption': 'wave'}]": [(0, 5, "wave")],
    "0-5s: wave 5-9s: bow": [(0, 5, "wave"), (5, 9, "bow")],
    "10 - 20: stir\n20 - 30: pour\n\nI hope this helps!": [(10, 20, "stir"), (20, 30, "pour")],
    "1. 0-5s: wave. 2. 5-9s: bow.": [(0, 5, "wave"), (5, 9, "bow")],
    "From 0 to 5 seconds, a man waves. Then, from 5 to 9 seconds he bows.": [(0, 5, "a man waves"), (5, 9, "he bows")],
    "He waves from 0 to 5 seconds. He bows between 5 and 9 seconds.": [(0, 5, "He waves"), (5, 9, "He bows")],
    "Wave (0-5s), bow (5-9s)": [(0, 5, "Wave"), (5, 9, "bow")],
    "1. Wave: 0:00 - 0:05\n2. Bow: 0:05 - 0:09": [(0, 5, "Wave"), (5, 9, "Bow")],
    "1. Wave\n   Start: 0\n   End: 5\n2. Bow\n   Start: 5\n   End: 9": [(0, 5, "Wave"), (5, 9, "Bow")],
    "Start: 0 s\nCaption: lost\n\nStart: 5 s\nEnd: 9 s\nCaption: bow": [(5, 9, "bow")],
    "- **0:00\N{EN DASH}0:05** \N{EN DASH} Wave.\r\n- **0:05-0:09** - Bow.\r\n": [(0, 5, "Wave"), (5, 9, "Bow")],
    "Step 1 - 0:00 - 0:05 - wave": [(0, 5, "wave")],
    "| # | Start | End | What |\n|--|--|--|--|\n| 1 | 0:00 | 0:05 | wave |\n| 2 | 5 | 9 | bow |": [
        (0, 5, "wave"),
        (5, 9, "bow"),
    ],
    "1\n00:00:01,000 --> 00:00:02,500\nHello\nthere.\n\n2\n00:00:03,000 --> 00:00:04,000\nBye.": [
        (1, 2.5, "Hello there"),
        (3, 4, "Bye"),
    ],
    "0 - 5 seconds, blend for 10-15 seconds, then rest 5-10 minutes. 5 - 9 seconds, whisk 20-30 seconds.": [
        (0, 5, "blend for 10-15 seconds, then rest 5-10 minutes"),
        (5, 9, "whisk 20-30 seconds"),
    ],
    "[0:01 - 0:04] We open from 9:30 to 10:30, so hurry.": [(1, 4, "We open from 9:30 to 10:30, so hurry")],
    "0 - 5 seconds, wave. 6 seconds, nod. 7 - 9 seconds, set it to 5. 12.0 - 1": [
        (0, 5, "wave"),
        (7, 9, "set it to 5"),
    ],
    '0 - 5 seconds, "Well..." 5 - 9 seconds, 2 eggs.': [(0, 5, "Well.."), (5, 9, "2 eggs")],
    "0 - 5 seconds, 5 - 9 seconds, bow.": [(5, 9, "bow")],
    '{"events": [{"timestamp": [0, 5], "caption": "wave."}, {"start": 5, "text": "x"}, {"start": 5, "end": 9, "te': [
        (0, 5, "wave")
    ],
    '[{"step": 1, "time": "0:00 - 0:05", "description": "wave {twice}"}]': [(0, 5, "wave {twice}")],
    "0,0 - 3,5 seconds, add 1,5 cups. 3,5 - 7,2 seconds, stir.": [(0, 3.5, "add 1,5 cups"), (3.5, 7.2, "stir")],
    "1. 0,5-3,5s: wave\n2. 3,5-9s: bow": [(0.5, 3.5, "wave"), (3.5, 9, "bow")],
    "[0,5] wave\n[5,9] bow": [(0, 5, "wave"), (5, 9, "bow")],
    "Add 2-3 eggs. 4-5 people can eat it.": [],
}
MOMENTS = {
    "Highlights (2):\n4 seconds: 3 points\n8 seconds: 4 points": [(4, 3), (8, 4)],
    "Timestamps: [4, 8]\nSaliency scores (1-5): [2, 3.5]": [(4, 2), (8, 3.5)],
    '{"timestamps": [4, "0:08"], "scores": [2]}': [(4, 2), (8, 0)],
    '[{"time": 4, "saliency_score": -0.5}, {"time": 8, "score": 3}]': [(4, -0.5), (8, 3)],
    '{"timestamps": [4, 8], "scores": [2, 3': [(4, 2), (8, 3)],
    "4s: 2.5\n8s: 3": [(4, 2.5), (8, 3)],
    "4s (2.5), 8s (3)": [(4, 2.5), (8, 3)],
    "[(4, 2.5), (8, 3), (9, 1)]": [(4, 2.5), (8, 3), (9, 1)],
    "Highlight 1: 4 seconds, score 3/5\nHighlight 2: 8 seconds\nHighlight 3: 9 seconds, score 4 out of 5": [
        (4, 3),
        (8, 0),
        (9, 4),
    ],
    "At 4 seconds score 2, 8 seconds score 3.": [(4, 2), (8, 3)],
    "Score 2 at 4 seconds; score 3 at 8 seconds.": [(4, 2), (8, 3)],
    "In this 150-second video the 2 best moments are at 1m5s and 1:10. The scores of these 2 moments are 3 and 4.": [
        (65, 3),
        (70, 4),
    ],
    "| Time | Score |\n|---|---|\n| 0:04 | 2 |\n| 0:08 | 3 |": [(4, 2), (8, 3)],
    "There are 3 highlight moments in the 4.0, 8.0,": [(4, 0), (8, 0)],
    "The moments are at 4,5, 8,0 seconds. Their scores are 2,5, 3,0.": [(4.5, 2.5), (8, 3)],
    "4,5 s: 2,5\n8 s: 3,5": [(4.5, 2.5), (8, 3.5)],
    "The moments are at 4,8,12 seconds. Their scores are 2,3.": [(4, 2), (8, 3), (12, 0)],
    "Timestamps: [4,8]\nScores: [2,3]": [(4, 2), (8, 3)],
    "[(4,2),(8,3)]": [(4, 2), (8, 3)],
    "The moments are at 4,8 seconds. Their scores are 2,3.": [],
    "4s (2,5), 8s (3,5)": [],
    '{"timestamps": "4,8", "scores": "2,3"}': [],
    "Number of highlights: 0": [],
    "Their scores are 2, 3.": [],
}


@pytest.mark.parametrize("text", SPANS)
def test_a_span(text):
    assert parse("grounding", text) == ((Event(*SPANS[text]),) if SPANS[text] else ())


@pytest.mark.parametrize("text", EVENTS)
def test_events(text):
    assert [(each.start, each.end, each.text) for each in parse("dense_captioning", text)] == EVENTS[text]


@pytest.mark.parametrize("text", MOMENTS)
def test_moments(text):
    assert [(each.start, each.score) for each in parse("highlights", text)] == MOMENTS[text]


def test_a_duration_cuts_spans_and_drops_what_lies_beyond_it():
    assert parse("step_localization", "5 - 15 s, a. 10 - 12 s, b.", 10) == (Event(5, 10, "a"),)
    assert parse("grounding", "10 - 12 s, or 1 - 2 s", 10) == ()
    assert [each.start for each in parse("summarization", "at 10, 10.1 seconds", 10)] == [10]


def _as_expected(events, keys):
    if "span" in keys:
        return {"span": [events[0].start, events[0].end] if events else None}
    if "events" in keys:
        return {"events": [{"timestamp": [each.start, each.end], "caption": each.text} for each in events]}
    return {"timestamps": [each.start for each in events], "scores": [each.score for each in events]}


def test_the_reference_answers():
    cases = [json.loads(line) for line in shared_temporal("answers.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        for duration, expected in (
            (case["duration"], case["expected"]),
            (None, case.get("unclamped", case["expected"])),
        ):
            assert _as_expected(parse(case["task"], case["answer"], duration), expected) == expected, case["id"]


tenths = st.integers(0, 50_000).map(lambda count: count / 10)
words = st.sampled_from(
    ["add", "2", "2-3 eggs", "for 5 minutes", "1.5 cups", "to", "from", "at", "end", "Étape", "it's"]
)
captions = st.lists(words, min_size=1, max_size=4).map(lambda parts: " ".join(["mix", *parts, "well"]))


@given(st.lists(st.tuples(tenths, tenths, captions), min_size=1, max_size=4))
def test_a_written_answer_reads_back(drawn):
    events = tuple(Event(min(one, other), max(one, other), text) for one, other, text in drawn)
    assert parse("dense_captioning", written("dense_captioning", events)) == events
    assert parse("grounding", written("grounding", events)) == (Event(events[0].start, events[0].end),)
    moments = tuple(Event(one, one, score=other) for one, other, _ in drawn)
    assert parse("highlights", written("highlights", moments)) == moments


def test_an_answer_is_written_from_the_start_of_its_clip():
    assert written("grounding", [Event(62.04, 70)], 60) == "2.0 - 10.0 seconds."
    assert (
        written("highlights", [Event(64, 66, score=7 / 3)], 60)
        == "The moments are at 4.0 seconds. Their scores are 2.3."
    )


def test_a_scored_span_is_written_as_each_of_its_clips():
    reply = written("highlights", [Event(4, 10, score=3), Event(14.1, 16.1, score=4)])
    assert reply == "The moments are at 4.0, 6.0, 8.0, 14.1 seconds. Their scores are 3.0, 3.0, 3.0, 4.0."


@given(
    st.lists(st.sampled_from([*'015.:,-[]{}"\n s', " to ", "start", "end", "score", "1e999", '"time":'])).map("".join)
)
def test_any_text_gives_ordered_finite_events(text):
    for task in ("grounding", "dense_captioning", "highlights"):
        assert all(0 <= each.start <= each.end <= 30 for each in parse(task, text, 30))


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["1", "1,", "1,2, ", " ", "1:", '{"a":', "* ", "1-2s,", "\n", "(1,", "{'", "end 1 "])
def test_a_reply_that_goes_on_repeating_itself_keeps_its_first_span(piece):
    reply = f"1 - 2 s, wave. {piece * (6_000 // len(piece))} 3 s"
    assert parse("grounding", reply) == (Event(1, 2),)
    assert [(each.start, each.end) for each in parse("dense_captioning", reply)[:1]] == [(1, 2)]
    assert parse("highlights", f"At 1 s. {reply}")[0].start == 1
