"""Errors whose message is written for the user, and shown without a traceback."""


class Refusal(Exception):
    """The job cannot start as asked (exit 2). The message names the cause and the remedy."""


class ModelError(Refusal):
    """A model cannot be loaded."""


class SampleError(Exception):
    """A sample cannot be processed. The message becomes its `reason` in `failures/`."""

    def __init__(self, *arguments: object, transient: bool = False) -> None:
        super().__init__(*arguments)
        self.transient = transient  # The fault will pass, so the next attempt at the run tries the sample again.


class Stopped(Exception):
    """The job cannot go on, through no fault of its input (exit 1). What it finished is stored."""
