"""Turning frames into text for the caption reasoners. A frame is described once, whoever asks about it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from mmsi.errors import SampleError
from mmsi.media import Frame
from mmsi.reasoning.conversation import Backend, Request
from mmsi.reasoning.temporal_prompts import Description, DetectedObject, TemporalPrompts
from mmsi.settings import Settings
from mmsi.temporal.frame_sampling import cannot_see
from operators.reasoning.memory import BoundedCache
from operators.runtime import Runtime, loading

Detector = Callable[[Frame], tuple[DetectedObject, ...]]

_REMEMBERED = 20_000  # Descriptions: those of a few hundred videos, in a few megabytes.
_FEWEST_A_BATCH = 8  # Writing a token reads all the weights, however few frames share the step.
_CACHE_GB = 0.05  # Enough for the system message. No frame comes twice.


class Describer:
    def __init__(self, captioner: Backend, prompts: TemporalPrompts, detect: Detector | None = None) -> None:
        self._captioner, self._prompts, self._detect = captioner, prompts, detect
        self._known = BoundedCache[Description](_REMEMBERED, lambda _: 1)

    def __call__(self, frames: Sequence[Frame]) -> list[Description]:
        keys = [hashlib.sha256(frame.jpeg).digest() for frame in frames]
        found = {key: known for key in keys if (known := self._known.get(key))}
        new = {key: frame for key, frame in zip(keys, frames, strict=True) if key not in found}
        responses = self._captioner([Request(self._prompts.describing(frame), seeds=(None,)) for frame in new.values()])
        for (key, frame), response in zip(new.items(), responses, strict=True):
            if isinstance(response, SampleError) or response.frames_dropped:
                why = response if isinstance(response, SampleError) else "it does not fit reasoning.context."
                transient = isinstance(response, SampleError) and response.transient
                raise SampleError(f"the frame at {frame.time:.1f} s could not be described: {why}", transient=transient)
            objects = self._detect(frame) if self._detect else ()
            found[key] = self._known.put(key, Description(frame.time, response.drafts[0].text, objects))
        return [replace(found[key], time=frame.time) for key, frame in zip(keys, frames, strict=True)]


def open_describer(settings: Settings, runtime: Runtime, answerer: Backend, prompts: TemporalPrompts) -> Describer:
    captioner = _open_captioner(settings, runtime, answerer)
    if not captioner.media & {"image", "video"}:
        raise cannot_see(settings.temporal.captioner or settings.reasoning.model)
    if not settings.reasoning.reads_detections:
        return Describer(captioner, prompts)
    name, setting = settings.temporal.detector, "temporal.detector"
    with loading(name, setting):
        from operators.reasoning.objects import FindObjects

        return Describer(captioner, prompts, FindObjects(runtime.fetch(name, setting), settings.reasoning.dtype))


def _open_captioner(settings: Settings, runtime: Runtime, answerer: Backend) -> Backend:
    reasoning, name = settings.reasoning, settings.temporal.captioner
    changes = {"max_new_tokens": settings.temporal.caption_tokens, "cache_gb": _CACHE_GB}
    own = reasoning.model_copy(update=changes | {"model": name or reasoning.model, "adapter": None, "adapters": {}})
    if name is None and reasoning.answerer == "openai":
        from operators.reasoning.endpoint import Endpoint

        return Endpoint(own)

    from operators.reasoning.in_process import InProcess
    from operators.reasoning.loading import load_model

    runtime = replace(runtime, batch_size=max(runtime.batch_size, _FEWEST_A_BATCH))
    if isinstance(answerer, InProcess) and own.model == reasoning.model:
        return InProcess(answerer.chat, answerer.adapters, own, runtime)
    return load_model(own, runtime, "temporal.captioner")
