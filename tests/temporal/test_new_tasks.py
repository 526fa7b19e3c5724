"""A new task is one file and one line: a copy of the package gets just those, and is used in a process of its own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from mmsi.reasoning.prompts import prompt_digest, temporal_prompt_digest
from mmsi.settings import Settings
from tests.support.manifests import write_jsonl
from tests.support.runs import ROOT, write_corpus
from tests.support.temporal import row
from tests.support.training import exchange

LINES = """        Task("blame"),
        Task("laughter", _SPEECH, answer="span"),
"""
FILES = {
    "reasoning/templates/blame.jinja": "Which player does the last speaker blame?",
    "temporal/wordings/laughter.yaml": """
instructions: ["When does somebody laugh?"]
definition: find the laughter
example_question: When does she laugh?
example_answer: 10.0 - 20.0 seconds.
""",
}
USE = """
import json
from jobs import score_run
from mmsi.reasoning.prompts import PromptWriter, prompt_digest, temporal_prompt_digest
from mmsi.records import Event
from mmsi.settings import Settings
from mmsi.training.examples import ExampleWriter, TrainingSample
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import ALL_MEDIA, question, settings
from tests.support.temporal_questions import Scripted, temporal_question, text_of

who, when, plain = question(task="blame"), temporal_question("laughter"), Settings()
samples = [(TrainingSample(who.clip, answer="Bob"), who), (TrainingSample(when.clip, events=(Event(1, 2),)), when)]
examples = [ExampleWriter(plain, ALL_MEDIA)(*each, None) for each in samples]
model = Scripted(lambda prompt: next(each.reply for each in examples if text_of(each.prompt) == text_of(prompt)))
blamed, heard = Reason(settings(answer_by="generation", prior_weight=0), Runtime(), model)([who, when])
found = {
    "prompts": [text_of(each.prompt) for each in examples],
    "captions": PromptWriter(plain.reasoning).temporal.reading(when, []).system,
    "answers": [blamed.answer.answer, [[each.start, each.end] for each in heard.answer.events]],
    "digests": [prompt_digest(plain, ["sti", "pcr"]), temporal_prompt_digest(plain, ["grounding"])],
    "own digest": prompt_digest(plain, ["blame"]),
    "exit": score_run.main(["corpus", "--predictions", "theirs.jsonl", "--output", "run"]),
}
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new-tasks")
    package = shutil.copytree(ROOT / "mmsi", folder / "mmsi", ignore=shutil.ignore_patterns("demo"))
    tasks = package / "tasks.py"
    tasks.write_text(tasks.read_text().replace("        PCR,\n", f"        PCR,\n{LINES}"))
    for name, text in FILES.items():
        (package / name).write_text(text)
    samples = [exchange(0, "game", task="blame"), row("laugh", "laughter", scene="game", query=None)]
    write_corpus(folder / "corpus", samples)
    answers = [{"sample_id": "s0", "answer": "Ann"}, {"sample_id": "laugh", "answer": "0 - 6 seconds"}]
    write_jsonl(folder / "theirs.jsonl", answers)
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT)))}
    ran = subprocess.run(
        [sys.executable, "-c", USE], cwd=folder, env=os.environ | paths, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout.splitlines()[-1]), folder / "run"


def test_they_are_asked_in_their_own_words_and_the_reply_that_is_taught_reads_back(used):
    found, _ = used
    assert found["prompts"][0].endswith("Which player does the last speaker blame?")
    assert "When does somebody laugh? Answer with the start and end time" in found["prompts"][1]
    assert "Your task is to find the laughter." in found["captions"]
    assert found["captions"].endswith("When does she laugh?\nAnswer:\n10.0 - 20.0 seconds.")
    assert found["answers"] == ["Bob", [[1, 2]]]


def test_they_are_scored_and_reported(used):
    found, run = used
    metrics, report = json.loads((run / "metrics.json").read_text()), (run / "report.html").read_text()
    laughter = metrics["temporal"]["laughter"]
    assert (found["exit"], metrics["accuracy"]["blame"]) == (0, 100)
    assert (laughter["headline"], laughter["figures"]["mean_iou"]) == ("r1_at_0.5", 60)
    assert "BLAME" in report and "laughter" in report


def test_the_other_tasks_keep_their_digests(used):
    found, _ = used
    assert found["digests"] == [prompt_digest(Settings(), ["sti"]), temporal_prompt_digest(Settings(), ["grounding"])]
    assert found["own digest"] != found["digests"][0]
