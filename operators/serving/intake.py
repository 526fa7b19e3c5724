"""The server's decode stage. Every uploaded file is opened here first, so that a bad one never reaches a model."""

from collections.abc import Sequence

from mmsi.chunking.chunk import Chunk
from mmsi.errors import SampleError
from mmsi.media import SAMPLE_RATE
from operators.decode.operator import Decode
from operators.decode.recording import open_recording
from operators.decode.references import load_image, load_voice


class DecodeUpload(Decode):
    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        for chunk in chunks:
            if chunk.video and not chunk.enrolling:  # Enrolment comes second, on a clip that has passed.
                self._check(chunk, chunk.video)
        return super().__call__(chunks)

    def _check(self, chunk: Chunk, video: str) -> None:
        with open_recording(video, self._settings.decode) as recording:
            duration = recording.duration
        for clip in chunk.clips:
            seconds = min(clip.end or duration, duration) - clip.start
            self._limit(video, seconds, "Cut it, or choose a part of it with `start` and `end`.")
        for who in chunk.participants:
            for voice in who.voices:
                self._limit(voice, len(load_voice(voice)) / SAMPLE_RATE, "Cut out 5 to 10 s of this person's speech.")
            for image in who.images:
                load_image(image)

    def _limit(self, location: str, seconds: float, remedy: str) -> None:
        longest = self._settings.serve.max_clip_seconds
        if seconds > longest:
            raise SampleError(
                f"{location} lasts {seconds:.1f} s; the limit is {longest:g} s (serve.max_clip_seconds). {remedy}"
            )
