"""An example plug-in: a stage, its table and its line in the prompt. Use it with `--stage loudness`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from mmsi.stages import SOUND, Cue, Stage, StageSettings


class LoudnessSettings(StageSettings):
    window: float = Field(default=1.0, ge=0.01)
    """The seconds that one level covers."""


@dataclass(frozen=True)
class Level:
    """A row of `loudness/`, which also gets a `sample_id`."""

    start: float
    end: float
    decibels: float  # Relative to full scale.


def _prompt(levels: Sequence[Level], players: Mapping[str, str]) -> str:
    if not levels:
        return ""
    loudest = max(levels, key=lambda level: level.decibels)
    return f"Loudness: the clip is loudest {levels[-1].end - loudest.start:.1f} s before its end."


LOUDNESS = Cue("loudness", Level, prompt=_prompt)
STAGE = Stage(
    name="loudness",
    settings=LoudnessSettings,
    operator="mmsi_loudness.measuring:MeasureLoudness",
    needs=(SOUND,),
    gives=(LOUDNESS,),
)
