"""Writes the `format-1-*` folders. It runs on the first release's code only: see README.md."""

# The imports name the release's modules, so they are not sorted by today's layout.

import json
import os
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import av
import commands
import numpy as np
import soundfile
from commands import mmsi
from copying import WRITTEN_IN, add_recording, pack
from PIL import Image

from tests.support import tiny_people, tiny_reasoning
from tests.support.ray_cluster import ray_cluster
from tests.support.runs import DEMO, NAMES, spoken_sample, write_corpus
from tests.support.teacher import previous_speaker, scripted_teacher, trace_for
from tests.support.training import exchange

HERE = Path(__file__).resolve().parent


def inputs(folder):
    from safetensors.torch import load_file, save_file

    from operators.reasoning.random_qwen import Shape, Stack

    shape = Shape(Stack(2, 32, 32, 2), 1, 512, Stack(1, 8, 16, 1), Stack(1, 8, 16, 1))
    with mock.patch("operators.reasoning.random_qwen.Shape", return_value=shape):
        tiny_reasoning.build_qwen(folder / "qwen")
    tiny_people.tiny_detr(folder / "detr")
    tiny_people.tiny_dinov2(folder / "dinov2")
    for file in folder.glob("*/model.safetensors"):
        halved = {name: each.half() if each.is_floating_point() else each for name, each in load_file(file).items()}
        save_file(halved, file, {"format": "pt"})
    _shrink(DEMO / "media" / "werewolf.mp4", folder / "game.mp4")

    samples = [exchange(number, f"game{number % 4}") for number in range(8)]
    samples += [exchange(number, "final", "test") for number in (8, 9)]
    for sample in (*samples[4:8], samples[9]):
        sample |= {"task": "pcr"}
        sample["utterances"][-1]["text"] = "Did she?"
    write_corpus(folder / "spoken", samples)


def prior(folder):
    """The last speaker always means the one who has not spoken, which the default rules never say."""
    samples = [
        spoken_sample(number, answer=NAMES[(number + 2) % 3], split="train" if number < 30 else "test")
        for number in range(35)
    ]
    write_corpus(folder / "corpus", samples)
    mmsi(commands.FIT_PRIOR)
    mmsi(f"{commands.ASK_PRIOR} --output {folder}/run --set report.samples=0")


def traces(folder):
    from jobs.traces.reviewing import Reviewing

    def script(asked):
        """Right on `s3` at the second try, and never on `s4`."""
        wrong = "card 4" in asked.text or ("card 3" in asked.text and asked.number == 1)
        return trace_for(asked.speakers[-1], asked.speakers[-1]) if wrong else previous_speaker(asked)

    write_corpus(folder / "corpus", [spoken_sample(number) for number in range(5)])
    with scripted_teacher(script) as teacher:
        mmsi(f"{commands.TRACES} --set reasoning.url={teacher.overrides['reasoning.url']}")
    with closing(Reviewing(str(folder / "run"))) as page:
        keys = {row["sample_id"]: row["key"] for row in page.listing()}
        page.decide(keys["s0"], "accept", None)
        page.decide(keys["s1"], "accept", page.card(keys["s1"])["reply"].replace("they face", "they point at"))
        page.decide(keys["s2"], "discard", None)


def evaluation(folder):
    from jobs.steps.writer import RunWriter

    corpus = folder / "corpus"
    demo, references = (
        [json.loads(line) for line in (DEMO / name).read_text().splitlines()]
        for name in ("samples.jsonl", "references.jsonl")
    )
    samples = [
        sample | {"sample_id": f"{day}-{sample['task']}", "video": f"{day}.mp4"}
        for day in ("monday", "tuesday")
        for sample in demo[:2]
    ]
    write_corpus(corpus, samples, references)
    (corpus / "references").mkdir()
    for row in references:
        sound, rate = soundfile.read(DEMO / row["voice"], dtype="int16")
        soundfile.write(corpus / row["voice"], sound[: 3 * rate] & np.int16(-128), rate)
        with Image.open(DEMO / row["image"]) as image:
            image.reduce(3).save(corpus / row["image"])
    for day in ("monday", "tuesday"):
        add_recording(corpus / f"{day}.mp4")
    mmsi(f"{commands.EVALUATE} --output {folder}/finished")

    add = RunWriter.add

    def ctrl_c_on_tuesday(writer, entry):
        if entry.result.sample_id.startswith("tuesday"):
            raise KeyboardInterrupt
        add(writer, entry)

    with mock.patch.object(RunWriter, "add", ctrl_c_on_tuesday):
        assert "interrupted" in mmsi(f"{commands.EVALUATE} --output {folder}/stopped", code=130).err


def adapter(folder):
    from operators.training.team import Team

    from operators.training import loop

    mmsi(f"{commands.TRAIN} --output {folder}/finished")
    mmsi(f"{commands.ASK_BASE_MODEL} --output {folder}/untuned --set report.samples=0")
    mmsi(f"{commands.ASK_ADAPTER} --output {folder}/tuned --set report.samples=0")

    save = loop._Training._save

    def ctrl_c_after_an_epoch_of_pcr(training):
        save(training)
        if training._course.name == "pcr" and training.history.epochs:
            raise KeyboardInterrupt

    # The worker runs in this process, where it can be stopped at a known step.
    with (
        mock.patch("operators.training.launch.launch", lambda assignment, *_: loop.train(assignment, Team())),
        mock.patch.object(loop._Training, "_save", ctrl_c_after_an_epoch_of_pcr),
    ):
        mmsi(f"{commands.TRAIN} --output {folder}/stopped", code=130)


def tool_cues(_):
    mmsi(commands.TRAIN_ON_TOOL_CUES)


def labelling(folder):
    add_recording(folder / "videos" / "monday.mp4")
    mmsi(commands.LABEL)


def _shrink(source, target):
    with av.open(source) as old, av.open(target, "w") as new:
        picture = new.add_stream("libx264", rate=4, options={"crf": "32"}, width=160, height=90)
        sound = new.add_stream("aac", rate=16_000, layout="mono", bit_rate=32_000)
        shown = 0
        for frame in old.decode(video=0, audio=0):
            if isinstance(frame, av.AudioFrame):
                new.mux(sound.encode(frame))
            elif frame.time >= shown / 4:
                new.mux(picture.encode(av.VideoFrame.from_image(frame.to_image(width=160, height=90))))
                shown += 1
        new.mux([*picture.encode(), *sound.encode()])


STEPS = {
    "inputs": inputs,
    "prior": prior,
    "traces": traces,
    "evaluation": evaluation,
    "adapter": adapter,
    "tool-cues": tool_cues,
    "labelling": labelling,
}


def main(names):
    Path(WRITTEN_IN).mkdir(exist_ok=True)
    os.chdir(WRITTEN_IN)
    with ExitStack() as stack:
        if names != ["inputs"]:
            stack.enter_context(ray_cluster())
        for name in names:
            folder = Path(f"format-1-{name}")
            assert not (HERE / folder).exists(), f"{folder} is stored already, and is never written again"
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            STEPS[name](folder)
            shutil.copytree(folder, HERE / folder, ignore=shutil.ignore_patterns("monday.mp4", "tuesday.mp4"))
            pack(HERE / folder)
            print(f"Wrote {folder}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(STEPS))
