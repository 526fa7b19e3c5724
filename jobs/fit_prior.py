"""Fit the prior to the gold transcripts, looks and answers of one or more corpora."""

import argparse
import sys
from collections.abc import Sequence

from jobs.cli import run
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.metrics.labels import Outcomes, in_percent, in_words
from mmsi.reasoning.examples import Example, examples_of
from mmsi.reasoning.prior import shipped_prior
from mmsi.settings.reasoning import ENCODER_PRIOR, SHIPPED_PRIORS


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi fit-prior", description=__doc__)
    add = parser.add_argument
    add("corpora", nargs="+", metavar="CORPUS", help="a folder or URI whose samples have utterances and labels")
    add("--output", metavar="FILE", required=True, help="where to store the prior, as JSON")
    add("--split", metavar="NAME", default="train", help="the split to fit on (default: train)")
    add("--start", choices=SHIPPED_PRIORS, default=ENCODER_PRIOR, help="the prior to adapt (default: %(default)s)")
    add("--afresh", action="store_true", help="weigh the same evidence as --start, but start from the hand-set rules")
    options = parser.parse_args(argv)

    from mmsi.reasoning.fitting import blank_prior, fit_prior  # scipy is slow to import.

    output = storage.absolute(options.output)
    with storage.reaching(output):
        if storage.is_folder(output):
            raise Refusal(f"--output {options.output} is a folder. Name a file, such as prior.json.")
    examples = [example for location in options.corpora for example in _examples(location, options.split)]
    start = shipped_prior(options.start)
    prior, held_out = fit_prior(
        examples, blank_prior(examples, encoder=bool(start.encoder)) if options.afresh else start
    )
    for task, outcomes in held_out.items():
        print(f"{task}: {_verdict(outcomes)}")
    with storage.reaching(output, "write"):
        storage.write(output, prior.as_json())
    print(f"Use it with: --set reasoning.prior={storage.redact(output)}")
    return 0


def _verdict(held_out: Outcomes | None) -> str:
    if held_out is None:
        return "fitted, but not calibrated, which needs two scenes or more."
    if held_out[:, 2].all():
        return (
            f"{len(held_out):,} samples, {held_out[:, 1].mean():.1%} right on held-out scenes. "
            "None has `means`, so they do not teach when nobody is meant."
        )
    return f"{len(held_out):,} samples. On held-out scenes, in percent: {in_words(in_percent(held_out))}."


def _examples(location: str, split: str) -> list[Example]:
    corpus = open_corpus(location, need_video=False, enrols=False)
    for notice in corpus.notices:
        print(notice, file=sys.stderr)
    return examples_of(corpus, split)


if __name__ == "__main__":
    run(main)
