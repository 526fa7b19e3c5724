"""Have a teacher model reason about each sample, and keep the traces that end in the gold answer."""

import argparse
from collections.abc import Sequence

from jobs.cli import TOO_MANY_FAILURES, run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi traces", description=__doc__, allow_abbrev=False)
    options.add_evaluation_options(parser)
    add = parser.add_argument
    add("--max-requests", metavar="N", type=_count, help="the most requests to the teacher, earlier jobs' included")
    add("--allow-test-split", action="store_true", help="take the samples of test splits too")
    arguments = parser.parse_args(argv)

    # Imported here, so that --help answers at once.
    from jobs.traces.publishing import summary
    from jobs.traces.teaching import TeachingRequest, make_traces
    from operators.execution.executor import open_executor

    request = options.request_from(arguments, TeachingRequest)
    with open_executor(arguments.executor) as executor:
        outcome = make_traces(request, executor)
    print(summary(outcome))
    return TOO_MANY_FAILURES if outcome.too_many_failures else 0


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


if __name__ == "__main__":
    run(main)
