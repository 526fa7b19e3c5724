"""Transcripts as meeting tools and people write them."""

import pytest

from mmsi.corpus.problems import Problems
from mmsi.errors import Refusal
from mmsi.labelling.captions import read_transcript

SAID = [("Ann Lee", 1, 3, "I saw it: the card."), ("Zoë", 3.5, 5, "Did you & Bo?")]
A, B = "00:00:01.000 --> 00:00:03.000", "00:00:03.500 --> 00:00:05.000"
SRT_A, SRT_B = A.replace(".", ","), B.replace(".", ",")
FORMS = {
    "zoom": f"WEBVTT\n\n1\n{A}\nAnn Lee: I saw it: the card.\n\n2\n{B}\nZoë: Did you &amp; Bo?\n",
    "teams": f"WEBVTT\n\nNOTE a --> b\n\nf3a/12-0\n{A} line:0\n<v Ann Lee>I saw it:\nthe card.</v>\n\n"
    f"f3a/13-0\n{B}\n<v.loud Zoë>Did <i>you</i> &amp; Bo?</v>\n",
    "webex": f'WEBVTT\n\n1 "Ann Lee" (12)\n{A}\nI saw it: the card.\n\n2 "Zoë" (34)\n{B}\nDid you & Bo?\n',
    "meet": f"1\n{SRT_A}\n(Ann Lee)\nI saw it: the card.\n\n2\n{SRT_B}\n(Zoë)\nDid you & Bo?\n",
    "brackets": f"1\n{SRT_A}\n[Ann Lee] I saw it: the card.\n2\n{SRT_B}\n[Zoë] Did you & Bo?",
    "broadcast": f"1\n{SRT_A}\n>> Ann Lee: I saw it:\nthe card.\n\n\n2\n\n{SRT_B}\n{{\\an8}}- Zoë: Did you & Bo?\n\n"
    "3\n00:00:09,000 --> 00:00:10,000\n[Music]\n",
    "unordered": "WEBVTT\n\n0:03.5-->0:05\n[Zoë]: Did you & Bo?\n\n0:01 --> 0:03\nAnn Lee: I saw it: the card.",
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "call.vtt").write_bytes(text.encode(encoding))
    problems = Problems("line")
    turns = read_transcript(str(tmp_path / "call.vtt"), problems)
    problems.refuse_if_any()
    return [(turn.speaker, turn.start, turn.end, turn.text) for turn in turns]


def captions(*texts):
    return "".join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n" for n, text in enumerate(texts))


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_naming_speakers(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == SAID


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(tmp_path, encoding):
    assert read(tmp_path, FORMS["zoom"].replace("\n", "\r\n"), encoding) == SAID


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ann: So,", "here is the thing: no.", "Bo: Oh."], [("Ann", "So, here is the thing: no."), ("Bo", "Oh.")]),
        (["Ann: So,", "Ann: no.", "Who?", "Bo: Oh."], [("Ann", "So, no."), (None, "Who?"), ("Bo", "Oh.")]),
        (["Ann: So.", ">> Who?"], [("Ann", "So."), (None, "Who?")]),
        (["- Ann: You?\n- Bo: Me."], [("Ann", "You?"), ("Bo", "Me.")]),
        (["iphone (2): At 10:30.", "Lee, Ann: 12"], [("iphone (2)", "At 10:30."), ("Lee, Ann", "12")]),
        (["<v Ann>Note: this.", "<v Bo>Oh.</v> <v Cy>Ah.</v>"], [("Ann", "Note: this."), ("Bo", "Oh."), ("Cy", "Ah.")]),
    ],
)
def test_who_says_what_where_not_every_line_is_named(tmp_path, texts, expected):
    assert [(turn[0], turn[3]) for turn in read(tmp_path, captions(*texts))] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMS["zoom"].replace(B, "00:00:03.500 -> 00:00:05.000"), "line 8: .* Write them as"),
        (FORMS["zoom"].replace(B, "00:00:06.000 --> 00:00:05.000"), "line 8: .* ends before it starts"),
        (FORMS["zoom"].replace(f"{B}\n", ""), "line 7: caption 2 has no times"),
        (captions("Hello.", "Are you there?"), "no caption names its speaker"),
        (captions("Note: hello.", *["Are you there?"] * 40), "only 1 of its 41 captions"),
        ("Ann: Hello.\n", "no captions with times"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(Refusal, match=rf"call\.vtt.*{message}"):
        read(tmp_path, text)
