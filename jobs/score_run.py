"""Score a stored run again, or make a run of another system's answers. No model answers, and Ray does not start."""

import argparse
from collections.abc import Sequence

from jobs.cli import run
from jobs.runner.options import Request, positive
from mmsi.run.failure_budget import NO_LIMIT


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.predictions:
        if arguments.run or not arguments.output:
            parser.error("--predictions makes a new run: name it with --output, and give no RUN")
    elif not arguments.run:
        parser.error("give a CORPUS and its RUN, or a CORPUS with --predictions FILE --output RUN")
    elif given := [f"--{name}" for name in ("output", "split", "limit", "overwrite") if getattr(arguments, name)]:
        parser.error(
            f"{', '.join(given)}: only with --predictions. A stored run is scored in place, on its own samples"
        )

    # Imported here, so that --help answers at once.
    from jobs.evaluation.scoring import score_predictions, score_stored
    from jobs.evaluation.summary import summary
    from mmsi.settings.loading import parse_assignments

    request = Request(
        arguments.corpus,
        arguments.output,
        overrides=parse_assignments(arguments.set),
        references=arguments.references,
        split=arguments.split,
        limit=arguments.limit,
        max_failures=NO_LIMIT,  # Here a failed sample is only a wrong answer.
        overwrite=arguments.overwrite,
    )
    if arguments.predictions:
        print(summary(score_predictions(arguments.predictions, request)))
    else:
        print(summary(score_stored(arguments.run, request)))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmsi score", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("corpus", metavar="CORPUS", help="the folder or URI with the gold labels")
    add("run", nargs="?", metavar="RUN", help="the run whose metrics and report are written again")
    add("--references", metavar="FILE", help="a references table to use in place of the corpus's own")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="a metrics.* or report.* setting")
    add = parser.add_argument_group("another system's answers").add_argument
    add(
        "--predictions",
        metavar="FILE",
        help="a table of sample_id and answer, or span or events; a sample without a row is wrong",
    )
    add("--output", metavar="URI", help="where their run goes; {date} becomes today's date")
    add("--split", metavar="NAME", help="only the samples of this split")
    add("--limit", metavar="N", type=positive, help="only the first N samples")
    add("--overwrite", action="store_true", help="discard the run in the output")
    parser.epilog = "Exit codes: 0 done, 1 an unexpected error, 2 refused."
    return parser


if __name__ == "__main__":
    run(main)
