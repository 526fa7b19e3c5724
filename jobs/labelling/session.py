"""What the passes of one labelling job share: its writer, its cluster, and a plan of pools for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jobs.labelling.preparing import Job
from jobs.runner import places, run_record
from jobs.runner.console import say
from jobs.runner.writer import RunWriter
from mmsi.corpus import Corpus
from mmsi.corpus.references import References
from mmsi.records import Participant
from mmsi.stages.pools import Plan, plan_pools
from operators.execution.ray_cluster import Cluster

_FILES_PROBED = 8


@dataclass(frozen=True, slots=True)
class Session:
    job: Job
    writer: RunWriter
    cluster: Cluster

    def plan(self, stages: Sequence[str], work: int) -> Plan:
        """Each pass has the whole cluster for its own stages, so that no pool holds a GPU idle."""
        job = self.job
        wanted = [stage for stage in stages if stage in job.stages]
        plan = plan_pools(self.cluster.nodes(), wanted, job.settings, work, job.order.tasks)
        if plan.pools:
            say(f"Pools: {plan}.")
        run_record.note_plan(self.writer.record, plan)
        return plan

    def check_cluster(self) -> None:
        """Refuse now what only the last pass would meet."""
        job = self.job
        for stages in (("speaker", "people"), ("asr", "speaker"), ("people", "reasoning")):
            plan_pools(self.cluster.nodes(), [each for each in stages if each in job.stages], job.settings, 1)
        videos = [job.listing.videos[name] for name, version in job.versions.items() if version][:_FILES_PROBED]
        people = [who for participants in job.references.scenes.values() for who in participants][:_FILES_PROBED]
        needed = {self.writer.lease.location: "the output"} | job.models.files | dict.fromkeys(videos, "a recording")
        needed |= {file: "a reference" for who in people for file in (*who.voices, *who.images)}
        places.require_shared(self.cluster, needed)


def corpus_in_memory(manifest: str, scenes: Mapping[str, tuple[Participant, ...]]) -> Corpus:
    """For a workload that is handed its samples, and so only asks who is in them."""
    return Corpus(manifest, 0, [], References(scenes=dict(scenes)), "")
