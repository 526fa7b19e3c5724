"""What a labelling run's own tables hold, for publishing it again without its recordings."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from jobs.evaluation.publishing import publish
from jobs.labelling.judging import Judge
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi.labelling.overview import overview
from mmsi.labelling.recordings import MediaInfo, Recording
from mmsi.labelling.reviews import Reviews
from mmsi.labelling.tally import Tally
from mmsi.records import Clip, Failure, Result, Sample, StageWarning
from mmsi.run.journal import Entry, Inputs
from mmsi.run.sample_warnings import SampleWarnings


def publish_again(writer: RunWriter[Any], workload: Workload) -> None:
    """With the report's overview and the recordings' warnings. Failed recordings are added to `workload`."""
    from mmsi.exports.stored import read_table, utterance_of  # Importing pyarrow would slow every refusal.

    run, record = writer.run, writer.record

    def by_first_column(table: str) -> dict[str, list[dict[str, Any]]]:
        rows = defaultdict(list)
        for row in read_table(run, record, table).to_pylist():
            rows[next(iter(row.values()))].append(row)
        return rows

    turns, warnings, failures = map(by_first_column, ("transcripts", "warnings", "failures"))
    tally, doubts, failed = Tally(None), {}, {}
    for row in read_table(run, record, "recordings").to_pylist():
        name = row["recording"]
        recording = Recording(row["video"], row["scene"], MediaInfo(name, duration=row["duration"] or 0.0))
        names = [who.name for who in workload.participants(recording.scene)]
        tally.add_recording(recording, map(utterance_of, turns[name]), None, bool(row["failure"]), names)
        doubts[recording] = [StageWarning(each["stage"], each["message"]) for each in warnings[name]]
        for each in failures[name]:
            failed[recording] = Failure(each["stage"], each["reason"])
    judge = Judge(workload, record.labelling["thresholds"], Reviews(run))
    deque(judge.counted(tally), maxlen=0)
    if tally.reviewed or record.labelling.get("reviewed"):
        figures = tally.figures()
        record.labelling |= {name: figures[name] for name in ("labels", "yield", "verdicts", "reviewed")}
    add_failed_recordings(record.fingerprints["labelling"]["--task"][0], failed, workload)
    lead = overview(tally, record.labelling)
    publish(writer, workload, lead=lead, doubts=SampleWarnings(doubts), as_label=judge.as_label)


def add_failed_recordings(task: str, failed: Mapping[Recording, Failure], workload: Workload) -> None:
    """So that `failures/` and the report hold them beside the questions that failed."""
    for recording, failure in failed.items():
        clip = Clip(recording.name, recording.scene, task, recording.video)
        workload.index.add_samples([(Sample(clip, 0), True)])
        workload.index.add_entries([Entry(Inputs("", "", ""), Result(clip.sample_id, task, failure=failure))])
    workload.look_at_references({recording.scene for recording in failed})
