"""A prompt as the body of an OpenAI-style chat request, with all media inline."""

import base64
import io
import wave
from collections.abc import Iterator
from typing import Any

from mmsi.media import SAMPLE_RATE, Frame, Sound
from mmsi.reasoning.conversation import Footage, Part, Photo, Prompt, Voice
from operators.reasoning.memory import BoundedCache
from operators.reasoning.references import References

Json = dict[str, Any]


class MessageWriter:
    def __init__(self, references: References, takes_video: bool, cache_bytes: float) -> None:
        self._references, self._takes_video = references, takes_video
        self._encoded = BoundedCache[Json](cache_bytes, lambda part: len(str(part)))

    def __call__(self, prompt: Prompt) -> Json:
        content: list[Json] = []
        for item in (item for part in prompt.parts for item in self._content(part)):
            if item["type"] == "text" and content and content[-1]["type"] == "text":
                item = _text(content.pop()["text"] + item["text"])
            content.append(item)
        # Not every server of a text model takes a list.
        user = content[0]["text"] if [item["type"] for item in content] == ["text"] else content
        body: Json = {"messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": user}]}
        for part in prompt.parts:
            if self._takes_video and isinstance(part, Footage) and part.frames:
                body["media_io_kwargs"] = {"video": _timing(part)}
        return body

    def _content(self, part: Part) -> Iterator[Json]:
        if isinstance(part, str):
            yield _text(part)
        elif isinstance(part, Footage):
            if self._takes_video and part.frames:
                frames = ",".join(_base64(frame.jpeg) for frame in part.frames)
                yield {"type": "video_url", "video_url": {"url": f"data:video/jpeg;base64,{frames}"}}
            else:
                yield from (_text(still) if isinstance(still, str) else _image(still) for still in part.stills())
            if part.sound is not None:
                yield _audio(part.sound)
        else:
            key = (part, self._references.version(part.location))
            yield self._encoded.get_or_make(key, lambda: self._reference(part))

    def _reference(self, part: Photo | Voice) -> Json:
        if isinstance(part, Photo):
            return _image(Frame.from_image(self._references.image(part.location), 0.0))
        return _audio(Sound.from_waveform(self._references.voice(part.location)))


def _timing(footage: Footage) -> Json:
    """Without this vLLM would take the frames to be a second apart, and keep only some of them."""
    count, duration = len(footage.frames), max(footage.end - footage.start, 0.01)
    return {
        "fps": count / duration,
        "duration": duration,
        "total_num_frames": count,
        "frames_indices": list(range(count)),
        "num_frames": -1,
        "do_sample_frames": False,
    }


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(frame: Frame) -> Json:
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{_base64(frame.jpeg)}"}}


def _audio(sound: Sound) -> Json:
    encoded = io.BytesIO()
    with wave.open(encoded, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(sound.samples.tobytes())
    return {"type": "input_audio", "input_audio": {"data": _base64(encoded.getvalue()), "format": "wav"}}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
