"""The thinker of Qwen2.5-Omni, which takes images, voices, and video interleaved with its sound."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from mmsi.media import Waveform, sample_count
from mmsi.reasoning.conversation import Footage, Part, Photo, Prompt, Voice
from operators.reasoning.chat_model import ChatModel, Medium, Span
from operators.reasoning.references import PORTRAIT_PIXELS

# The processor's own lower bound would scale small frames up, to many times the tokens.
_PIXELS = {"shortest_edge": 56 * 56, "longest_edge": PORTRAIT_PIXELS}
_SHORTEST_SOUND = sample_count(0.1)  # Much less gives the audio encoder no token at all.


class QwenOmni(ChatModel):
    position_axes = 3

    @property
    def media(self) -> frozenset[str]:
        return frozenset({"image", "audio", "video"})

    @property
    def decoder(self) -> Any:
        return self.model.model.language_model

    @property
    def batchable(self) -> bool:
        return self._decoder_is_plain()

    def flatten(self, parts: Sequence[Part]) -> list[str | Medium]:
        return list(parts)

    def inputs(self, prompt: Prompt) -> dict[str, Any]:
        user = "".join(part if isinstance(part, str) else self._placeholder(part) for part in prompt.parts)
        media = [part for part in prompt.parts if not isinstance(part, str)]
        return self._process(self.chat_text(prompt.system, user), media)

    def span(self, medium: Medium) -> Span:
        found = self._process(self._placeholder(medium), [medium])
        ids, mask, interleaved = found.pop("input_ids"), found.pop("attention_mask"), found.pop("use_audio_in_video")
        sound_mask = found.get("feature_attention_mask")
        positions, _ = self.model.get_rope_index(
            ids,
            found.get("image_grid_thw"),
            found.get("video_grid_thw"),
            mask,
            interleaved,
            None if sound_mask is None else sound_mask.sum(-1),
            found.get("video_second_per_grid"),
        )
        return Span(ids[0], positions[:, 0], found)

    def embed(self, spans: Sequence[Span]) -> list[torch.Tensor]:
        thinker, config = self.model.model, self.model.config
        embedded = super().embed(spans)
        for span, rows in zip(spans, embedded, strict=True):
            given = {key: tensor.to(self.model.device) for key, tensor in span.tensors.items()}
            if "pixel_values" in given:
                seen = thinker.get_image_features(given["pixel_values"], given["image_grid_thw"])
                rows[span.ids == config.image_token_id] = seen.pooler_output[0]
            if "pixel_values_videos" in given:
                seen = thinker.get_video_features(given["pixel_values_videos"], given["video_grid_thw"])
                rows[span.ids == config.video_token_id] = seen.pooler_output[0]
            if "input_features" in given:
                heard = thinker.get_audio_features(given["input_features"], given["feature_attention_mask"])
                rows[span.ids == config.audio_token_id] = heard.last_hidden_state
        return embedded

    def _placeholder(self, medium: Medium) -> str:
        tokens = self.processor
        if isinstance(medium, Voice) or (isinstance(medium, Footage) and not medium.frames):
            return tokens.audio_bos_token + tokens.audio_token + tokens.audio_eos_token
        inner = tokens.video_token if isinstance(medium, Footage) else tokens.image_token
        return tokens.vision_bos_token + inner + tokens.vision_eos_token

    def _process(self, text: str, media: Sequence[Medium]) -> dict[str, Any]:
        given: dict[str, Any] = {}
        if images := [self.picture(medium) for medium in media if isinstance(medium, Photo)]:
            given |= {"images": images, "images_kwargs": {"size": _PIXELS}}
        # Sounds are handed out in prompt order, and a soundtrack takes its video's place.
        sounds: list[Waveform] = []
        video_of_sound: list[int | None] = []
        for medium in media:
            if isinstance(medium, Voice):
                sounds.append(self.references.voice(medium.location))
                video_of_sound.append(None)
            elif isinstance(medium, Footage):
                if medium.frames:
                    given |= _video(medium)
                if medium.sound is not None:
                    sounds.append(_soundtrack(medium))
                    video_of_sound.append(0 if medium.frames else None)
        interleaved = 0 in video_of_sound
        if interleaved:
            given |= {"load_audio_from_video": True, "audio_from_video_indices": video_of_sound}
        if sounds:
            given |= self._audio(sounds)
        found = self.processor(text=[text], add_special_tokens=False, return_tensors="pt", **given)
        return {**found, "use_audio_in_video": interleaved}

    def _audio(self, sounds: Sequence[Waveform]) -> dict[str, Any]:
        sounds = [np.pad(sound, (0, max(0, _SHORTEST_SOUND - len(sound)))) for sound in sounds]
        # The extractor would pad or cut every sound to five minutes. A window of padding gives the same features.
        extractor = self.processor.feature_extractor
        hops = (max(map(len, sounds)) + extractor.n_fft) // extractor.hop_length + 1
        return {"audio": sounds, "audio_kwargs": {"max_length": hops * extractor.hop_length}}


def _video(footage: Footage) -> dict[str, Any]:
    images = [frame.image() for frame in footage.frames]
    frames = np.stack([np.asarray(_sized(image, images[-1].size)) for image in images])
    fps = len(frames) / max(footage.end - footage.start, 0.01)
    options = {"fps": fps, "do_sample_frames": False, "size": _PIXELS, "input_data_format": "channels_last"}
    return {"videos": [frames], "videos_kwargs": {**options, "cap_pixels_per_frame": False}}


def _sized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """A recording may change its resolution midway."""
    return image if image.size == size else ImageOps.pad(image, size)


def _soundtrack(footage: Footage) -> Waveform:
    """The sound from the clip's start, so that it stays in step with the frames if it begins late."""
    assert footage.sound is not None
    late = sample_count(footage.sound.start - footage.start) if footage.frames else 0
    return np.pad(footage.sound.waveform(), (max(0, late), 0))
