"""A job's first step: its corpus and its settings, both checked before Ray or any model starts."""

from collections.abc import Callable
from dataclasses import dataclass

from jobs.runner import places
from jobs.runner.console import say
from jobs.runner.options import Request
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.run.record import JobRecord
from mmsi.settings import Settings, loading
from operators.execution.executor import Executor

Resumable = Callable[[str], JobRecord | None]
"""The record in an output, if there is work to continue."""


@dataclass(frozen=True, slots=True)
class CheckedRequest:
    corpus: Corpus
    profile: str
    settings: Settings
    output: str | None  # None: the default, which depends on the models.


def check_request(request: Request, executor: Executor, resumable: Resumable = places.resumable) -> CheckedRequest:
    problems: list[str] = []
    output, strict = places.chosen_output(request.output) if request.output else None, True
    try:
        strict = is_strict(request, output, resumable)
    except Refusal as refusal:
        problems.append(str(refusal))
    try:
        perceived, location = request.cues != "gold", request.corpus or places.DEMO
        corpus = open_corpus(
            location, need_video=perceived, references=request.references, enrols=perceived, strict=strict
        )
    except Refusal as refusal:
        problems.append(str(refusal))
    if problems:
        raise Refusal("\n".join(problems))

    profile, settings = chosen_settings(request, output, executor, resumable)
    if request.corpus is None:
        say("No corpus was given, so this is the bundled demo: a synthetic clip with three drawn players.")
    for notice in corpus.notices:
        say(f"Note: {notice}")
    for warning in corpus.warnings:
        say(f"Warning: {warning}")
    return CheckedRequest(corpus, profile, settings, output)


def is_strict(request: Request, output: str | None, resumable: Resumable = places.resumable) -> bool:
    """`corpus.strict`, which is needed before the hardware is looked at. Refuses a wrong setting."""
    stored = resumable(output) if output and not request.overwrite else None
    settings = loading.load(request.profile or "portable", request.overrides, stored.settings if stored else None)
    return settings.corpus.strict


def chosen_settings(
    request: Request, output: str | None, executor: Executor, resumable: Resumable = places.resumable
) -> tuple[str, Settings]:
    """With the profile's name. A run that resumes on other hardware, or under a later release, keeps its own."""
    stored = resumable(output) if output and not request.overwrite else None
    gpus = loading.load(request.profile or "portable", request.overrides).cluster.gpus
    if request.profile:
        profile, why = request.profile, "as asked"
    elif stored and stored.profile in loading.PROFILES:
        profile, why = str(stored.profile), "that of the run in the output"
    elif gpus or (gpus is None and executor.has_gpu()):
        profile, why = "paper", "there is a GPU"
    else:
        profile, why = "portable", "no GPU was found"
    say(f"Profile: {profile} ({why}).")
    return profile, loading.load(profile, request.overrides, stored.settings if stored else None)
