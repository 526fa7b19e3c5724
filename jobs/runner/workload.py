"""The samples that a command asks for, who is in them, and which of them are still to do."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jobs.runner import places
from jobs.runner.options import Request
from mmsi import storage
from mmsi.corpus import Corpus
from mmsi.errors import Refusal
from mmsi.records import Clip, Cues, Participant, Sample
from mmsi.run import enrolled, inputs
from mmsi.run.enrolment_notes import Notes
from mmsi.run.index import SampleIndex
from mmsi.run.journal import Entry, Inputs
from mmsi.stages.cue_rows import to_rows
from mmsi.stages.declarations import Cue
from mmsi.tasks import TASKS

_QUICK_LOOK = 32
_EXAMPLES = 5
_WHAT_CHANGED = {
    "media": "another recording, `start` or `end`",
    "references": "other references",
    "question": "another task, pronoun, query or given cues",
}


class Workload:
    def __init__(
        self,
        corpus: Corpus,
        request: Request,
        samples: Iterable[Sample],
        wants: Callable[[Sample], bool] = lambda _: True,
        plugin_cues: Sequence[Cue] = (),
        looks: bool = False,
    ) -> None:
        """`wants` narrows the request's split, and `--limit` counts the rest. With `looks`, gold cues hold those."""
        self.corpus, self._wants, self._plugin_cues, self._looks = corpus, wants, plugin_cues, looks
        self.index = SampleIndex()
        self.enrolled: dict[str, tuple[Participant, ...]] = {}
        self.notes = Notes()
        self.reads_media = False
        self.retried: set[str] = set()
        self.moved: dict[str, str] = {}  # Where a recording was when the run first saw it.
        self._from_gold: dict[str, tuple[Participant, ...]] = {}
        self._reference_digests: dict[str, str] = {}
        self._splits: set[str] = set()
        self._peopled: set[str] = set()  # The scenes of the selected samples that have participants.
        self.index.add_samples(self._select(samples, request))
        if request.split is not None and request.split not in self._splits:
            known = ", ".join(sorted(self._splits)) or "none, since it has no `split` column"
            raise Refusal(f"{corpus.manifest} has no sample in the split {request.split!r}. Its splits: {known}.")
        if request.cues == "gold":
            self._from_gold = {scene: self._named_in_gold(scene) for scene in self.scenes_without_references()}

    def participants(self, scene: str) -> tuple[Participant, ...]:
        own = self.enrolled.get(scene, ())
        if given := self.given(scene):
            return enrolled.completed(given, own)
        return self._erased_from(scene, self._from_gold.get(scene) or [replace(who, enrolled=True) for who in own])

    def given(self, scene: str) -> tuple[Participant, ...]:
        return self._erased_from(scene, self.corpus.participants(scene))

    def _erased_from(self, scene: str, participants: Iterable[Participant]) -> tuple[Participant, ...]:
        if scene not in self.notes.erased:
            return tuple(participants)
        renamed = ((who, self.notes.name_now(scene, who.name)) for who in participants)
        return tuple(who if name == who.name else Participant(name) for who, name in renamed)

    def pending(self) -> Iterator[Clip]:
        """With given cues under the names that `participants` has, which differ once somebody is erased."""
        for clip in self.index.pending():
            if clip.cues and clip.scene in self.notes.erased:
                clip = replace(clip, cues=clip.cues.renamed(partial(self.notes.name_now, clip.scene)))
            yield clip

    def take_enrolment(self, run: str) -> None:
        self.enrolled, self.notes = enrolled.read(run), Notes.read(run)

    def scenes_to_complete(self) -> list[str]:
        """Only before their first result, so that all of a scene's results have the same references."""
        partial = [
            scene
            for scene in self.index.scenes(pending=True)
            if scene in self._peopled and any(bool(who.voices) != bool(who.images) for who in self.given(scene))
        ]
        return [
            scene
            for scene in partial
            if self.participants(scene) == self.given(scene)
            and not any(self.index.entry(sample.clip.sample_id) for sample in self.index.of_scene(scene))
        ]

    def reference_files(self, scenes: Iterable[str]) -> Iterator[str]:
        return (file for scene in scenes for who in self.participants(scene) for file in (*who.voices, *who.images))

    def scenes_without_references(self, *, pending: bool = False) -> list[str]:
        scenes = self.index.scenes(pending=pending)
        return [scene for scene in scenes if scene in self._peopled and not self.participants(scene)]

    def look_at_recordings(self, *, needed: bool) -> None:
        """Note each recording's version. If a quick look finds most missing, the paths are wrong, not the files."""
        self.reads_media = needed and next(self.index.videos(), None) is not None
        few = self.index.videos_of_a_few(_QUICK_LOOK)
        found = dict(inputs.versions(set(few)))
        missing = [video for video in few if found[video] is None]
        if needed and 2 * len(missing) > len(few):
            raise Refusal(
                f"the recordings of {len(missing)} of the {len(few)} samples looked at are missing or unreadable, "
                f"such as {missing[0]}. Paths in {self.corpus.manifest} are relative to its folder."
            )
        copied = places.is_disposable(self.corpus.location) or self.corpus.location == places.DEMO
        self.index.add_versions(inputs.versions(self.index.videos(), by_content=copied))

    def look_at_references(self, scenes: Iterable[str]) -> None:
        self._reference_digests.update(inputs.reference_digests(scenes, self.participants))

    def some_files(self) -> dict[str, str]:
        """A few that every node must see, and what they are."""
        videos = filter(self.index.version, self.index.videos_of_a_few(places.FILES_PROBED))
        references = self.reference_files(self.index.scenes()[: places.FILES_PROBED])
        return dict.fromkeys(videos, "a recording") | dict.fromkeys(references, "a reference")

    def record_fields(self, request: Request) -> dict[str, Any]:
        return {
            "corpus": self.corpus.manifest,
            "references": request.references and storage.absolute(request.references),
            "demo": request.corpus is None,
            "split": request.split,
            "limit": request.limit,
            "counts": {"samples": self.index.count()},
        }

    def inputs_of(self, clip: Clip) -> Inputs:
        version = self.index.version(clip.video)
        references = self._reference_digests[clip.scene] if TASKS[clip.task].has_participants else ""
        if clip.video in self.moved:
            clip = replace(clip, video=self.moved[clip.video])
        return inputs.inputs_of(clip, self.corpus.location, version, references)

    def resume(self, entries: Iterable[Entry], *, retry_failed: bool, redo_changed: bool = False) -> list[str]:
        """Count stored results as done, and return how the answered samples have changed since."""
        self.index.add_entries(entries)
        changes = Changes()
        for sample, entry in self.index.stored():
            now, failure = entry.inputs.comparable(self.inputs_of(sample.clip)), entry.result.failure
            if (failure and (retry_failed or failure.transient)) or (now != entry.inputs and (failure or redo_changed)):
                self.retried.add(sample.clip.sample_id)
            elif now != entry.inputs:
                changes.compare(sample.clip.sample_id, entry.inputs, now)
        self.index.forget(self.retried)
        for sample_id in self.index.answered_but_gone():
            changes.add("no row in the corpus any more", sample_id)
        return changes.lines()

    def _select(self, samples: Iterable[Sample], request: Request) -> Iterator[tuple[Sample, bool]]:
        taken = 0
        for sample in samples:
            self._splits.update(filter(None, [sample.split]))
            selected = request.split in (None, sample.split) and self._wants(sample) and taken != request.limit
            taken += selected
            task = TASKS[sample.clip.task]
            if selected and task.has_participants:
                self._peopled.add(sample.clip.scene)
            if request.cues == "gold" and task.cues:
                sample = replace(sample, clip=replace(sample.clip, cues=self._gold_cues(sample)))
            yield sample, selected

    def _gold_cues(self, sample: Sample) -> Cues:
        extra = dict(sample.clip.cues.extra) if sample.clip.cues else {}
        for cue in self._plugin_cues if TASKS[sample.clip.task].has_participants else ():
            try:
                extra |= {cue.name: to_rows(cue, cue.gold(sample))} if cue.gold else {}
            except Exception as error:  # A plug-in's own code.
                raise Refusal(
                    f"{self.corpus.manifest}, sample {sample.clip.sample_id}: its gold {cue.name} cannot be read "
                    f"({type(error).__name__}: {error}). Correct the row, or leave out --cues gold."
                ) from error
        return replace(sample.gold, extra=extra, looks=sample.gold.looks if self._looks else ())

    def _named_in_gold(self, scene: str) -> tuple[Participant, ...]:
        names = {
            name
            for sample in self.index.of_scene(scene)
            if TASKS[sample.clip.task].has_participants
            for name in (*(t.speaker for t in sample.gold.utterances), *(p.participant for p in sample.gold.people))
        }
        return tuple(Participant(name) for name in sorted(filter(None, names)))


class Changes:
    """How many samples differ in each way, with a few of their ids."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}

    def add(self, what: str, sample_id: str) -> None:
        self._counts[what] += 1
        if self._counts[what] <= _EXAMPLES:
            self._examples.setdefault(what, []).append(sample_id)

    def compare(self, sample_id: str, was: Inputs, now: Inputs) -> None:
        now = was.comparable(now)
        for part, what in _WHAT_CHANGED.items():
            if getattr(was, part) != getattr(now, part):
                self.add(what, sample_id)

    def lines(self) -> list[str]:
        return [
            f"{count:,} sample{' has' if count == 1 else 's have'} {what}: "
            + ", ".join(self._examples[what] + ["..."] * (count > _EXAMPLES))
            for what, count in self._counts.items()
        ]
