"""Fit the prior to the gold transcripts, looks and answers of one or more corpora."""

import argparse
import sys
from collections.abc import Sequence

from jobs.cli import run
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.metrics.labels import in_percent, in_words
from mmsi.reasoning.examples import Example, examples_of
from mmsi.reasoning.prior import Prior, shipped_prior


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi fit-prior", description=__doc__)
    add = parser.add_argument
    add("corpora", nargs="+", metavar="CORPUS", help="a folder or URI whose samples have utterances and labels")
    add("--output", metavar="FILE", required=True, help="where to store the prior, as JSON")
    add("--split", metavar="NAME", default="train", help="the split to fit on (default: train)")
    add("--afresh", action="store_true", help="start from the hand-set rules, and not from the shipped prior")
    options = parser.parse_args(argv)

    from mmsi.reasoning.fitting import fit_task  # scipy is slow to import.

    output = storage.absolute(options.output)
    with storage.reaching(output):
        if storage.is_folder(output):
            raise Refusal(f"--output {options.output} is a folder. Name a file, such as prior.json.")
    examples = [example for location in options.corpora for example in _examples(location, options.split)]
    tasks = {} if options.afresh else dict(shipped_prior().tasks)
    for task in dict.fromkeys(example.sample.clip.task for example in examples):
        own = [example for example in examples if example.sample.clip.task == task]
        fit = fit_task(own, tasks.get(task))
        tasks[task] = fit.prior
        if fit.held_out is None:
            print(f"{task}: {len(own):,} samples of one scene. Calibration needs two scenes or more, so it has none.")
        elif any(example.sample.means for example in own):
            print(
                f"{task}: {len(own):,} samples. On held-out scenes, in percent: {in_words(in_percent(fit.held_out))}."
            )
        else:
            print(
                f"{task}: {len(own):,} samples, {fit.held_out[:, 1].mean():.1%} right on held-out scenes. "
                "None has `means`, so they do not teach when nobody is meant."
            )
    with storage.reaching(output, "write"):
        storage.write(output, Prior(format_version=2, tasks=tasks).as_json())
    print(f"Use it with: --set reasoning.prior={storage.redact(output)}")
    return 0


def _examples(location: str, split: str) -> list[Example]:
    corpus = open_corpus(location, need_video=False, enrols=False)
    for notice in corpus.notices:
        print(notice, file=sys.stderr)
    return examples_of(corpus, split)


if __name__ == "__main__":
    run(main)
