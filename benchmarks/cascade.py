"""What `reasoning.cascade` saves and loses, with a scripted reasoner that is right 85% of the time.

The corpus needs gold cues and answers. The threshold is the lowest that keeps nine tenths of that reasoner's gain over
the prior on `train`, and the other splits only report it. The last line is JSON.
"""

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from jobs.cli import run
from jobs.runner import options
from mmsi.chunking.chunk import Question
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.reasoning.conversation import Request, Response
from mmsi.records import Answer, Sample
from mmsi.settings import Settings, loading
from operators.reasoning.operator import Reason
from operators.runtime import Runtime

RIGHT, GAIN_KEPT = 0.85, 0.9


@dataclass(frozen=True, slots=True)
class Trial:
    """One question."""

    confidence: float  # The prior's.
    prior: float  # 1 if the prior is right.
    asked: float  # The chance of a right answer once the reasoner is asked, and weighed equally with the prior.


@dataclass(frozen=True, slots=True)
class Cascade:
    """In percent."""

    samples: int
    asked: float
    prior_accuracy: float
    accuracy: float
    always_asking: float
    gain_kept: float | None


class _Scripted:
    """Names the option `choice`, as surely as it is right."""

    media: frozenset[str] = frozenset()
    details: Mapping[str, object] = {}
    choice = 0

    def __call__(self, requests: Sequence[Request]) -> list[Response]:
        counts = [len(request.options) for request in requests]
        return [Response(tuple(_chances(self.choice, count))) for count in counts]


def _chances(likeliest: int, count: int) -> list[float]:
    return [RIGHT if option == likeliest else (1 - RIGHT) / (count - 1) for option in range(count)]


def priors_answers(questions: Sequence[Question], settings: Settings) -> list[Answer]:
    reason = Reason(loading.changed(settings, {"reasoning.backend": "turn-taking"}), Runtime())
    return [result.answer for result in reason(questions) if result.answer]


def trials(corpus: Corpus, samples: Sequence[Sample], settings: Settings) -> list[Trial]:
    """Each reply that the reasoner could give is tried, so nothing is drawn at random."""
    questions = [Question(one.clip, corpus.participants(one.clip.scene), one.gold) for one in samples]
    always = {"reasoning.prior_weight": 1, "reasoning.cascade": None, "reasoning.depth": "none"}
    reason = Reason(loading.changed(settings, always), Runtime(), reasoner := _Scripted())
    found = []
    for sample, question, prior in zip(samples, questions, priors_answers(questions, settings), strict=True):
        names, right = [candidate.participant for candidate in prior.candidates], 0.0
        for reasoner.choice, chance in enumerate(_chances(names.index(sample.answer), len(names))):
            answer = reason([question])[0].answer
            right += chance * bool(answer and answer.answer == sample.answer)
        found.append(Trial(prior.confidence or 0.0, prior.answer == sample.answer, right))
    return found


def at(threshold: float, tried: Sequence[Trial]) -> Cascade:
    confidence, prior, asked = np.array([(one.confidence, one.prior, one.asked) for one in tried]).T
    unsure = confidence < threshold
    alone, cascade, always = (100 * float(np.mean(own)) for own in (prior, np.where(unsure, asked, prior), asked))
    kept = 100 * (cascade - alone) / (always - alone) if always > alone else None
    return Cascade(len(tried), 100 * float(unsure.mean()), alone, cascade, always, kept)


def threshold_for(share: float, confidences: Sequence[float]) -> float:
    """The lowest at which that percentage of the questions, and at least one, is asked."""
    last = sorted(confidences)[max(1, math.ceil(share / 100 * len(confidences) - 1e-9)) - 1]
    return min(1.0, math.nextafter(last, 1))


def judge(corpus: Corpus, settings: Settings) -> tuple[float, dict[str, Cascade]]:
    """The threshold, and what it gives in each split. A corpus without `train` chooses it on all its samples."""
    samples = [one for one in corpus.samples() if one.answer and len(corpus.participants(one.clip.scene)) > 1]
    if not any(one.gold.utterances for one in samples):
        raise Refusal(f"{corpus.manifest} has no sample with a gold answer and a transcript, to judge a cascade on.")
    splits: dict[str, list[Trial]] = {}
    for sample, trial in zip(samples, trials(corpus, samples, settings), strict=True):
        splits.setdefault(sample.split or "all", []).append(trial)
    tuning = splits.get("train") or [trial for own in splits.values() for trial in own]
    thresholds = sorted({min(1.0, math.nextafter(one.confidence, 1)) for one in tuning})
    chosen = next((each for each in thresholds if (at(each, tuning).gain_kept or 0) >= 100 * GAIN_KEPT), 1.0)
    return chosen, {name: at(chosen, own) for name, own in splits.items()}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus")
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)
    settings = loading.load(arguments.profile or "portable", options.overrides_from(arguments))
    threshold, splits = judge(open_corpus(arguments.corpus, need_video=False), settings)
    rounded = {name: {key: n and round(n, 1) for key, n in asdict(own).items()} for name, own in splits.items()}
    print(json.dumps({"threshold": round(threshold, 3), **rounded}))
    return 0


if __name__ == "__main__":
    run(main)
