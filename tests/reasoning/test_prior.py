"""The turn-taking prior, by its default rules and fitted."""

import json

import numpy as np
import pytest

from jobs import fit_prior
from mmsi.chunking.chunk import Question
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.reasoning.names import name_uses
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import probabilities, question, settings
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
def test_the_default_rules(task, said, expected):
    answer = by_rules([question(NAMES, said, task=task)])[0].answer
    assert (answer.answer, answer.prior_answer, answer.model_answer) == (expected, expected, None)
    assert answer.confidence_source == "prior"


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
    references = [{"scene": "game", "participant": name} for name in NAMES]
    (folder / "references.jsonl").write_text("".join(json.dumps(row) + "\n" for row in references))
    return str(folder)


def rows(split, count, addressee):
    """Three people speak in turn. `addressee` picks among them and the silent one."""
    for number in range(count):
        order = np.random.default_rng(number).permutation(NAMES).tolist()
        said = [{"speaker": name, "start": n, "end": n + 1, "text": LONG} for n, name in enumerate(order[:3])]
        row = {"sample_id": f"{split}{number}", "scene": "game", "task": "sti", "split": split}
        yield row | {"utterances": said, "answer": order[addressee]}


@pytest.mark.slow
def test_a_fitted_prior_learns_its_split_alone_and_keeps_the_rules_that_it_cannot_judge(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [*rows("train", 40, addressee=3), *rows("test", 200, addressee=0)])
    assert fit_prior.main([corpus, "--output", str(tmp_path / "prior.json")]) == 0
    said = [("Bob", LONG), ("Cy", LONG), ("Ann", LONG)]
    asked = [question(NAMES, said), question(NAMES, said, task="pcr")]
    default, fitted = by_rules(asked), by_rules(asked, prior=str(tmp_path / "prior.json"))
    assert (default[0].answer.answer, fitted[0].answer.answer) == ("Cy", "Dee")
    assert fitted[1] == default[1]
    assert json.loads((tmp_path / "prior.json").read_text())["weights"]["sti"]["called"] == 3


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
        ('{"format_version": 2, "weights": {}}', "format_version"),
        ('{"format_version": 1, "weights": {"sti": {"luck": 1}}}', "'luck'"),
    ],
)
def test_a_file_that_is_no_prior_is_refused(tmp_path, stored, message):
    (tmp_path / "prior.json").write_text(stored)
    with pytest.raises(Refusal, match=f"prior.json.*{message}"):
        by_rules([], prior=str(tmp_path / "prior.json"))


@pytest.mark.slow
@pytest.mark.parametrize(("fitted", "least"), [(False, 0.54), (True, 0.58)])
def test_on_real_meetings_it_beats_the_previous_speaker_and_knows_when_it_is_sure(tmp_path, fitted, least):
    location, file = str(shared_corpus("addressee")), str(tmp_path / "prior.json")
    fit_prior.main([location, "--output", file])
    corpus = open_corpus(location, need_video=False)
    samples = [sample for sample in corpus.samples() if sample.split == "test"]
    asked = [Question(sample.clip, corpus.participants(sample.clip.scene), sample.gold) for sample in samples]
    answers = [result.answer for result in by_rules(asked, prior=file if fitted else None)]
    right = np.array([answer.answer == sample.answer for answer, sample in zip(answers, samples, strict=True)])
    unsure, sure = np.array_split(right[np.argsort([answer.confidence for answer in answers])], 2)
    assert right.mean() >= least
    assert sure.mean() > unsure.mean()
