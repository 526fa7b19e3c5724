"""Time plain `generate`, one sample at a time, against the reasoning operator, on the paper's workload.

The model is Qwen2.5-Omni with random weights: the 7B shape on a GPU, a small one on a CPU. Nothing is downloaded.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import transformers
from PIL import Image

from mmsi.chunking.chunk import Question
from mmsi.media import Frame, Sound, Waveform, sample_count
from mmsi.reasoning.conversation import Prompt
from mmsi.reasoning.players import number_players
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Clip, Cues, Participant, Person, Utterance
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from operators import hardware
from operators.reasoning.adapters import Adapters
from operators.reasoning.in_process import InProcess
from operators.reasoning.operator import Reason
from operators.reasoning.qwen_omni import QwenOmni
from operators.reasoning.random_qwen import SEVEN_B, Shape, Stack, random_processor, random_thinker
from operators.runtime import Runtime

# Few and narrow layers, with the real vocabulary and width of a head.
SMALL = Shape(Stack(4, 256, 1344, 2), 1, SEVEN_B.vocabulary, Stack(2, 128, 344, 2), Stack(2, 128, 512, 2))

PLAYERS, SAMPLES_A_SCENE, CLIP_SECONDS, TRACE_TOKENS = 5, 16, 14, 280
FRAMES, FRAME_SIZE, PORTRAIT_SIZE = 2 * CLIP_SECONDS, (336, 189), (336, 448)
MODES = {
    "direct": ReasoningSettings(depth="none", prior_weight=0),
    "traces": ReasoningSettings(depth="2-step", prior_weight=0, max_new_tokens=TRACE_TOKENS),
}
SPEECH = "I was the seer and I looked at the two cards in the middle, so why did you say that one was yours?"


class NoiseReferences:
    """Stands in for files, so that no decoder is needed. A location is a seed."""

    def version(self, location: str) -> str:
        return ""

    def image(self, location: str) -> Image.Image:
        return noise_picture(np.random.default_rng(int(location)), PORTRAIT_SIZE)

    def voice(self, location: str) -> Waveform:
        return noise_sound(np.random.default_rng(int(location)), 5)


def noise_picture(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(random.integers(0, 256, (24, 24, 3), dtype=np.uint8)).resize(size)


def noise_sound(random: np.random.Generator, seconds: float) -> Waveform:
    return random.normal(0, 0.1, sample_count(seconds)).astype(np.float32)


def scene(number: int, samples: int = SAMPLES_A_SCENE) -> list[Question]:
    """Samples that share their references and nothing else."""
    random, words = np.random.default_rng(number), SPEECH.split()
    seeds = [(str(number * PLAYERS + n),) for n in range(PLAYERS)]
    cast = tuple(Participant(f"Player{n}", seed, seed) for n, seed in enumerate(seeds))
    people = tuple(Person(one.name, (n / PLAYERS, 0.25, (n + 1) / PLAYERS, 0.95)) for n, one in enumerate(cast))

    def sample(index: int) -> Question:
        said = [(cast[random.integers(PLAYERS)].name, " ".join(words[random.integers(18) :])) for _ in range(5)]
        return Question(
            Clip(f"{number}-{index}", str(number), "sti", None, 0.0, CLIP_SECONDS),
            cast,
            Cues(tuple(Utterance(name, n, n + 1, text) for n, (name, text) in enumerate(said)), people),
            tuple(Frame.from_image(noise_picture(random, FRAME_SIZE), n / 2) for n in range(FRAMES)),
            Sound.from_waveform(noise_sound(random, CLIP_SECONDS)),
        )

    return [sample(index) for index in range(samples)]


def prompt_of(question: Question, settings: ReasoningSettings) -> Prompt:
    players = number_players(question.participants, question.cues.people)
    return PromptWriter(settings)(question, players, frozenset({"image", "audio", "video"}))


def build(shape: Shape) -> QwenOmni:
    prompts = [prompt_of(question, settings) for question in scene(0, 2) for settings in MODES.values()]
    texts = [part for prompt in prompts for part in (prompt.system, *prompt.parts) if isinstance(part, str)]
    processor = random_processor([SPEECH, *texts], shape.vocabulary)
    model = random_thinker(shape, processor, hardware.number_type("auto", on_gpu=torch.bfloat16), hardware.device())
    chat = QwenOmni(model, processor, NoiseReferences())
    chat.stop_ids = set()  # Both sides write every token.
    return chat


@torch.inference_mode()
def generate_plainly(chat: QwenOmni, settings: ReasoningSettings, questions: Sequence[Question]) -> None:
    """It is given the operator's own preprocessing, which is quicker than the processor's defaults."""
    tokens = len(chat.encode("<answer>Player0</answer>")) if settings.depth == "none" else settings.max_new_tokens
    for question in questions:
        inputs = chat.inputs(prompt_of(question, settings))
        inputs |= {key: value.to(chat.model.device) for key, value in inputs.items() if torch.is_tensor(value)}
        written = chat.model.generate(**inputs, do_sample=False, max_new_tokens=tokens, eos_token_id=None)
        assert written.shape[1] == inputs["input_ids"].shape[1] + tokens


def answer(operator: Reason, questions: Sequence[Question]) -> None:
    for result in operator(questions):
        assert result.answer is not None and not result.answer.frames_dropped, result.failure


def seconds_each(run: Callable[[Sequence[Question]], None], questions: Sequence[Question]) -> float:
    """Both sides end by reading results back, so the GPU has finished when the clock stops."""
    start = time.perf_counter()
    run(questions)
    return (time.perf_counter() - start) / len(questions)


def compare(chat: QwenOmni, settings: ReasoningSettings, scenes: int, plain_samples: int) -> dict[str, float]:
    questions = [question for number in range(1, scenes + 1) for question in scene(number)]
    runtime = Runtime(batch_size=SAMPLES_A_SCENE, threads=torch.get_num_threads())
    operator = Reason(Settings(reasoning=settings), runtime, InProcess(chat, Adapters(chat.model), settings, runtime))
    # The warm-up is another scene, so the timed one pays for its references. On a GPU it also records the graphs.
    generate_plainly(chat, settings.model_copy(update={"max_new_tokens": 2}), scene(0, 1))
    if chat.model.device.type == "cuda":
        answer(operator, scene(0))
    plain = seconds_each(partial(generate_plainly, chat, settings), questions[:plain_samples])
    ours = seconds_each(partial(answer, operator), questions)
    return {
        "prompt_tokens": chat.inputs(prompt_of(questions[0], settings))["input_ids"].shape[1],
        "plain_seconds": round(plain, 3),
        "operator_seconds": round(ours, 3),
        "answers_a_second": round(1 / ours, 2),
        "speed_up": round(plain / ours, 2),
    }


def main(argv: Sequence[str] | None = None) -> int:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=MODES, action="append", help="time only this (default: both)")
    parser.add_argument("--scenes", type=int, default=3 if on_gpu else 1, help="scenes that the operator answers")
    parser.add_argument(
        "--plain-samples", type=int, default=4 if on_gpu else 2, help="samples timed with plain generate"
    )
    options = parser.parse_args(argv)

    transformers.logging.set_verbosity_error()
    chat = build(SEVEN_B if on_gpu else SMALL)
    device = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(json.dumps({"device": device, "dtype": str(chat.model.dtype), "parameters": chat.model.num_parameters()}))
    for mode in options.mode or MODES:
        print(
            json.dumps({"mode": mode, **compare(chat, MODES[mode], options.scenes, options.plain_samples)}), flush=True
        )
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
