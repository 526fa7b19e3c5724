"""Clips and references for the review page. Child processes decode them, so a bad file cannot end a review."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Literal

from mmsi.errors import Refusal, SampleError
from mmsi.records import Clip, Failure, Participant
from mmsi.report.previews import PreviewRequest
from mmsi.settings import Settings
from operators.execution.batch import OperatorSpec
from operators.execution.isolation import Died, Hung, Isolated
from operators.runtime import Runtime


class Media:
    """Each method gives the content and its media type."""

    def __init__(self, settings: Settings) -> None:
        self._playable = Converter("operators.playable:MakePlayable", 16, settings)
        self._previews = Converter("operators.previews:MakePreviews", 256, settings)

    def clip(self, clip: Clip) -> tuple[bytes, str]:
        return self._playable(clip), "video/webm"

    def reference(self, who: Participant, kind: Literal["image", "voice"], number: int) -> tuple[bytes, str]:
        preview = self._previews(PreviewRequest(kind, (who.images if kind == "image" else who.voices)[number]))
        if preview.missing:
            raise SampleError(preview.missing)
        return preview.content, preview.media_type

    def close(self) -> None:
        self._playable.close()
        self._previews.close()


class Converter:
    """Runs an operator on one item at a time. A cached result does not wait for the conversion in progress."""

    def __init__(self, operator: str, cache_size: int, settings: Settings) -> None:
        self._child = Isolated(OperatorSpec("decode", operator, settings, Runtime(), settings.decode.deadline))
        self._worker = ThreadPoolExecutor(1)
        self._submit = lru_cache(cache_size)(lambda item: self._worker.submit(self._child, [item]))

    def __call__(self, item: Any) -> Any:
        try:
            result = self._submit(item).result()
        except (Died, Hung, Refusal) as error:
            result = Failure("decode", str(error))
        if isinstance(result, Failure):
            self._submit.cache_clear()  # The store may be back on the next try.
            raise SampleError(result.reason)
        return result[0]

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._child.close()
