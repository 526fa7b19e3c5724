"""Typed settings, with the small sections. The defaults are the `portable` profile."""

from typing import ClassVar, Literal

from pydantic import Field, PositiveInt

from mmsi.settings.asr import AsrSettings
from mmsi.settings.base import Section
from mmsi.settings.faces import FacesSettings
from mmsi.settings.labelling import LabellingSettings
from mmsi.settings.people import PeopleSettings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.settings.speaker import SpeakerSettings
from mmsi.settings.temporal import TemporalSettings, TimeChatSettings
from mmsi.settings.training import TrainingSettings


class CorpusSettings(Section):
    strict: bool = True
    """Read a column under another heading, and refuse a table that may be misread. If false, warn of both."""


class DecodeSettings(Section):
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset({"deadline"})

    reader: Literal["pyav", "decord"] = "pyav"
    """The library that reads frames."""
    tracks: Literal["auto", "default", "all"] | PositiveInt | tuple[PositiveInt, ...] = "auto"
    """The sound tracks to hear, by number from 1. `auto` is the default one, and any that adds other voices."""
    zero: Literal["picture", "sound"] = "picture"
    """Where a recording's clock starts. `sound` keeps what is heard before the first picture."""
    deadline: float = Field(default=180, gt=0)
    """Seconds allowed for decoding one batch before the decoder counts as hung. Raise it for 4K video."""


class MetricsSettings(Section):
    sentence_model: str | None = Field(
        default="Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9", min_length=1
    )
    """The ONNX sentence embedding that matches utterances for verbal attribution; null leaves that figure out.
    It needs `tokenizer.json`, and `model.onnx` beside it or in `onnx/`."""
    meteor: Literal["auto", "java", "substitute"] = "auto"
    """What computes METEOR and SODA_c. `auto` is the Java program where it is installed, and else the substitute."""


class ReportSettings(Section):
    samples: int = Field(default=200, ge=0, le=2000)
    """The most samples that the report shows, mistakes first."""
    faces: bool = True
    """Show frames and references. Without them the report holds no picture and no voice."""
    deadline: float = Field(default=60, gt=0)
    """Seconds allowed for reading all of the report's frames and references; the rest are left out."""


class ServeSettings(Section):
    max_upload_mb: float = Field(default=100, gt=0)
    """The size of one request, with all its files, in millions of bytes."""
    max_clip_seconds: float = Field(default=120, gt=0)
    """The length of a clip, and of each reference voice."""
    max_requests: int = Field(default=8, ge=1)
    """Requests that may be uploading, waiting or running at one time."""
    upload_deadline: float = Field(default=120, gt=0)
    """Seconds allowed for sending one request."""


class TracesSettings(Section):
    tries: int = Field(default=10, ge=1)
    """The most replies that the teacher writes for one sample."""


class EnrolmentSettings(Section):
    people: int | None = Field(default=None, ge=1)
    """How many people each scene without references holds, if known."""
    same_people: bool = False
    """Match people across the recordings of one folder, as `--same-people` does."""


class ClusterSettings(Section):
    cpus: int | None = Field(default=None, ge=1)
    """CPUs that an autoscaling cluster may grow to. By default, those that are up."""
    gpus: int | None = Field(default=None, ge=0)
    """GPUs that an autoscaling cluster may grow to. By default, those that are up."""
    max_wait: float = Field(default=1800, gt=0)
    """Seconds that a job stands still, for want of CPUs or GPUs, before it gives up."""
    pretend_gpus: bool = False
    """The GPUs that Ray lists are not real, so a model that is given one may run on the CPU."""


class Settings(Section):
    attribution: Literal["joint", "paper"] = "joint"
    """How words and boxes get their names. `paper` gives each to its nearest reference, for reproduction."""
    allow_random_weights: bool = False
    """Accept checkpoints whose folder holds a file named RANDOM_WEIGHTS."""
    stages: tuple[str, ...] = ()
    """Stages from plug-ins, which `--stage` adds. Each brings a section of settings under its name."""
    corpus: CorpusSettings = CorpusSettings()
    decode: DecodeSettings = DecodeSettings()
    asr: AsrSettings = AsrSettings()
    speaker: SpeakerSettings = SpeakerSettings()
    people: PeopleSettings = PeopleSettings()
    faces: FacesSettings = FacesSettings()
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
