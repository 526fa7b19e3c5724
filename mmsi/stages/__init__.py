"""The stages, and what is planned from them. A plug-in declares its own with these names; see docs/plugins.md."""

from mmsi.chunking.chunk import Chunk
from mmsi.settings.base import StageSettings
from mmsi.stages.builtin import PEOPLE, UTTERANCES, WORDS
from mmsi.stages.declarations import FRAMES, IMAGES, SOUND, VOICES, Cue, Resources, Stage

__all__ = [
    "FRAMES",
    "IMAGES",
    "PEOPLE",
    "SOUND",
    "UTTERANCES",
    "VOICES",
    "WORDS",
    "Chunk",
    "Cue",
    "Resources",
    "Stage",
    "StageSettings",
]
