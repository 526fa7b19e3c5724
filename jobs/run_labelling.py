"""Turn recordings that have no manifest into transcripts, questions and a corpus of model-labelled answers."""

import argparse
from collections.abc import Sequence

from jobs.cli import TOO_MANY_FAILURES, run
from jobs.runner import options
from mmsi.tasks import TASKS


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if not (arguments.videos or arguments.transcripts):
        parser.error("the following arguments are required: VIDEOS, or the place of --transcripts")

    # Imported here, so that --help answers at once.
    from jobs.labelling.labelling import label
    from jobs.labelling.preparing import LabellingRequest
    from jobs.labelling.summary import summary
    from operators.execution.executor import open_executor

    request = options.request_from(arguments, LabellingRequest)
    with open_executor(arguments.executor) as executor:
        outcome = label(request, executor)
    print(summary(outcome, request.max_failures))
    return TOO_MANY_FAILURES if outcome.too_many_failures else 0


def _parser() -> argparse.ArgumentParser:
    # `parse_intermixed_args` would format its own usage twice, and trip over the % in --max-failures.
    usage = "%(prog)s VIDEOS [VIDEOS ...] [options]"
    parser = argparse.ArgumentParser(prog="mmsi label", usage=usage, description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("videos", nargs="*", metavar="VIDEOS", help="a file, folder, glob or object-store prefix")
    add("--output", metavar="URI", default=options.variable("OUTPUT"), help="where the run goes")
    add("--references", metavar="FILE", help="a references table; without one, people are enrolled in each recording")
    add(
        "--transcripts",
        nargs="*",
        action="extend",
        metavar="PLACE",
        help="WebVTT or SRT with speakers' names, in place of ASR; with no PLACE, those among VIDEOS",
    )
    add("--hindsight", action="store_true", help="let the prior see the turns after each question")
    add("--task", dest="tasks", metavar="NAME", action="append", choices=TASKS, help="by default, sti and pcr")
    add("--query", dest="queries", metavar="TEXT", action="append", help="what grounding or highlights looks for")
    add("--limit", metavar="N", type=options.positive, help="only the first N recordings")
    add(
        "--same-people",
        dest="set",
        action="append_const",
        const="enrolment.same_people=true",
        default=[],
        help="the recordings of one folder show the same people, who keep their names",
    )
    options.add_settings_options(parser)
    options.add_resume_options(parser)
    options.add_executor_option(parser)
    add = parser.add_argument_group("which answers become labels").add_argument
    add("--min-confidence", metavar="P", type=_share, help="those at least this sure (default: all)")
    add("--target-precision", metavar="P", type=_share, help="those sure enough to be right this often, such as 70%%")
    add("--calibration", metavar="RUN", help="the same reasoner's scored or audited run (default: the output's audit)")
    add("--allow-untuned", action="store_true", help="label with a Qwen2.5-Omni that has no adapter")
    parser.epilog = (
        "The same command with the same --output resumes, and takes in new recordings. "
        "Exit codes: 0 done, 1 an unexpected error, 2 refused before any work, 3 too many failures."
    )
    return parser


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no share: write it as 0.7 or 70%")
    return share


if __name__ == "__main__":
    run(main)
