"""What a user would write in place of `mmsi label`: faster-whisper, then the same face models on the same frames.

It gives words, and a mesh and an embedding for each face. It tracks, names and answers nothing.
"""

import sys
from pathlib import Path

import av
from faster_whisper import BatchedInferencePipeline, WhisperModel

from benchmarks.speed.entrant import CORES
from mmsi.faces.tracks import STEP
from mmsi.settings import Settings
from operators.asr.checkpoint import fetch_whisper
from operators.asr.faster_whisper_backend import converted
from operators.faces.dlib_resnet import DlibResNet, aligned
from operators.faces.mediapipe_models import MediaPipe
from operators.runtime import Runtime


def words_and_faces(videos: list[str], settings: Settings) -> tuple[int, int]:
    """How many of each it found."""
    runtime = Runtime(threads=CORES)
    path, form = fetch_whisper(settings.asr.model, runtime)
    folder = path if form == "ctranslate2" else converted(path, settings.asr.model)
    whisper = BatchedInferencePipeline(WhisperModel(str(folder), compute_type="int8", cpu_threads=CORES))
    models, embed = MediaPipe(settings.faces, runtime), DlibResNet(settings.faces, runtime)
    words = faces = 0
    for video in videos:
        segments, _ = whisper.transcribe(video, beam_size=1, word_timestamps=True)
        words += sum(len(segment.words) for segment in segments)
        with av.open(video) as file:
            due = 0.0
            for frame in file.decode(video=0):
                if frame.time < due:
                    continue
                due += STEP
                image = frame.to_image()
                image.thumbnail((settings.faces.frame_size,) * 2)
                meshes = filter(None, (models.mesh(image, face.region) for face in models.detect(image)))
                if crops := [aligned(image, mesh.alignment_points) for mesh in meshes]:
                    faces += len(embed(crops))
    return words, faces


if __name__ == "__main__":
    print(*words_and_faces(sys.argv[2:], Settings.model_validate_json(Path(sys.argv[1]).read_text())))
