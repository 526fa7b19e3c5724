"""Which frames of a clip a temporal task shows, and whether the chosen reasoner can see them at all."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from mmsi import checkpoints, storage
from mmsi.chunking.chunk import end_of
from mmsi.errors import ModelError
from mmsi.media import FrameRequest
from mmsi.records import Clip
from mmsi.settings import Settings, loading
from mmsi.tasks import temporal_tasks

_FRAMES = 16  # About a minute of SmolVLM2 on two cores.
_TIMECHAT_FRAMES = 96
_TIMECHAT_FRAME_SIZE = 560  # Even a 2.5:1 picture keeps the 224 pixels to which its shorter side is resized.
_JUST_AFTER = 1e-4  # Seconds. A request takes the last frame before its time, and we want the one shown at it.
_VISION_KEYS = ("vision", "visual", "image", "img")


def spread_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
    """Of a clip's N frames, those at floor(i x N / count). A clip with fewer answers several requests with one."""
    count, size = _count_and_size(settings)
    if settings.reasoning.reads_captions:
        count = settings.temporal.caption_frames
    step = (end_of(clip) - clip.start) / count
    return tuple(FrameRequest(round(clip.start + n * step + _JUST_AFTER, 6), size) for n in range(count))


def suited_to(tasks: Iterable[str], settings: Settings) -> Settings:
    """With the defaults that depend on the reasoner written out. Refuses one that cannot answer the tasks."""
    if not (temporal := temporal_tasks(tasks)):
        return settings
    reasoning = settings.reasoning
    if reasoning.answerer == "turn-taking":
        raise ModelError(
            f"the turn-taking reasoner only says who is meant, and cannot answer {', '.join(temporal)}. "
            "Choose another --reasoner, or leave those samples out with --split."
        )
    if not (reasoning.reads_captions and settings.temporal.captioner) and _is_text_only(settings):
        raise cannot_see(reasoning.model)
    count, size = _count_and_size(settings)
    chosen = {"temporal.frames": count, "temporal.frame_size": size, "temporal.transcript": gives_transcript(settings)}
    return loading.changed(settings, chosen)


def gives_transcript(settings: Settings) -> bool:
    return settings.temporal.transcript or settings.reasoning.reads_detections


def cannot_see(model: str) -> ModelError:
    return ModelError(
        f"{storage.redact(model)} cannot see, and the temporal tasks ask about the picture. Choose a model that takes "
        "images or video (for an endpoint, list them in `reasoning.media`), or let this one answer from descriptions "
        "of the frames with `--reasoner captions` and a `temporal.captioner` that can see."
    )


def _count_and_size(settings: Settings) -> tuple[int, int]:
    count, size = settings.temporal.frames, settings.temporal.frame_size
    if count and size:
        return count, size
    if _config(settings).get("model_type") == "timechat":
        return count or _TIMECHAT_FRAMES, size or _TIMECHAT_FRAME_SIZE
    return count or _FRAMES, size or settings.reasoning.frame_size


def _is_text_only(settings: Settings) -> bool:
    """True only where that is certain without loading the model. The reasoning stage catches the rest."""
    if settings.reasoning.answerer == "openai":
        return not {"image", "video"} & set(settings.reasoning.media)
    config = _config(settings)
    text_model = any(name.endswith("ForCausalLM") for name in config.get("architectures") or ())
    return text_model and not any(sign in key for key in config for sign in _VISION_KEYS)


def _config(settings: Settings) -> Mapping[str, Any]:
    return _read_config(settings.reasoning.model) if settings.reasoning.answerer == "model" else {}


@lru_cache(maxsize=8)
def _read_config(model: str) -> Mapping[str, Any]:
    setting = "reasoning.model"
    folder = str(checkpoints.fetch(model, setting, None, ["config.json"])) if checkpoints.on_hub(model) else model
    try:
        return json.loads(storage.read(storage.join(storage.absolute(folder), "config.json")))
    except (OSError, ValueError) as error:
        raise checkpoints.unloadable(model, setting, "it has no readable config.json") from error
