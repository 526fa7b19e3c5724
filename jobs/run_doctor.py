"""Check that a profile can run on this machine, or on each kind of node of a cluster, before a job finds out."""

import argparse
from collections.abc import Sequence

from jobs.cli import REFUSED, run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)

    # Imported here, so that --help answers at once.
    from jobs.doctor.examination import Examination
    from jobs.doctor.findings import Finding, as_json, errors_in, verdict
    from jobs.runner.console import say
    from jobs.runner.opening import chosen_settings
    from mmsi.errors import Refusal
    from operators.execution.executor import open_executor

    findings: list[Finding] = []
    profile = arguments.profile or "the default profile"

    def note(finding: Finding) -> None:
        findings.append(finding)
        say(str(finding)) if arguments.json else print(finding, flush=True)

    try:
        with open_executor(arguments.executor) as executor:
            request = options.request_from(arguments, options.Request)
            profile, settings = chosen_settings(request, None, executor)
            for finding in Examination(request, profile, settings, executor).findings():
                note(finding)
    except Refusal as refusal:
        note(Finding("setup", "error", str(refusal)))
    print(as_json(findings, profile) if arguments.json else verdict(findings, profile))
    return REFUSED if errors_in(findings) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmsi doctor", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("corpus", nargs="?", metavar="CORPUS", default=options.variable("CORPUS"), help="check that it can be read")
    add("--output", metavar="URI", default=options.variable("OUTPUT"), help="check that it can be written")
    options.add_settings_options(parser)
    options.add_executor_option(parser)
    add("--json", action="store_true", help="print the findings as JSON")
    parser.epilog = "Give it the job's own options. Exit codes: 0 it can run, perhaps with warnings; 2 it cannot."
    return parser


if __name__ == "__main__":
    run(main)
