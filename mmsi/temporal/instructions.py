"""What a temporal task asks of a model: one of six wordings, then the form of the answer."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from mmsi.tasks import TASKS

WORDING_COUNT = 6
_FOLDER = Path(__file__).with_name("wordings")

# By the task's kind of answer. They hold no example times, which a weak model would copy and a parser then accept.
FORMS = {
    "span": "Answer with the start and end time, as: START - END seconds.",
    "events": "Write one line for each, as: START - END seconds, TEXT.",
    "moments": "Give all the timestamps in seconds, then all their scores in the same order.",
}


@dataclass(frozen=True, slots=True)
class TaskText:
    """All the words that are a task's own. They are in `wordings/TASK.yaml`."""

    instructions: list[str]  # Up to six, with `{query}` where the query goes.
    definition: str  # Continues "Your task is to".
    example_question: str
    example_answer: str


@cache
def task_text(task: str) -> TaskText:
    return TaskText(**yaml.safe_load((_FOLDER / f"{task}.yaml").read_bytes()))


def instruction(task: str, query: str | None, wording: int) -> str:
    """`wording` runs from 0 to 5. A task with fewer repeats them."""
    own = task_text(task).instructions
    return f"{own[wording % len(own)].replace('{query}', query or '')} {FORMS[TASKS[task].answer]}"


def wording_of(sample_id: str) -> int:
    """Depends on the sample alone, so that every run, and training, asks it in the same words."""
    return int.from_bytes(hashlib.sha256(sample_id.encode()).digest()[:4]) % WORDING_COUNT
