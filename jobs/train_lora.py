"""Fine-tune a LoRA adapter for each task of a corpus, on its answers or on a teacher's traces."""

import argparse
from collections.abc import Sequence

from jobs.cli import TOO_MANY_FAILURES, run
from jobs.runner import options
from jobs.training.options import add_trace_options, training_request_from

_HELP = {
    "corpus": "a folder or URI with labelled samples, or a labelling run",
    "output": "where the adapter goes; {date} becomes today's date",
    "set": "one setting, such as training.epochs=1 or reasoning.model=...",
    "reasoner": argparse.SUPPRESS,
    "adapter": "an adapter to go on training, for all tasks or one",
    "split": "the samples of this split (default: train, or else those without a split)",
    "cues": "perceive them (the default without --traces), or take the labels' or a run's",
    "retry_failed": "try again the samples whose cues could not be perceived",
    "overwrite": "discard the training in the output, and start again",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi train", description=__doc__, allow_abbrev=False)
    options.add_evaluation_options(parser)
    add_trace_options(parser)
    for action in parser._actions:
        action.help = _HELP.get(action.dest, action.help)
    arguments = parser.parse_args(argv)
    if arguments.corpus is None:
        parser.error("give a CORPUS to train on")
    asked = training_request_from(arguments)

    # Imported here, so that --help answers at once.
    from jobs.training.reporting import summary
    from jobs.training.training import train
    from operators.execution.executor import open_executor

    with open_executor(arguments.executor) as executor:
        outcome = train(asked, executor)
    print(summary(outcome))
    return TOO_MANY_FAILURES if outcome.too_many_failures else 0


if __name__ == "__main__":
    run(main)
