"""Time the `paper` profile's perception models in batches, against their libraries' calls one item at a time.

They have their full size and random weights. Nothing is downloaded but for --same-weights, and Ray is not started.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.reasoning import noise_picture, noise_sound
from mmsi.grouping import groups
from mmsi.settings import loading
from mmsi.stages.pools import Node, plan_pools
from operators import hardware
from operators.decode.recording import open_recording
from operators.runtime import Runtime
from tests.support import tiny_people, tiny_speech
from tests.support.runs import DEMO

_SETTINGS = loading.load("paper")
_WINDOW_TOKENS = 96  # About 24 seconds of speech. Random weights never stop, so the context is cut to end them there.
WHISPER = {"n_mels": 128, "n_vocab": 51866, "n_audio_ctx": 1500, "n_text_ctx": 2 * _WINDOW_TOKENS} | {
    f"n_{half}_{name}": size
    for half in ("audio", "text")
    for name, size in {"state": 1280, "head": 20, "layer": 32}.items()
}
ECAPA = {"channels": [1024, 1024, 1024, 1024, 3072], "attention_channels": 128, "lin_neurons": 192}
YOLO = "yolov8l.yaml"


@dataclass(frozen=True, slots=True)
class Contest:
    item: Callable[[np.random.Generator], Any]
    plain: Callable[[Any], object]
    batched: Callable[[list[Any]], object]
    batch_size: int


def shrink() -> None:
    """To sizes that take seconds on a CPU, and so only show that the code runs."""
    global WHISPER, ECAPA, YOLO
    narrow = {key: 16 if "state" in key else 2 for key in WHISPER if key.endswith(("state", "head", "layer"))}
    WHISPER, ECAPA, YOLO = WHISPER | narrow | {"n_text_ctx": 24}, tiny_speech.ECAPA_SIZES, "yolov8n.yaml"


def save_whisper(file: Path) -> Any:
    from whisper.model import ModelDimensions, Whisper

    model = Whisper(ModelDimensions(**WHISPER))
    torch.nn.init.normal_(model.decoder.positional_embedding, std=0.02)  # The library leaves it uninitialised.
    torch.save({"dims": WHISPER, "model_state_dict": model.half().state_dict()}, file)
    return model


def save_yolo(file: Path) -> None:
    from operators.people.yolo import import_ultralytics

    model = import_ultralytics().nn.tasks.DetectionModel(YOLO, verbose=False)
    model.names[0] = "person"
    torch.save({"model": model.half(), "train_args": {"task": "detect", "imgsz": 640}}, file)


def whisper(folder: Path, batch_size: int) -> Contest:
    import whisper as library

    from operators.asr.operator import load_recogniser

    # Its name picks the 10 heads that give word times. An unknown file has 320 of them, which take seconds a window.
    file = folder / ("large-v3.pt" if (WHISPER["n_text_layer"], WHISPER["n_text_head"]) == (32, 20) else "whisper.pt")
    model = save_whisper(file).float().to(hardware.device())
    options = library.DecodingOptions(fp16=torch.cuda.is_available())

    def plain(waveform: Any) -> object:
        """Without the word times that ours also finds."""
        mel = library.log_mel_spectrogram(library.pad_or_trim(waveform), WHISPER["n_mels"], device=model.device)
        return library.decode(model, mel, options)

    ours = load_recogniser(_SETTINGS.asr.model_copy(update={"model": str(file)}), Runtime())
    return Contest(lambda random: noise_sound(random, 24), plain, ours, batch_size)


def ecapa(folder: Path, batch_size: int) -> Contest:
    from operators.speaker.encoder import load_encoder

    checkpoint = str(tiny_speech.tiny_ecapa(folder / "ecapa", ECAPA))
    ours = load_encoder(_SETTINGS.speaker.model_copy(update={"model": checkpoint}), Runtime(batch_size))
    from speechbrain.inference.classifiers import EncoderClassifier

    theirs = EncoderClassifier.from_hparams(checkpoint, run_opts={"device": _device_name()})
    # A batch is a chunk's worth of words, each a second of sound.
    return Contest(
        lambda random: noise_sound(random, 1), lambda one: theirs.encode_batch(torch.tensor(one)).cpu(), ours, 256
    )


def yolo(folder: Path, batch_size: int) -> Contest:
    from operators.people.models import load_detector
    from operators.people.yolo import import_ultralytics

    save_yolo(file := folder / "yolo.pt")
    theirs = import_ultralytics().YOLO(file)
    ours = load_detector(_SETTINGS.people.model_copy(update={"detector": str(file)}), Runtime())
    return Contest(
        lambda random: noise_picture(random, (1280, 720)),
        lambda one: theirs.predict(one, verbose=False),
        ours,
        batch_size,
    )


def osnet(folder: Path, batch_size: int) -> Contest:
    from operators.people.embedding import CROPS_PER_FRAME
    from operators.people.models import load_embedder

    file = str(tiny_people.tiny_osnet(folder / "osnet"))  # OSNet x1.0 is small enough for the tests as it is.
    ours = load_embedder(_SETTINGS.people.model_copy(update={"appearance": file}), Runtime())
    from torchreid.reid.utils import FeatureExtractor

    theirs = FeatureExtractor("osnet_x1_0", file, verbose=False, device=_device_name())
    return Contest(
        lambda random: noise_picture(random, (200, 400)),
        lambda one: theirs(np.asarray(one)).cpu(),
        ours,
        batch_size * CROPS_PER_FRAME,
    )


MODELS = {
    "whisper": ("asr", whisper),
    "ecapa": ("speaker", ecapa),
    "yolo": ("people", yolo),
    "osnet": ("people", osnet),
}


def _device_name() -> str:
    return "cuda:0" if torch.cuda.is_available() else "cpu"


@torch.inference_mode()
def compare(contest: Contest, batches: int, *, warm_up: bool) -> dict[str, float]:
    """Both sides read their results back, so a GPU has finished when the clock stops."""
    random, threads = np.random.default_rng(0), torch.get_num_threads()
    items = [contest.item(random) for _ in range(batches * contest.batch_size)]

    def seconds_each(run: Callable[[Any], object], calls: Sequence[Any]) -> float:
        if warm_up:
            run(calls[0])
        torch.set_num_threads(threads)  # Ultralytics' first call chooses a number of its own.
        began = time.perf_counter()
        for call in calls:
            run(call)
        return (time.perf_counter() - began) / len(items)

    plain = seconds_each(contest.plain, items)
    batched = seconds_each(contest.batched, list(groups(items, contest.batch_size)))
    return {
        "batch": contest.batch_size,
        "plain_seconds": round(plain, 5),
        "batched_seconds": round(batched, 5),
        "speed_up": round(plain / batched, 2),
    }


def whisper_libraries(checkpoint: str, batch_size: int) -> Iterator[dict[str, Any]]:
    """The product on each library, with one Transformers checkpoint and the demo's speech, word times included."""
    from operators.asr.operator import load_recogniser

    with open_recording(str(DEMO / "media" / "werewolf.mp4")) as recording:
        sound = recording.sound(0, 24)
    assert sound is not None
    batch, first = [sound.waveform()] * batch_size, None
    plain = "float16" if torch.cuda.is_available() else "float32"
    for backend, dtype in (("openai-whisper", plain), ("faster-whisper", plain), ("faster-whisper", "int8")):
        settings = _SETTINGS.asr.model_copy(update={"model": checkpoint, "backend": backend, "dtype": dtype})
        recognise = load_recogniser(settings, Runtime(batch_size, torch.get_num_threads()))
        recognise(batch[:1])
        began = time.perf_counter()
        heard = recognise(batch)[0]
        seconds = (time.perf_counter() - began) / batch_size
        words = [word.text for segment in heard.segments for word in segment]
        first = first or (seconds, words)
        figures = {"seconds": round(seconds, 3), "speed_up": round(first[0] / seconds, 2)}
        yield {"model": checkpoint, "backend": backend, "dtype": dtype, **figures, "same_words": words == first[1]}
        del recognise


def main(argv: Sequence[str] | None = None) -> int:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MODELS, action="append", help="repeatable; by default, all")
    parser.add_argument("--batches", type=int, default=4 if on_gpu else 1)
    parser.add_argument("--tiny", action="store_true", help="small models, to see that it runs")
    parser.add_argument(
        "--same-weights",
        metavar="CHECKPOINT",
        help="instead, openai-whisper beside faster-whisper on a Transformers checkpoint, such as openai/whisper-base",
    )
    arguments = parser.parse_args(argv)
    if arguments.tiny:
        shrink()
    threads = torch.get_num_threads()
    plan = plan_pools([Node(threads, int(on_gpu))], ["asr", "speaker", "people"], _SETTINGS, samples=1)
    batch_sizes = {pool.stage: pool.batch_size for pool in plan.pools}
    print(json.dumps({"device": torch.cuda.get_device_name() if on_gpu else f"CPU, {threads} threads"}))
    if arguments.same_weights:
        for row in whisper_libraries(arguments.same_weights, batch_sizes["asr"]):
            print(json.dumps(row), flush=True)
        return 0
    for name in arguments.only or MODELS:
        stage, build = MODELS[name]
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            contest = build(Path(folder), batch_sizes[stage])
            torch.set_num_threads(threads)
            # On a CPU one call of Whisper takes so long that a first one costs no more.
            figures = compare(contest, arguments.batches, warm_up=on_gpu or name != "whisper")
        del contest
        print(json.dumps({"model": name, **figures}), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
