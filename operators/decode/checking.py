"""For `mmsi check`: decodes what a run would, and gives back only what is wrong."""

from collections.abc import Sequence

from mmsi.chunking.chunk import Chunk
from mmsi.errors import SampleError
from mmsi.settings import Settings
from operators.decode.operator import Decode
from operators.decode.references import load_image, load_voice
from operators.runtime import Runtime

Reference = tuple[str, str]  # "voice" or "image", and the file.
_LOST_SECONDS = 0.5


class CheckMedia:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._decode = Decode(settings, runtime)
        self.details: dict[str, str] = {}

    def __call__(self, items: Sequence[Chunk | Reference]) -> list[list[str] | SampleError]:
        """Each item's warnings, or its error. That is returned, so that the child prints no traceback."""
        try:
            return [self._warnings(item) for item in items]
        except SampleError as error:
            return [error]

    def _warnings(self, item: Chunk | Reference) -> list[str]:
        if not isinstance(item, Chunk):
            kind, file = item
            (load_voice if kind == "voice" else load_image)(file)
            return []
        [chunk] = self._decode([item])
        found = [warning.message for clip in chunk.clips for warning in chunk.warnings_of(clip)]
        if chunk.sound and (early := chunk.sound.before_zero) and early.end >= _LOST_SECONDS:
            found.append(f"{early.end:.1f} s of sound precede the first picture. `--set decode.zero=sound` keeps them.")
        return found
