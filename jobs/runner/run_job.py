"""The jobs whose output is a run: a `run.json`, a journal and tables."""

from collections.abc import Iterable
from typing import Any, TypeVar

from jobs.runner import places
from jobs.runner.lifecycle import Job
from jobs.runner.models import Models
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import enrolled, layout, ownership
from mmsi.run.record import CueOrigin, Record
from mmsi.stages import registry

R = TypeVar("R", bound=Record)
_KINDS = {
    "evaluation": "an evaluation",
    "labelling": "a labelling run",
    "traces": "a traces run",
    "cues": "a run of cues",
}


class RunJob(Job[R]):
    enrols = False  # Whether it may write an enrolment.
    discards_enrolment = False  # The output holds one that nobody has edited or uses, and this job replaces it.

    def inputs(self) -> Iterable[str | None]:
        """The tables that it reads, which it must not remove."""
        return ()

    def stored(self) -> Any:
        stored = places.stored_record(self.output)
        if stored is None:
            self._require_no_run()
        else:
            require_free(self.output, stored, self.new_record(), enrols=self.enrols)
        if stored and self.request.overwrite:
            own = (storage.join(self.output, name) for name in ownership.published_files(self.output, stored))
            if read := set(map(storage.real, own)).intersection(map(storage.real, filter(None, self.inputs()))):
                raise Refusal(f"--overwrite would remove {min(read)}, which this job reads. Choose another --output.")
        return stored

    def _require_no_run(self) -> None:
        mine = self.new_record()
        names = [layout.RECORD, *layout.FILES[mine.kind], *[layout.ENROLMENT] * self.enrols]
        taken = [name for name in names if storage.exists(storage.join(self.output, name))]
        taken += ownership.foreign_tables(self.output, mine.tables)
        # A journal shows that a run was here, whatever became of its record.
        was_run = bool(ownership.journal_files(self.output))
        if (taken or was_run) and not (was_run and self.request.overwrite):
            listed = ", ".join([*taken[:8], *[layout.JOURNAL] * was_run])
            remedy = "Pass --overwrite, or choose" if was_run else "Choose"
            raise Refusal(f"{self.output} is no readable run, but holds {listed}. {remedy} another --output.")

    def continues(self, stored: R) -> bool:
        self.require_own_kind(stored)
        if ownership.has_results(self.output, stored):
            return True
        if stored.files is not None:  # It was published, so it had a journal once.
            self.refuse(
                f"holds a run's tables, but has lost its {layout.JOURNAL}/ folder, so it cannot be continued "
                "until that is restored."
            )
        return False

    def require_own_kind(self, stored: Record) -> None:
        if stored.kind != (own := self.new_record().kind):
            self.refuse(f"holds {_KINDS[stored.kind]}, and this command writes {_KINDS[own]}.")

    def is_intact(self, stored: R) -> bool:
        """Complete, with nothing to try again and no file missing."""
        counts = stored.counts
        if stored.status != "complete" or counts["to_retry"] or (self.request.retry_failed and counts["failed"]):
            return False
        names = {*stored.all_files, *(layout.part(table, 0) for table in stored.plugin_tables)}
        return all(storage.exists(storage.join(self.output, name)) for name in names)

    def discard(self, stored: R | None) -> None:
        journal = ownership.journal_files(self.output)
        published = ownership.published_files(self.output, stored or self.new_record())
        if stored:  # So that a crash from here on leaves nothing that passes for complete.
            stored.model_copy(update={"status": "interrupted", "files": None}).write(self.output)
        ownership.remove(self.output, [*journal, *published])
        if self.discards_enrolment:
            enrolled.remove(self.output)


def require_free(run: str, stored: Record, new: Record, *, enrols: bool = False) -> None:
    own = ownership.published_files(run, stored)
    taken = [name for name in ownership.names_taken(run, new) if name not in own]
    if taken := taken + [layout.ENROLMENT] * (enrols and enrolled.is_foreign(run)):
        raise Refusal(
            f"{run} holds {', '.join(taken[:8])}, which its run did not write, and which this job would replace. "
            "Move that away, or choose another --output."
        )


def model_fields(profile: str, models: Models, stages: Iterable[str]) -> dict[str, Any]:
    """A record's account of the settings and the models."""
    return {
        "profile": profile,
        "settings": models.settings.model_dump(mode="json"),
        "models": {key: {"name": name, "revision": models.revisions[key]} for key, name in models.names.items()},
        "warnings_by_kind": {"setup": models.warnings} if models.warnings else {},
        "plugin_tables": [cue.name for cue in registry.plugin_cues(models.settings)],
        "cues": CueOrigin(perceived_by={stage: {} for stage in stages if registry.get(stage).gives}),
    }
