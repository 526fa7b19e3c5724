"""Find who said what, where they are and whom they mean, for every sample of a corpus."""

import argparse
from collections.abc import Sequence

from jobs.cli import TOO_MANY_FAILURES, run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi eval", description=__doc__, allow_abbrev=False)
    options.add_evaluation_options(parser)
    arguments = parser.parse_args(argv)
    request = options.request_from(arguments, options.Request)

    # Imported here, so that --help answers at once.
    from jobs.evaluation.evaluation import evaluate
    from jobs.evaluation.summary import summary
    from operators.execution.executor import open_executor

    with open_executor(arguments.executor) as executor:
        outcome = evaluate(request, executor)
    print(summary(outcome))
    return TOO_MANY_FAILURES if outcome.too_many_failures else 0


if __name__ == "__main__":
    run(main)
