"""All that `mmsi label` checks and settles before any model loads."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from jobs.labelling.settings import labellers_settings
from jobs.runner import models, places
from jobs.runner.console import say
from jobs.runner.opening import chosen_settings, is_strict
from jobs.runner.options import Request
from mmsi import storage
from mmsi.corpus import files
from mmsi.corpus.problems import Problems, counted
from mmsi.corpus.references import References, read_references
from mmsi.errors import Refusal
from mmsi.labelling import precision, reviews
from mmsi.labelling.given import Transcript, with_transcripts
from mmsi.labelling.listing import Listing, list_recordings
from mmsi.labelling.questions import SPEECH
from mmsi.labelling.recordings import scenes_of, unused_scenes
from mmsi.reasoning import notices
from mmsi.reasoning.prior import Prior
from mmsi.run import fingerprint, inputs, record
from mmsi.settings import Settings
from mmsi.stages import needs, registry
from mmsi.tasks import PCR, STI, TASKS, temporal_tasks
from mmsi.temporal.frame_sampling import suited_to
from operators.execution.executor import Executor
from operators.reasoning.choices import load_prior
from operators.runtime import Runtime


@dataclass(frozen=True, slots=True)
class LabellingRequest(Request):
    videos: Sequence[str] = ()
    tasks: Sequence[str] = (STI.name, PCR.name)
    queries: Sequence[str] = ()
    min_confidence: float | None = None
    target_precision: float | None = None
    calibration: str | None = None
    allow_untuned: bool = False
    transcripts: Sequence[str] | None = None  # Empty: they lie among `videos`.
    hindsight: bool = False


@dataclass(frozen=True, slots=True)
class Setup:
    request: LabellingRequest
    listing: Listing
    versions: Mapping[str, str | None]  # By recording, for those that --limit leaves.
    references: References
    scenes: Mapping[str, str]  # By recording.
    profile: str
    stages: tuple[str, ...]
    models: models.Models
    fingerprints: fingerprint.Fingerprints
    thresholds: Mapping[str, float]  # By task.
    output: str
    transcripts: Mapping[str, Transcript] = field(default_factory=dict)  # By recording, in place of ASR.

    @property
    def reference_files(self) -> list[str]:
        return _files_of(self.references)

    @property
    def settings(self) -> Settings:
        return self.models.settings

    @property
    def names_people(self) -> bool:
        return "speaker" in self.stages or bool(self.transcripts)

    @property
    def temporal_tasks(self) -> list[str]:
        return temporal_tasks(self.request.tasks)


def prepare(request: LabellingRequest, executor: Executor) -> Setup:
    request = _checked(request)
    output = places.chosen_output(request.output) if request.output else None
    # This also refuses a wrong setting before a long listing.
    references = _references(request.references, is_strict(request, output))
    listing, transcripts = _listed(request, output, references)
    scenes = scenes_of(listing.videos, references, listing.folder)

    profile, _ = chosen_settings(request, output, executor)
    settings = labellers_settings(request, profile, output, request.calibration)
    say(f"Found {counted(len(listing.videos), 'recording')}; {listing.skipped_in_words()}.")
    if alone := [name for name, each in transcripts.items() if not each.has_media]:
        say(f"Note: {len(alone):,} of them, such as {alone[0]}, are transcripts without media.")
    for notice in references.notices:
        say(f"Note: {notice}")
    if unused := unused_scenes(scenes, references):
        say(f"Note: {len(unused):,} of the scenes in --references matched no recording, such as {unused[0]!r}.")
    asked = [task for task in request.tasks if task != SPEECH]
    settings = suited_to(asked, needs.with_faces(settings))
    models.check_plugins(settings, asked)
    stages = (
        _stages_after(transcripts, request, references, settings) if transcripts else _stages(request.tasks, settings)
    )
    _require_tuned(request, settings, None)  # By its name first, so that 20 GB of weights need not be reachable.
    pinned = models.pin(stages, settings, asked)
    _require_tuned(request, pinned.settings, pinned.model_type)
    if request.hindsight:
        _require_hindsight(asked, pinned)
    prints = fingerprint.fingerprints(stages, pinned.settings, pinned.revisions, asked)
    prints.setdefault("reasoning", {})["--cues"] = "given transcripts" if transcripts else "whole transcripts"
    prints["labelling"] = {"--task": sorted(request.tasks)}
    thresholds, warnings = _thresholds(request, prints)
    pinned = replace(pinned, warnings=pinned.warnings + warnings)
    for warning in pinned.warnings:
        say(f"Warning: {warning}")

    chosen = dict(islice(listing.videos.items(), request.limit))
    versions = dict(zip(chosen, (version for _, version in inputs.versions(chosen.values())), strict=True))
    sources = [storage.absolute(place) for place in (*request.videos, *(request.transcripts or ()))]
    identity = fingerprint.digest(sources, prints, request.references)
    output = output or places.default_output(f"{posixpath.basename(listing.folder)}-labels", identity)
    settled = profile, stages, pinned, prints, thresholds, output
    return Setup(request, listing, versions, references, scenes, *settled, transcripts)


def _listed(
    request: LabellingRequest, output: str | None, references: References
) -> tuple[Listing, dict[str, Transcript]]:
    skipped = set(_files_of(references))
    if request.transcripts is None:
        return list_recordings(request.videos, output, skipped), {}
    return with_transcripts(request.videos, request.transcripts or request.videos, output, skipped)


def _checked(request: LabellingRequest) -> LabellingRequest:
    tasks = [task for task in TASKS if task in request.tasks]
    queries = list(dict.fromkeys(filter(None, map(str.strip, request.queries))))
    if (searching := [task for task in tasks if TASKS[task].needs_query]) and not queries:
        raise Refusal(f"--task {searching[0]} looks for something. Say what with --query, once or several times.")
    if queries and not searching:
        raise Refusal("--query is for --task grounding or --task highlights.")
    if request.target_precision is not None and request.min_confidence is not None:
        raise Refusal("--target-precision chooses the confidence, so leave out --min-confidence.")
    if request.target_precision is not None and request.calibration is None and request.output:
        own = places.chosen_output(request.output)
        request = replace(request, calibration=own if storage.exists(storage.join(own, reviews.FOLDER)) else None)
    if (request.target_precision is None) != (request.calibration is None):
        raise Refusal(
            "--target-precision and --calibration RUN go together. That run is `mmsi eval` of a labelled corpus with "
            "the same reasoner, or a labelling run that `mmsi review` has audited. The --output's own audit needs no "
            "--calibration."
        )
    if (request.min_confidence or request.calibration) and not any(TASKS[task].has_participants for task in tasks):
        raise Refusal("only the answers of sti and pcr have a confidence to select by.")
    if request.transcripts is not None and SPEECH in tasks:
        raise Refusal(f"--task {SPEECH} makes its labels by ASR, so leave out --transcripts.")
    return replace(request, tasks=tasks, queries=queries)


def _references(location: str | None, strict: bool) -> References:
    if location is None:
        return References()
    problems = Problems(strict=strict)
    references = read_references(files.table_at(storage.absolute(location), "references"), problems)
    problems.refuse_if_any()
    for warning in problems.warnings:
        say(f"Warning: {warning}")
    if not references.scenes:
        raise Refusal(f"--references {location} has no rows. Fill it in, or leave it out to have people enrolled.")
    return references


def _files_of(references: References) -> list[str]:
    return [file for people in references.scenes.values() for who in people for file in (*who.voices, *who.images)]


def _require_hindsight(tasks: Sequence[str], pinned: models.Models) -> None:
    prior = load_prior(pinned.settings.reasoning, Runtime(revisions=pinned.revisions_by_name))
    if not (isinstance(prior, Prior) and any(own.hindsight for task, own in prior.tasks.items() if task in tasks)):
        raise Refusal(
            "--hindsight needs a prior that weighs later turns, for sti or pcr. Use the shipped prior or a new one "
            "from `mmsi fit-prior`, with a reasoning.prior_weight above 0."
        )


def _stages_after(
    transcripts: Mapping[str, Transcript], request: LabellingRequest, references: References, settings: Settings
) -> tuple[str, ...]:
    """Those left when the transcripts are given. Only reference images tie their names to the picture."""
    has_media = any(each.has_media for each in transcripts.values())
    has_images = any(who.images for people in references.scenes.values() for who in people)
    wanted = needs.perception_stages(request.tasks, settings, given=needs.TRANSCRIPT) if has_media else ()
    return (*(stage for stage in wanted if has_images or not registry.get(stage).enrols), "reasoning")


def _stages(tasks: Sequence[str], settings: Settings) -> tuple[str, ...]:
    wanted = set(needs.perception_stages(tasks, settings))
    if any(TASKS[task].has_participants for task in tasks):
        wanted |= {"asr", "speaker"}  # Questions come from the transcript, whatever the reasoner is shown.
    if SPEECH in tasks:
        wanted.add("asr")
    perception = tuple(
        dict.fromkeys(
            stage for stage in (*needs.PERCEPTION, *needs.perception_stages(tasks, settings)) if stage in wanted
        )
    )
    return perception if tasks == [SPEECH] else (*perception, "reasoning")


def _require_tuned(request: LabellingRequest, settings: Settings, model_type: str | None) -> None:
    untuned = notices.untuned_qwen_tasks(settings, request.tasks, model_type)
    if untuned and not request.allow_untuned:
        raise Refusal(
            f"Qwen2.5-Omni has no adapter for {' and '.join(untuned)}, and untuned it is near chance, so most labels "
            "would be wrong. Give --adapter (`mmsi train` makes one), or pass --allow-untuned."
        )


def _thresholds(request: LabellingRequest, prints: fingerprint.Fingerprints) -> tuple[dict[str, float], list[str]]:
    tasks = [task for task in request.tasks if TASKS[task].has_participants]
    if request.calibration is None or request.target_precision is None:
        return dict.fromkeys(tasks, request.min_confidence or 0.0), []
    found, warnings = precision.calibrate(request.calibration, request.target_precision, tasks, prints)
    stored = record.require(storage.absolute(request.calibration))
    if request.hindsight != (isinstance(stored, record.LabellingRecord) and stored.labelling.get("hindsight", False)):
        had = "no hindsight" if request.hindsight else "hindsight"
        warnings.append(f"{request.calibration} had {had}, so its thresholds are only a guide to these labels.")
    for task, one in found.items():
        say(
            f"Calibrated {task}: a confidence of {one.confidence:.3f} keeps {one.kept:,} of {one.of:,} answers, "
            f"{one.precision:.1%} of them right."
        )
    return {task: one.confidence for task, one in found.items()}, warnings
