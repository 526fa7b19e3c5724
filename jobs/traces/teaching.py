"""A teacher's run: what it is asked, and how it continues without paying twice or mixing two teachers."""

import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from jobs.runner import lifecycle, places
from jobs.runner.console import say
from jobs.runner.corpus_job import CorpusJob
from jobs.runner.lifecycle import Outcome
from jobs.runner.opening import check_request
from jobs.runner.options import Request
from jobs.runner.writer import RunWriter
from jobs.traces.asking import TeachingPass
from jobs.traces.publishing import publish
from jobs.traces.settings import teacher_settings
from mmsi.errors import Refusal
from mmsi.records import Clip, Failure, Result, Sample
from mmsi.run import fingerprint, layout, ownership
from mmsi.run.journal import Entry, Journal
from mmsi.run.record import Status, TracesRecord
from mmsi.stages.builtin import REASONING
from mmsi.stages.pools import Plan
from mmsi.tasks import TASKS
from mmsi.traces.judge import Attempts, GoldLabel, Judge, JudgeOptions
from mmsi.traces.trace import FORMAT_VERSION
from operators.execution.executor import Executor

_TEACHER = {REASONING.name: "operators.teacher.operator:Teach"}
_TEST_SPLIT = re.compile(r"(?<![A-Za-z])(?i:test)|(?<=[a-z])Test")
_IN_TEST_SPLIT = "in a test split (a student that learns from it cannot be scored on it; --allow-test-split takes it)"


@dataclass(frozen=True, slots=True)
class TeachingRequest(Request):
    max_requests: int | None = None
    allow_test_split: bool = False


def make_traces(request: TeachingRequest, executor: Executor) -> Outcome[TracesRecord]:
    began = time.monotonic()
    return lifecycle.run(Teaching(request, executor), began)


class Teaching(CorpusJob[TracesRecord]):
    NOUN = "teacher's run"
    request: TeachingRequest

    def __init__(self, request: TeachingRequest, executor: Executor) -> None:
        self._left_out: Counter[str] = Counter()
        self._unjournalled: list[Entry] = []
        checked = check_request(request, executor)
        self._offers_nobody = checked.settings.reasoning.nobody
        super().__init__(request, replace(checked, settings=teacher_settings(checked.settings)), executor)

    def wants(self, sample: Sample) -> bool:
        if not self.request.allow_test_split and _TEST_SPLIT.search(sample.split or ""):
            self._left_out[_IN_TEST_SPLIT] += 1
        elif not TASKS[sample.clip.task].has_participants:
            self._left_out["of a temporal task, which has no traces"] += 1
        elif sample.means and not self._offers_nobody:
            self._left_out["in which nobody is meant (`--set reasoning.nobody=true` takes them)"] += 1
        elif not sample.is_labelled:
            self._left_out["without a gold answer to judge a trace by"] += 1
        else:
            return True
        return False

    def check_selection(self) -> None:
        if reasons := "; ".join(f"{count:,} {why}" for why, count in self._left_out.items()):
            if not self.workload.index.count():
                raise Refusal(f"{self.corpus.manifest} has no sample for a teacher. Left out: {reasons}.")
            say(f"Samples left out: {reasons}.")
        if unknown := self.workload.scenes_without_references():
            raise Refusal(
                f"{self.corpus.manifest} has no references for scene {unknown[0]!r}, so the teacher's answers could "
                "not be compared with the gold names. Add references, or enrol with `mmsi eval`, give the "
                "participants in its references.jsonl their gold names, and pass that as --references."
            )

    def default_output(self) -> str:
        asked = self.request.references, self.request.split
        identity = fingerprint.digest(places.lasting_name(self.corpus), self.fingerprints, *asked)
        output = places.default_output(f"{self.corpus.name}-traces", identity)
        say(f"Note: the default output changes with the date. To resume on another day, pass --output {output}")
        return output

    def new_record(self) -> TracesRecord:
        return TracesRecord(**self.record_fields(), traces_format_version=FORMAT_VERSION)

    def continues(self, stored: TracesRecord) -> bool:
        self.require_own_kind(stored)
        if stored.traces_format_version > FORMAT_VERSION:
            raise Refusal(f"{self.output} was written by a later version. Upgrade omni-mmsi.")
        if ownership.journal_files(self.output, f"attempts/{stored.run_id}/"):
            return True
        if stored.counts.get("attempts"):
            self.refuse(
                f"has lost the attempts in its {layout.JOURNAL}/ folder, so they would be paid for again "
                "unless that is restored."
            )
        return not self.differences(stored)  # Mending a wrong URL needs no --overwrite.

    def open(self, writer: RunWriter[TracesRecord], resumed: TracesRecord | None) -> None:
        workload, attempts = self.workload, Attempts(self.output, writer.record.run_id)
        cases = {
            each.clip.sample_id: GoldLabel(each.answer, workload.inputs_of(each.clip), bool(each.means))
            for each in workload.index.selected()
        }
        rules = JudgeOptions(self.settings.reasoning.depth, self.settings.traces.tries, self.request.max_requests)
        self._new_judge = partial(Judge, attempts, cases, rules, writer.lease.check)
        self._judge = self._new_judge()
        if resumed:
            self.resume(resumed)
        if workload.index.count_pending() and not self._judge.budget_spent():
            self.make_plan(writer)

    def resume(self, stored: TracesRecord) -> None:
        """Leaves pending the samples that need more tries."""
        workload, attempts = self.workload, self._judge.attempts
        tried = {
            sample_id: Entry(attempts.inputs[sample_id], Result(sample_id, made[-1].trace.task, made[-1].trace.cues))
            for sample_id, made in attempts.by_sample.items()
        }
        self.refuse_if_changed(workload.resume(tried.values(), retry_failed=False))
        selected = {sample.clip.sample_id for sample in workload.index.selected()}
        finished = set(filter(self._judge.is_finished, selected))
        workload.index.forget(selected - finished)
        ended = {entry.result.sample_id: entry for entry in Journal(self.output, stored.run_id).entries()}
        failed = {sample_id: entry for sample_id, entry in ended.items() if entry.result.failure}
        workload.resume((failed[each] for each in failed.keys() - finished), retry_failed=self.request.retry_failed)
        self._unjournalled = [tried[each] for each in finished if each in failed or each not in ended]
        say(
            f"Resuming: {len(finished):,} of {len(selected):,} samples are finished, "
            f"after {attempts.requests:,} requests."
        )

    def run(self, writer: RunWriter[TracesRecord]) -> Status:
        for entry in self._unjournalled:
            writer.add(entry)
        finished = self.plan is None or self._teach(writer, self.plan)
        publish(writer, self.workload, self._judge, self.settings)
        if not (finished or self._judge.budget_spent()):
            return "stopped"
        return "budget spent" if writer.record.counts["unfinished"] else "complete"

    def _teach(self, writer: RunWriter[TracesRecord], plan: Plan) -> bool:
        with self.executor.share(self._new_judge) as judge:
            pipeline = replace(self.pipeline(plan), operators=_TEACHER, service=judge)
            teaching = TeachingPass(self.workload, writer, self.executor, pipeline, self.request.max_failures)
            teaching.record(self.earlier.failures(self.workload) if self.earlier else [])
            teaching.fail(self._unanswerable)
            try:
                finished = teaching.run()
            except BaseException:
                with suppress(Exception):  # The first error is the one to show.
                    judge("close", 0)
                raise
            self._judge.attempts = judge("close", 0)
        return finished

    def _unanswerable(self, clip: Clip) -> Failure | None:
        """Where the labels stand in for references, a gold answer may be somebody whom the teacher is never offered."""
        gold = self.workload.index.sample(clip.sample_id).answer
        if gold is None or gold in {participant.name for participant in self.workload.participants(clip.scene)}:
            return None
        reason = f"its answer, {gold}, is in no cue of scene {clip.scene}. List the scene in references.jsonl."
        return Failure("reasoning", reason)
