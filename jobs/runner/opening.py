"""A job's first step: its corpus and its settings, both checked before Ray or any model starts."""

from dataclasses import dataclass

from jobs.runner import places
from jobs.runner.console import say
from jobs.runner.options import Request
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.run import record
from mmsi.settings import Settings, loading
from operators.execution.ray_cluster import Cluster


@dataclass(frozen=True, slots=True)
class Opening:
    corpus: Corpus
    profile: str
    settings: Settings
    output: str | None  # None: the default, which depends on the models.


def open_request(request: Request, cluster: Cluster) -> Opening:
    problems: list[str] = []
    try:
        settings = loading.load(request.profile or "portable", request.overrides)
    except Refusal as refusal:
        problems.append(str(refusal))
    try:
        perceived, location = request.cues != "gold", request.corpus or places.DEMO
        corpus = open_corpus(location, need_video=perceived, references=request.references, enrols=perceived)
    except Refusal as refusal:
        problems.append(str(refusal))
    if problems:
        raise Refusal("\n".join(problems))

    output = places.chosen_output(request.output) if request.output else None
    profile, why = chosen_profile(request, settings, output, cluster)
    say(f"Profile: {profile} ({why}).")
    if request.corpus is None:
        say("No corpus was given, so this is the bundled demo: a synthetic clip with three drawn players.")
    for notice in corpus.notices:
        say(f"Note: {notice}")
    return Opening(corpus, profile, loading.load(profile, request.overrides), output)


def chosen_profile(request: Request, settings: Settings, output: str | None, cluster: Cluster) -> tuple[str, str]:
    """The profile, and why."""
    if request.profile:
        return request.profile, "as asked"
    stored = places.stored_record(output) if output and not request.overwrite else None
    # A run that resumes on other hardware must keep its models.
    if stored and stored["profile"] in loading.PROFILES and record.has_results(output or "", stored):
        return stored["profile"], "that of the run in the output"
    if settings.cluster.gpus or (settings.cluster.gpus is None and cluster.has_gpu()):
        return "paper", "the cluster has a GPU"
    return "portable", "no GPU was found"
