"""Our ASR beside faster-whisper's batched pipeline, and our decoder beside decord. Each time is the best of three."""

import importlib.util
import time
from collections.abc import Callable
from dataclasses import replace

from faster_whisper import BatchedInferencePipeline, WhisperModel

from benchmarks.speed.entrant import CORES, Stopwatch, enter
from benchmarks.speed.operators_alone import chunks_of
from mmsi import storage
from mmsi.chunking.chunk import Chunk, end_of
from mmsi.corpus import Corpus
from mmsi.media import SAMPLE_RATE, sample_count
from mmsi.records import Clip, Result
from mmsi.settings import Settings
from mmsi.stages.pools import Node, plan_pools
from operators.asr.checkpoint import fetch_whisper
from operators.asr.faster_whisper_backend import converted
from operators.asr.operator import Transcribe
from operators.decode.operator import Decode
from operators.runtime import Runtime


def side_by_side(corpus: Corpus, clips: list[Clip], settings: Settings, timed: Stopwatch) -> list[Result]:
    chunks, decode = chunks_of(corpus, clips), Decode(settings, Runtime())
    decoded = decode(chunks)
    contests = _transcription([chunk for chunk in decoded if chunk.sound], settings)
    if importlib.util.find_spec("decord") and all(s.frames and storage.is_local(s.video or "") for s in decoded):
        contests |= {"decode": lambda: decode(chunks), "decord": lambda: list(map(_by_decord, decoded))}
    for _ in range(3):
        for name, contest in contests.items():
            began = time.perf_counter()
            contest()
            timed.seconds[name] = min(time.perf_counter() - began, timed.seconds.get(name, float("inf")))
    return []


def _transcription(chunks: list[Chunk], settings: Settings) -> dict[str, Callable[[], object]]:
    """Both hear the same sound greedily, in the same number type, with voice activity and word times."""
    runtime = Runtime(plan_pools([Node(CORES)], ["asr"], settings, samples=1).pools[0].batch_size, CORES)
    path, form = fetch_whisper(settings.asr.model, runtime)
    if not chunks or form == "openai":
        return {}
    ours = Transcribe(settings, runtime)
    folder = path if form == "ctranslate2" else converted(path, settings.asr.model)
    model = WhisperModel(str(folder), compute_type=str(ours.details["dtype"]), cpu_threads=CORES)
    theirs = BatchedInferencePipeline(model)
    spans = [(one.sound, min(clip.start for clip in one.clips), max(map(end_of, one.clips))) for one in chunks]
    waveforms = [sound.cut(start, end).waveform() for sound, start, end in spans if sound]
    options = {"beam_size": 1, "word_timestamps": True, "language": settings.asr.language}
    return {
        "asr": lambda: [ours([replace(chunk, frames={})]) for chunk in chunks],
        "faster-whisper": lambda: [list(theirs.transcribe(waveform, **options)[0]) for waveform in waveforms],
    }


def _by_decord(chunk: Chunk) -> object:
    """The same frames and sound, as arrays: without our scaling, checks and JPEG."""
    import decord

    video = decord.VideoReader(chunk.video, num_threads=1)
    numbers = sorted({round(frame.time * video.get_avg_fps()) for frame in chunk.frames.values()})
    frames = video.get_batch([min(number, len(video) - 1) for number in numbers]).asnumpy()
    if chunk.sound is None:
        return frames
    track = decord.AudioReader(chunk.video, sample_rate=SAMPLE_RATE)
    return frames, track[sample_count(chunk.sound.start) : sample_count(chunk.sound.end)]


if __name__ == "__main__":
    enter(side_by_side)
