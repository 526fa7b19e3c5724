"""What a stage and a kind of cue tell the rest of the program about themselves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmsi.chunking.chunk import Chunk
from mmsi.chunking.frame_sampling import people_frames
from mmsi.media import FrameRequest
from mmsi.records import Clip, Sample
from mmsi.settings import Settings
from mmsi.settings.base import StageSettings


@dataclass(frozen=True)
class Input:
    """Something that a stage needs or gives."""

    name: str


SOUND = Input("sound")  # `chunk.sound`
FRAMES = Input("frames")  # `chunk.frames`
VOICES = Input("voices")  # The participants' reference files.
IMAGES = Input("images")
MEDIA = (SOUND, FRAMES, VOICES, IMAGES)


@dataclass(frozen=True)
class Cue(Input):
    """A kind of fact about a sample. Its name is also its table's."""

    record: type
    """A dataclass: one row of the table."""
    cut: Callable[[Chunk, Clip], Iterable[Any]] | None = None
    """A sample's records, from its chunk. By default, those that the operator gave to `Chunk.with_cue`."""
    prompt: Callable[[Sequence[Any], Mapping[str, str]], str] | None = None
    """A line for the prompt, from a sample's records and each participant's label, such as Player0."""
    gold: Callable[[Sample], Iterable[Any]] | None = None
    """A sample's records under `--cues gold`. Without this, the stage runs then too."""

    def of(self, chunk: Chunk, clip: Clip) -> tuple[Any, ...]:
        if self.cut:
            return tuple(self.cut(chunk, clip))
        return tuple(chunk.outputs.get(self.name, {}).get(clip.sample_id, ()))


@dataclass(frozen=True, slots=True)
class Resources:
    """A stage's defaults, for the settings that are left unset."""

    batch_size: int = 8
    gpu_batch_size: int | None = None  # None: it takes no GPU.
    has_model: bool = False  # Then its pool grows with the cluster; otherwise one actor is enough.
    whole_gpu: bool = False  # Other stages share GPUs.


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    settings: type[StageSettings]
    """Its section of the settings, which bears its name."""
    operator: str
    """As "module:name", so that reading a declaration imports no model library."""
    needs: tuple[Input, ...] = ()
    gives: tuple[Input, ...] = ()
    version: int = 1
    """Raise it with any change of code that changes the stage's results."""
    resources: Resources | Callable[[Settings, Sequence[str]], Resources] = field(default_factory=Resources)
    """Or a function of the settings and the run's tasks."""
    frames: Callable[[Clip, Settings], Iterable[FrameRequest]] = people_frames
    """The frames to decode for a clip, if it needs FRAMES."""
    depends_on: tuple[str, ...] = ()
    """Settings outside its own section that change its results."""
    enrols: bool = False
    """Whether it also observes the scenes that have no references."""

    def resources_for(self, settings: Settings, tasks: Sequence[str]) -> Resources:
        return self.resources(settings, tasks) if callable(self.resources) else self.resources
