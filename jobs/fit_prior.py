"""Fit the turn-taking prior to the gold transcripts and answers of a corpus."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence

from jobs.cli import run
from mmsi import storage
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.reasoning.prior import DEFAULT_PRIOR, Example, Prior, fit_prior


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi fit-prior", description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", help="a folder or URI whose samples have utterances and answers")
    parser.add_argument("--output", metavar="FILE", required=True, help="where to store the prior, as JSON")
    parser.add_argument("--split", metavar="NAME", default="train", help="the split to fit on (default: train)")
    options = parser.parse_args(argv)

    output = storage.absolute(options.output)
    with storage.reaching(output):
        if storage.is_folder(output):
            raise Refusal(f"--output {options.output} is a folder. Name a file, such as prior.json.")
    corpus = open_corpus(options.corpus, need_video=False, enrols=False)
    for notice in corpus.notices:
        print(notice, file=sys.stderr)
    examples = _examples(corpus, options.split)
    prior = fit_prior(examples)
    with storage.reaching(output, "write"):
        storage.write(output, f"{prior.model_dump_json(indent=2)}\n".encode())

    for task, rows in examples.items():
        fitted, rules = (_accuracy(one, task, rows) for one in (prior, DEFAULT_PRIOR))
        print(f"{task}: {len(rows)} samples; right on {fitted:.1%} of them, and the default rules on {rules:.1%}")
    print(f"Use it with: --set reasoning.prior={storage.redact(output)}")
    return 0


def _examples(corpus: Corpus, split: str) -> dict[str, list[Example]]:
    examples: dict[str, list[Example]] = defaultdict(list)
    splits = set()
    for sample in corpus.samples():
        splits.add(sample.split)
        names = [participant.name for participant in corpus.participants(sample.clip.scene)]
        if sample.split == split and sample.gold.utterances and sample.answer is not None and sample.answer in names:
            examples[sample.clip.task].append(Example(sample.gold.utterances, names, sample.answer))
    if split not in splits:
        named = ", ".join(sorted(name for name in splits if name))
        remedy = f"Choose one of {named} with --split" if named else "Give its samples a `split` column"
        raise Refusal(f"{corpus.manifest} has no split {split!r}. {remedy}.")
    if not examples:
        raise Refusal(
            f"no sample in split {split!r} of {corpus.manifest} has `utterances`, an `answer` and listed participants, "
            "and a prior is fitted on those."
        )
    return examples


def _accuracy(prior: Prior, task: str, rows: Sequence[Example]) -> float:
    chosen = [row.names[int(prior.probabilities(task, row.utterances, row.names).argmax())] for row in rows]
    return sum(name == row.answer for name, row in zip(chosen, rows, strict=True)) / len(rows)


if __name__ == "__main__":
    run(main)
