"""A corpus with a rule to learn, and `mmsi train` with its one worker in this process."""

import json
from itertools import permutations
from pathlib import Path

from tests.support.runs import ROOT, write_corpus

COMPACT = ROOT / "mmsi" / "reasoning" / "templates" / "compact"
NAMES = ("Ann", "Bo", "Cy")


def exchange(number, scene, split="train", **changes):
    """Two turns. The second speaker addresses the first. A card of the test split is never seen in training."""
    first, second = list(permutations(NAMES, 2))[number % 6]
    turns = [
        {
            "speaker": first,
            "start": 0,
            "end": 0.4,
            "text": f"I saw card {number % 7 if split == 'train' else 7 + number // 6 % 3}.",
        },
        {"speaker": second, "start": 0.5, "end": 0.9, "text": "Did you?"},
    ]
    row = {"sample_id": f"s{number}", "scene": scene, "task": "sti", "split": split, "answer": first}
    return row | {"utterances": turns} | changes


def small_corpus(folder, count=12, **changes):
    """Four scenes to train on, and a sample to test on."""
    samples = [exchange(number, f"game{number % 4}", **changes) for number in range(count)]
    return write_corpus(folder, [*samples, exchange(count, "final", "test")])


def train_here(*arguments):
    """The command's exit code."""
    from jobs import train_lora

    return train_lora.main([*map(str, arguments), "--executor", "local"])


def assignments(**settings):
    """From `training__epochs=1` to `--set training.epochs=1`."""
    return [word for key, value in settings.items() for word in ("--set", f"{key.replace('__', '.')}={value}")]


def weights_of(folder):
    from safetensors.torch import load_file

    return load_file(Path(folder, "adapter_model.safetensors"))


def largest_difference(first, second):
    assert first.keys() == second.keys()
    return max(float((first[name] - second[name]).abs().max()) for name in first)


def card_of(folder):
    return json.loads(Path(folder, "adapter_card.json").read_text())
