"""What all groups of settings share."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class StageSettings(Section):
    """A stage's place on the cluster. A field left at None is sized from the cluster found."""

    OPERATIONAL: ClassVar[frozenset[str]] = frozenset({"actors", "cpus", "gpus", "batch_size", "threads", "deadline"})
    """Fields that cannot change a result, and so stay out of the fingerprint."""

    actors: int | None = Field(default=None, ge=1)
    """Size of the pool."""
    cpus: float | None = Field(default=None, ge=0)
    """CPUs that each actor reserves."""
    gpus: float | None = Field(default=None, ge=0)
    """GPUs that each actor reserves; a fraction shares one, and 0 keeps the stage on the CPU."""
    batch_size: int | None = Field(default=None, ge=1)
    """Windows, frames or samples in one pass of the model. For `speaker`, stretches of 30 s of sound."""
    threads: int | None = Field(default=None, ge=1)
    """Compute threads in each actor."""
    deadline: float = Field(default=1200, gt=0)
    """Seconds allowed for one batch before the model counts as hung."""
    dtype: Literal["auto", "float32", "float16", "bfloat16", "int8"] = "auto"
    """Number type; `auto` follows the hardware."""

    def checkpoints(self) -> Mapping[str, str]:
        """The models, adapters and other files that this stage loads, by setting name."""
        return {}
