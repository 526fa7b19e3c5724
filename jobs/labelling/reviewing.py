"""The label review page's requests and decisions. Each names a question by its id, so no file is served by its path."""

import threading
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import chain
from typing import Literal

from jobs.labelling.opened_run import Json, OpenedRun, Queue
from jobs.labelling.revising import revise
from jobs.traces.media import Media
from mmsi import storage
from mmsi.corpus import cells
from mmsi.errors import Refusal, SampleError
from mmsi.labelling import precision
from mmsi.labelling.audit import estimate
from mmsi.labelling.reviews import Review
from mmsi.run import enrolment_notes, layout, record
from mmsi.run.fingerprint import digest
from mmsi.settings import Settings
from mmsi.traces.documents import Stale

_LONGEST_NAME = 80


class LabelSession:
    """Methods raise LookupError for an unknown question, clip or reference, and Stale for an outdated revision."""

    def __init__(self, location: str, seed: int = 0) -> None:
        """`seed` orders the audit. Only the default's is used by `label --target-precision`."""
        self.location, self._seed = storage.absolute(location), seed
        self._lock, self._stamp = threading.RLock(), [""]
        with storage.reaching(self.location):
            opened = self._now()
        if not opened.all:
            raise Refusal(f"{storage.redact(self.location)} has no answered sti or pcr question. Its report says why.")
        self._media = Media(Settings(decode=opened.record.timeline))
        self._reviser, self._is_due = ThreadPoolExecutor(1), threading.Event()
        self.corpus_problem: str | None = None
        self._revise_soon()  # The last review may have been killed before it could.

    def close(self) -> None:
        self._media.close()
        self._reviser.shutdown()
        if self.corpus_problem:
            self._revise()

    def card(self, queue: Queue, sample: str | None = None, step: Literal["", "next", "back", "open"] = "") -> Json:
        """`sample`, its neighbour in the queue, or the next undecided one. Without it, the first undecided one."""
        with self._lock:
            run = self._now()
            order = run.queue(queue) or run.all
            one = run.published.listed[sample] if sample else None
            at = next((number for number, each in enumerate(order) if each is one), -1) if one else -1

            def undecided_after(start: int) -> int | None:
                ahead = chain(range(start + 1, len(order)), range(start + 1))
                return next((number for number in ahead if not run.decisions.of(order[number])), None)

            if step in ("next", "back"):
                at = min(max(at + (1 if step == "next" else -1), 0), len(order) - 1)
            elif step or not one:
                at = max(at, 0) if (found := undecided_after(at)) is None else found
            upcoming = undecided_after(at)
            place = {
                "place": at + 1,
                "of": len(order),
                "upcoming": None if upcoming is None else order[upcoming].sample_id,
            }
            return run.card(one.sample_id if one and at < 0 else order[at].sample_id) | place

    def decide(self, sample: str, revision: str, answer: str | None) -> Json:
        """`answer` is a participant's name as shown; None rejects the model's."""
        with self._lock:
            run = self._now()
            one = run.published.listed[sample]
            if answer is not None:
                own = [
                    who.name for who in run.participants(one.scene) if run.reviews.name(one.scene, who.name) == answer
                ]
                if not own:
                    raise Stale(f"nobody in this recording is called {answer} now")
                answer = one.answer if one.answer in own else own[0]
                if run.reviews.same(one.scene, answer, one.speaker):
                    raise SampleError("that is the speaker, and a label names somebody else. Reject it instead")
            words = run.decisions.words(sample)
            return self.restore(
                sample, revision, Review(sample, one.scene, words, one.speaker, one.answer, answer, record.now())
            )

    def restore(self, sample: str, revision: str, state: Review | None) -> Json:
        """Returns what undoes it."""
        with self._lock:
            run = self._now()
            one, before = run.published.listed[sample], run.reviews.read(sample)
            if revision != run.revision(one):
                raise Stale("this label has changed in another tab or job, and is shown as it is now")
            if state:
                present = {None, *(who.name for who in run.participants(one.scene))}
                if (state.sample_id, state.scene) != (sample, one.scene) or {
                    state.answer,
                    state.speaker,
                    state.model_answer,
                } - present:
                    raise Stale("that decision names somebody who is no longer in this recording")
            run.reviews.write(sample, state)
            run.audit.note_recordings()
            self._revise_soon()
            return {"state": before and asdict(before), "revision": run.revision(one)}

    def rename(self, sample: str, revision: str, names: Mapping[str, str]) -> Json:
        """For the whole scene of `sample`. `names` is by the names in the run's tables. Returns what undoes it."""
        with self._lock:
            run = self._now()
            scene = run.published.listed[sample].scene
            before, erased = run.reviews.read_names(scene), set(run.notes.erased.get(scene, {}).values())
            present = {who.name for who in run.participants(scene)}
            if revision != digest(before, sorted(present)) or names.keys() - present:
                raise Stale(
                    "the people of this recording have changed in another tab or job, and are shown as they are now"
                )
            names = {old: _valid_name(new) for old, new in names.items()}
            if any(names.get(old, old) != before.get(old, old) for old in erased):
                raise SampleError("somebody who was erased cannot be named again")
            if any(run.notes.name_now(scene, new) != new for new in names.values()):
                raise SampleError("that name was erased from this recording. Choose another")
            spellings = {names.get(name, name) for name in present}
            if len({name.casefold() for name in spellings}) < len(spellings):
                raise SampleError("two names would differ by case alone. Merge the two, or choose another name")
            run.reviews.write_names(scene, names)
            self._revise_soon()
            return {"state": before, "revision": digest(run.reviews.names.get(scene, {}), sorted(present))}

    def figures(self, target: float = 0.8) -> Json:
        """The audit's estimate for the model's labels, and each task's threshold for a `target` precision."""
        with self._lock:
            run = self._now()
            sample, drawn_from = run.audit.sample()
            graded, tasks = run.audit.graded(sample), {}
            for task in run.thresholds:
                own = [(one.confidence or 0.0, right) for one, right in graded if one.task == task]
                threshold = precision.lowest_threshold(own, target)
                tasks[task] = {"audited": len(own), "threshold": threshold and asdict(threshold)}
            found = estimate([right for one, right in graded if one.is_label(run.thresholds)])
            return {
                "decisions": self.tally(),
                "audited": len(sample),
                "drawn_from": drawn_from,
                "answers": len(run.audit.order),
                "precision": found and asdict(found),
                "tasks": tasks,
                "needed": precision.MIN_ANSWERS,
                "corpus_problem": self.corpus_problem,
            }

    def tally(self) -> Counter[str]:
        run = self._opened
        decided = filter(None, map(run.published.listed.get, run.reviews.labels))
        return Counter(filter(None, map(run.decisions.of, decided)))

    def clip(self, sample: str) -> tuple[bytes, str]:
        with self._lock:
            run = self._now()
            clip = run.published.clip(sample)
        if clip.video is None or clip.scene in run.notes.erased:
            raise LookupError(sample)
        return self._media.clip(clip)

    def reference(self, sample: str, kind: Literal["image", "voice"], person: int, number: int) -> tuple[bytes, str]:
        with self._lock:
            run = self._now()
            scene = run.published.listed[sample].scene
            who = run.reviews.participants(scene, run.participants(scene))[person]
        return self._media.reference(who, kind, number)

    def _now(self) -> OpenedRun:
        """Opened again after another job, such as an erasure, has written to the run."""
        described = (storage.info(storage.join(self.location, name)) for name in (layout.RECORD, enrolment_notes.FILE))
        if (stamp := [storage.version(each or {}) for each in described]) != self._stamp:
            self._opened, self._stamp = OpenedRun(self.location, self._seed), stamp
        return self._opened

    def _revise_soon(self) -> None:
        """In the background, since a large corpus takes seconds. Decisions made meanwhile share the next turn."""
        if not self._is_due.is_set():
            self._is_due.set()
            self._reviser.submit(self._revise)

    def _revise(self) -> None:
        self._is_due.clear()
        try:
            revise(self.location)
            self.corpus_problem = None
        except Exception as error:  # Each store's library has errors of its own.
            self.corpus_problem = storage.redact(
                f"The decisions are saved, but corpus/ does not have them all yet: {error} "
                "The next `mmsi review` or `mmsi label` of this run writes it."
            )


def _valid_name(typed: str) -> str:
    """One that the corpus's reader gives back unchanged."""
    name = " ".join(typed.split())
    if len(name) > _LONGEST_NAME or not name.isprintable() or cells.is_blank(name):
        raise SampleError(f"a name has 1 to {_LONGEST_NAME} printable characters, and is no word for an empty cell")
    return cells.name(name) or name
