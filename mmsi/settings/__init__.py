"""Typed settings. The defaults are the `portable` profile."""

from typing import Literal

from pydantic import Field

from mmsi.settings.asr import AsrSettings
from mmsi.settings.base import Section
from mmsi.settings.decode import DecodeSettings
from mmsi.settings.labelling import LabellingSettings
from mmsi.settings.metrics import MetricsSettings
from mmsi.settings.people import PeopleSettings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.settings.report import ReportSettings
from mmsi.settings.serve import ServeSettings
from mmsi.settings.speaker import SpeakerSettings
from mmsi.settings.temporal import TemporalSettings
from mmsi.settings.timechat import TimeChatSettings
from mmsi.settings.traces import TracesSettings
from mmsi.settings.training import TrainingSettings


class EnrolmentSettings(Section):
    people: int | None = Field(default=None, ge=1)
    """How many people each scene without references holds, if known."""


class ClusterSettings(Section):
    cpus: int | None = Field(default=None, ge=1)
    """CPUs that an autoscaling cluster may grow to. By default, those that are up."""
    gpus: int | None = Field(default=None, ge=0)
    """GPUs that an autoscaling cluster may grow to. By default, those that are up."""


class Settings(Section):
    attribution: Literal["joint", "paper"] = "joint"
    """How words and boxes get their names."""
    allow_random_weights: bool = False
    """Accept checkpoints that are marked as holding random weights."""
    stages: tuple[str, ...] = ()
    """Stages from plug-ins, which `--stage` adds. Each brings a section of settings under its name."""
    decode: DecodeSettings = DecodeSettings()
    asr: AsrSettings = AsrSettings()
    speaker: SpeakerSettings = SpeakerSettings()
    people: PeopleSettings = PeopleSettings()
    reasoning: ReasoningSettings = ReasoningSettings()
    enrolment: EnrolmentSettings = EnrolmentSettings()
    metrics: MetricsSettings = MetricsSettings()
    report: ReportSettings = ReportSettings()
    cluster: ClusterSettings = ClusterSettings()
    labelling: LabellingSettings = LabellingSettings()
    serve: ServeSettings = ServeSettings()
    traces: TracesSettings = TracesSettings()
    training: TrainingSettings = TrainingSettings()
    temporal: TemporalSettings = TemporalSettings()
    timechat: TimeChatSettings = TimeChatSettings()
