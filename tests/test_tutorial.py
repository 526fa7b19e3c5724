"""The tutorial's commands, in order, on the demo's recording and with tiny models."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import pytest
import requests
import yaml

from operators.asr.operator import Transcribe
from operators.asr.transcript import Transcript
from tests.releases.commands import mmsi
from tests.support import tiny_people, tiny_reasoning, tiny_speech
from tests.support.reviewed import corpus_rows
from tests.support.runs import DEMO, ROOT, stored_json
from tests.support.speech import demo_turns, spoken
from tests.support.stages import replace_operator

PAGE = ROOT / "docs" / "tutorial.md"
PATIENCE = 120


class DemoScript:
    """A random Whisper says no pronoun. This gives the demo's words for its one window, and none for a part of it."""

    details: ClassVar = {}

    def __call__(self, waveforms, language=None):
        turns = tuple(
            tuple(spoken(turn["text"], turn["start"], (turn["end"] - turn["start"]) / len(turn["text"].split())))
            for turn in demo_turns()
        )
        return [Transcript("en", turns if len(waveform) > 15 * 16_000 else ()) for waveform in waveforms]


def scripted_asr(settings, runtime):
    return Transcribe(settings, runtime, DemoScript())


def tiny_profile(folder, extends):
    qwen = tiny_reasoning.build_qwen(folder / "qwen")
    profile = {
        "extends": extends,
        "allow_random_weights": True,
        "asr": {"model": str(tiny_speech.tiny_whisper(folder / "whisper"))},
        "speaker": {"model": str(tiny_speech.tiny_ecapa(folder / "ecapa"))},
        "people": {
            "detector": str(tiny_people.tiny_detr(folder / "detr")),
            "appearance": str(tiny_people.tiny_dinov2(folder / "dinov2")),
            "frame_size": 64,
        },
        "faces": {"enabled": False},  # Its weights are downloaded.
        "enrolment": {"people": 3},
        "reasoning": {
            "model": str(qwen),
            "adapter": str(tiny_reasoning.build_adapter(folder / "first", qwen, seed=1)),  # `label` wants Qwen tuned.
            "frame_size": 56,
            "reference_images": False,
        },
        "metrics": {"sentence_model": None},
    }
    (folder / "tiny.yaml").write_text(yaml.safe_dump(profile))
    return str(folder / "tiny.yaml")


def review(command):
    """Gives the first question to another person, as the page would, and ends with Ctrl-C. Returns that label."""
    arguments, environment = [sys.executable, "-m", "mmsi", *command.split()], os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            card = requests.get(f"{url}labels/card", {"queue": "all"}, timeout=PATIENCE).json()
            answer = next(who["name"] for who in card["people"] if who["name"] != card["speaker"])
            decision = {"sample": card["sample_id"], "revision": card["revision"], "answer": answer}
            requests.post(f"{url}labels/decide", json=decision, timeout=PATIENCE).raise_for_status()
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE) == 0
        finally:
            server.kill()
    return card["sample_id"], answer


@pytest.mark.slow
def test_the_tutorial_leads_from_videos_to_reviewed_labels_and_an_adapter(tmp_path, monkeypatch, capsys):
    pytest.importorskip("speechbrain")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DEMO / "media", "videos")
    replace_operator(monkeypatch, "asr", f"{__name__}:scripted_asr")

    said = {}
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text()):
        if language == "python":
            exec(block, {})
            continue
        for line in block.splitlines():
            program, command = line.split(maxsplit=1)
            assert program in ("export", "mmsi"), line
            if program == "export":
                for assignment in command.split():
                    monkeypatch.setenv(*assignment.split("="))
                monkeypatch.setenv("MMSI_PROFILE", tiny_profile(tmp_path / "models", os.environ["MMSI_PROFILE"]))
            elif command.startswith("review"):
                decided = review(command)
            else:
                said[command.split()[0]] = mmsi(command).out

    labels = corpus_rows("labels")
    assert decided in [(row["sample_id"], row["answer"]) for row in labels if row["label_source"] == "reviewed"]
    assert decided[0] in capsys.readouterr().out
    assert "move the card" in Path("labels/exports/vtt/werewolf.vtt").read_text()
    assert Path("labels/exports/preview/werewolf.preview.mp4").stat().st_size
    assert stored_json("adapter", "training.json")["counts"]["samples"] == len(labels)
    assert stored_json("after")["counts"]["answered"] == len(labels)
    assert "reasoning.adapter" in said["compare"]
