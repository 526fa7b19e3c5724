"""A corpus as a training set for LLaMA-Factory: ShareGPT messages, with their images, frames and sounds as files."""

import argparse

from jobs.training.options import add_export_options, training_request_from


def add_options(parser: argparse.ArgumentParser) -> None:
    add_export_options(parser)


def export(arguments: argparse.Namespace) -> list[str]:
    from jobs.labelling.revising import revise
    from jobs.training.sharegpt import write_training_set
    from operators.execution.executor import open_executor

    revise(arguments.source)  # A review may have been killed before it could.
    asked = training_request_from(argparse.Namespace(**vars(arguments), corpus=arguments.source))
    with open_executor(arguments.executor) as executor:
        return write_training_set(asked, arguments.output, executor)
