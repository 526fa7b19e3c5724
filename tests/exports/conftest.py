import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from jobs.export_run import main
from mmsi.records import Cues, Failure, Person, Result, Utterance, Word
from tests.support import media_files
from tests.support.runs import write_corpus
from tests.support.scored_runs import NO_SENTENCE_MODEL, answered, stored_run

ODD_NAME = "=Zoë <b> & Bo"
ODD_TEXT = "-1 <i>is</i> --> R&D &amp;\n\n{\\an8} ;=cmd()"
BOX = (0.1, 0.3, 0.4, 0.6)


def turn(speaker, start, text):
    """Four words a second."""
    words = [Word(start + n / 4, start + (n + 1) / 4, f" {word}") for n, word in enumerate(text.split(" "))]
    return Utterance(speaker, start, words[-1].end, text, words=tuple(words))


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A run over a phone's clip, whose two samples overlap, a sound file, and a recording that is missing."""
    folder = tmp_path_factory.mktemp("exports")
    media = folder / "corpus" / "media"
    media.mkdir(parents=True)
    picture = media_files.pattern(3).each(lambda frame: frame, rotation=(90, False), tags={"sample_aspect_ratio": 2})
    media_files.write(media / "game night.mp4", picture, media_files.warble(3))
    media_files.write(media / "call.wav", replace(media_files.warble(1), codec="pcm_s16le"))
    spans = {"a": ("game night.mp4", 1.5), "b": ("game night.mp4", None), "c": ("call.wav", 1), "d": ("gone.mp4", 1)}
    rows = [
        {"sample_id": name, "scene": "game", "task": "sti", "video": f"media/{video}", "end": end}
        for name, (video, end) in spans.items()
    ]
    references = [{"scene": "game", "participant": name} for name in ("Ann Lee", ODD_NAME)]
    corpus = write_corpus(folder / "corpus", rows, references)
    opening, odd = turn("Ann Lee", 0.25, "Was it you?"), turn(ODD_NAME, 1.0, ODD_TEXT)
    results = [
        answered("Ann Lee", Cues((opening, turn(ODD_NAME, 1.0, "-1 <i>is</i>"))), sample_id="a"),
        answered(ODD_NAME, Cues((opening, odd), (Person("Ann Lee", BOX),)), sample_id="b", confidence=0.75),
        answered(None, Cues((turn(None, 0.25, "Hello?"),)), sample_id="c", outcome="nobody"),
        Result("d", "sti", failure=Failure("decode", "it does not exist")),
    ]
    stored_run(corpus, folder / "run", results, NO_SENTENCE_MODEL | {"report.samples": 0})
    return SimpleNamespace(run=folder / "run", corpus=folder / "corpus", name=ODD_NAME, text=ODD_TEXT, box=BOX)


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored.run, tmp_path / "run")


@pytest.fixture
def export(run, capsys):
    def exported(*options):
        assert main([str(run), *map(str, options)]) == 0
        return capsys.readouterr().out.splitlines()

    return exported
