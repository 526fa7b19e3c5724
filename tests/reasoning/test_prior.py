"""The prior: as shipped, by the first release's rules, and fitted."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jobs import fit_prior
from mmsi.chunking.chunk import Question
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.reasoning.examples import Example, with_later_turns
from mmsi.reasoning.names import name_uses
from mmsi.records import Cues, Look, Sample
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import probabilities, question, settings, turns
from tests.support.shared_data import shared_corpus

NAMES = ("Ann", "Bob", "Cy", "Dee")
LONG = "I looked at the two cards in the middle."


def by_rules(questions, **reasoning):
    return Reason(settings(backend="turn-taking", **reasoning), Runtime())(questions)


@pytest.mark.parametrize(
    ("task", "said", "expected"),
    [
        ("sti", [("Bob", LONG), ("Cy", LONG), ("Ann", "Did you?")], "Cy"),
        ("sti", [("Bob", LONG), ("Cy", "Yeah."), ("Ann", "Did you?")], "Bob"),
        ("sti", [("Cy", LONG), ("Ann", "Well."), ("Ann", "Did you?")], "Cy"),
        ("sti", [("Cy", LONG), (None, "Did you?")], "Cy"),
        ("sti", [("Bob", LONG), ("Ann", "And what did you see, Dee?")], "Dee"),
        ("sti", [("Bob", LONG), ("Ann", "Do you trust Dee?")], "Bob"),
        ("pcr", [("Bob", LONG), ("Ann", "Dee lied, and she knows it.")], "Dee"),
        ("pcr", [("Bob", "I swapped with Cy."), ("Ann", "Then he is the wolf.")], "Cy"),
        ("pcr", [("Cy", LONG), ("Bob", LONG), ("Ann", "Bob, is he lying?")], "Cy"),
    ],
)
@pytest.mark.parametrize("prior", [{}, {"prior": "rules"}])
def test_turns_and_names_point_at_somebody(task, said, expected, prior):
    answer = by_rules([question(NAMES, said, task=task)], **prior)[0].answer
    assert (answer.answer, answer.prior_answer, answer.model_answer) == (expected, expected, None)
    assert answer.confidence_source == "prior"


@pytest.mark.parametrize(
    ("task", "text", "means"),
    [
        ("sti", "So if you press the button on the side, then you can change the volume", "generic"),
        ("sti", "Thank you all for coming, and each of you will get the minutes.", "group"),
        ("pcr", "I met some guy at work, and he was late.", "absent"),
    ],
)
def test_nobody_is_answered_with_its_kind_only_where_it_is_offered_and_never_by_the_rules(task, text, means):
    asked = [question(NAMES, [("Ann", LONG), ("Bob", "Okay."), ("Ann", text)], task=task)]
    answer = by_rules(asked, nobody=True)[0].answer
    assert (answer.answer, answer.outcome, answer.means) == (None, "nobody", means)
    assert answer.confidence == answer.candidates[-1].probability
    assert (
        by_rules(asked)[0].answer.outcome == by_rules(asked, nobody=True, prior="rules")[0].answer.outcome == "answered"
    )


def test_looks_outweigh_the_order_of_turns_unless_they_are_turned_off():
    asked = question(NAMES, [("Bob", LONG), ("Cy", LONG), ("Ann", "Did you?")])
    asked = replace(asked, cues=replace(asked.cues, looks=(Look("Ann", "Bob", 2, 3), Look("Bob", "Ann", 2, 3))))
    answers = [by_rules([asked], **off)[0].answer.answer for off in ({}, {"looks": False}, {"nonverbal_cues": False})]
    assert answers == ["Bob", "Cy", "Cy"]


def test_a_pronoun_agrees_with_earlier_ones():
    said = [("Ann", "Cy left, and he took the key. Dee stayed, and she slept."), ("Bob", "Is that so?")]
    asked = [
        question(NAMES, [*said, ("Bob", f"Where is {word} now?")], task="pcr", pronoun=word) for word in ("he", "she")
    ]
    assert [result.answer.answer for result in by_rules(asked)] == ["Cy", "Dee"]


@pytest.mark.slow
def test_with_the_encoder_a_pronoun_takes_up_the_name_that_suits_it():
    said = [("Bob", "I had lunch with Martha and George."), ("Ann", "And what did {} say?")]
    asked = [
        question(
            ("Ann", "Bob", "Martha", "George"),
            [(who, text.format(word)) for who, text in said],
            task="pcr",
            pronoun=word,
        )
        for word in ("she", "he")
    ]
    assert [result.answer.answer for result in by_rules(asked, prior="dialogue-minilm-1")] == ["Martha", "George"]


def test_a_prior_whose_encoder_is_missing_stops_the_job(tmp_path):
    encoder = {"model": str(tmp_path / "gone"), "centre": [], "axes": []}
    (tmp_path / "prior.json").write_text(json.dumps({"format_version": 2, "tasks": {}, "encoder": encoder}))
    with pytest.raises(Refusal, match="gone, the prior's text encoder"):
        by_rules([], prior=str(tmp_path / "prior.json"))


def test_silence_leaves_everyone_equally_likely():
    assert probabilities(by_rules([question(NAMES, [])])[0]) == pytest.approx([0.25] * 4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You're a jerk, Mark.", [("Mark Lee", True)]),
        ("Look Anna, we have to go.", [("Anna Lee", True)]),
        ("Anna do you have it?", [("Anna Lee", True)]),
        ("What do you think Anna?", [("Anna Lee", True)]),
        ("Anna told you so.", [("Anna Lee", False)]),
        ("It is Anna Lee's card, Will.", [("Anna Lee", False), ("Will", True)]),
        ("Will you mark my words? Lee and Annabel will.", []),
    ],
)
def test_a_name_is_called_mentioned_or_just_a_word(text, expected):
    found = name_uses(text, ["Anna Lee", "Mark Lee", "Will", "C++ (guest"])
    assert [(use.participant, use.called) for use in found] == expected


def write_corpus(folder, rows):
    folder.mkdir()
    (folder / "samples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    references = [{"scene": scene, "participant": name} for scene in {row["scene"] for row in rows} for name in NAMES]
    (folder / "references.jsonl").write_text("".join(json.dumps(row) + "\n" for row in references))
    return str(folder)


def rows(split, count, addressee):
    """Three people speak in turn. `addressee` picks among them and the silent one."""
    for number in range(count):
        order = np.random.default_rng(number).permutation(NAMES).tolist()
        said = [{"speaker": name, "start": n, "end": n + 1, "text": LONG} for n, name in enumerate(order[:3])]
        row = {"sample_id": f"{split}{number}", "scene": "game", "task": "sti", "split": split}
        yield row | {"utterances": said, "answer": order[addressee]}


def fitted(tmp_path, samples, *options):
    corpus, file = write_corpus(tmp_path / "corpus", samples), str(tmp_path / "prior.json")
    assert fit_prior.main([corpus, "--output", file, "--start", "dialogue-1", *options]) == 0
    return file


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--afresh"]])
def test_a_fitted_prior_learns_its_split_alone_and_keeps_what_it_cannot_judge(tmp_path, options):
    file = fitted(tmp_path, [*rows("train", 60, addressee=3), *rows("test", 200, addressee=0)], *options)
    said = [("Bob", LONG), ("Cy", LONG), ("Ann", LONG)]
    asked = [question(NAMES, said), question(NAMES, said, task="pcr")]
    before, after = by_rules(asked, **({"prior": "rules"} if options else {})), by_rules(asked, prior=file)
    assert (before[0].answer.answer, after[0].answer.answer) == ("Cy", "Dee")
    assert after[1] == before[1]


@pytest.mark.slow
def test_fitting_learns_how_often_nobody_is_meant_and_stores_no_words(tmp_path, capsys):
    samples = [
        row | {"scene": f"game{n % 5}"} | ({} if n // 5 % 5 < 3 else {"answer": None, "means": "nobody"})
        for n, row in enumerate(rows("train", 100, addressee=1))
    ]
    for row in samples:
        row["utterances"][-1]["text"] = "Did you flibber?"
    file = fitted(tmp_path, samples)
    answer = by_rules(
        [question(NAMES, [("Bob", LONG), ("Cy", LONG), ("Ann", "Did you flibber?")])], prior=file, nobody=True
    )
    assert (answer[0].answer.answer, answer[0].answer.confidence) == ("Cy", pytest.approx(0.6, abs=0.06))
    assert "precision 60.0" in capsys.readouterr().out
    assert "flibber" not in Path(file).read_text()


def test_the_turns_after_a_sample_are_found_in_those_that_overlap_it():
    said = turns(("Bob", LONG), ("Ann", "Did you?"), ("Cy", "I did."), ("Ann", "You did?"))
    samples = [Sample(question().clip, 1, gold=Cues(said[:end])) for end in (2, 4)]
    found = with_later_turns([Example("corpus", sample, NAMES) for sample in samples])
    assert [example.later for example in found] == [said[2:], ()]


def test_fitting_is_refused_without_labelled_samples(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [row | {"answer": None} for row in rows("dev", 2, 0)])
    output = ["--output", str(tmp_path / "prior.json")]
    with pytest.raises(Refusal, match=r"no split 'train'\. Choose one of dev"):
        fit_prior.main([corpus, *output])
    with pytest.raises(Refusal, match="no sample in split 'dev'"):
        fit_prior.main([corpus, *output, "--split", "dev"])
    with pytest.raises(Refusal, match="is a folder"):
        fit_prior.main([corpus, "--output", str(tmp_path)])
    assert not (tmp_path / "prior.json").exists()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("weights", "Invalid JSON"),
        ('{"format_version": 3, "weights": {}}', "format_version"),
        ('{"format_version": 2, "tasks": {"sti": {"weights": {"luck": {}}, "threshold": 0}}}', "'luck'"),
        ('{"format_version": 1, "weights": {"sti": {"luck": 1}}}', "'luck'"),
    ],
)
def test_a_file_that_is_no_prior_is_refused(tmp_path, stored, message):
    (tmp_path / "prior.json").write_text(stored)
    with pytest.raises(Refusal, match=f"prior.json.*{message}"):
        by_rules([], prior=str(tmp_path / "prior.json"))


@pytest.mark.slow
@pytest.mark.parametrize("fitted", [False, True])
def test_on_real_meetings_it_beats_the_previous_speaker_and_knows_when_it_is_sure(tmp_path, fitted):
    location, file = str(shared_corpus("addressee")), str(tmp_path / "prior.json")
    if fitted:
        fit_prior.main([location, "--output", file, "--start", "dialogue-1"])
    corpus = open_corpus(location, need_video=False)
    samples = [sample for sample in corpus.samples() if sample.split == "test"]
    asked = [Question(sample.clip, corpus.participants(sample.clip.scene), sample.gold) for sample in samples]
    answers = [result.answer for result in by_rules(asked, **({"prior": file} if fitted else {}))]
    right = np.array([answer.answer == sample.answer for answer, sample in zip(answers, samples, strict=True)])
    unsure, sure = np.array_split(right[np.argsort([answer.confidence for answer in answers])], 2)
    assert right.mean() >= 0.588  # What the rules get.
    assert sure.mean() > unsure.mean()
