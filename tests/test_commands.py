"""Finding one's way: the help, `mmsi settings` and `mmsi check`."""

import argparse
import importlib
import re
import shlex

import pytest

from jobs import cli
from mmsi.settings import Settings, listing
from tests.releases.commands import mmsi
from tests.support.runs import copy_demo, write_corpus


def test_the_help_says_what_the_program_is_for():
    said = mmsi("--help").out
    assert "who said what" in said and "mmsi eval my-corpus" in said


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_commands_help_ends_with_an_example_that_it_accepts(name, monkeypatch):
    assert mmsi(f"{name} --help").out.endswith(f"  mmsi {name} {cli.EXAMPLES[name]}\n")

    def only(parse):
        def parse_and_stop(*arguments):
            raise StopIteration(parse(*arguments))

        return parse_and_stop

    for method in ("parse_args", "parse_intermixed_args"):
        monkeypatch.setattr(argparse.ArgumentParser, method, only(getattr(argparse.ArgumentParser, method)))
    with pytest.raises(StopIteration):
        importlib.import_module(f"jobs.{cli.COMMANDS[name][0]}").main(shlex.split(cli.EXAMPLES[name]))


def test_every_setting_has_a_meaning():
    assert [each.name for each in listing.described(Settings()) if not each.meaning] == []


def test_settings_are_found_by_a_word_with_a_profiles_values():
    said = mmsi("settings Whisper --profile paper --set asr.language=de").out
    assert "asr.model = openai/whisper-large-v3\n    A Whisper checkpoint" in said and "asr.language = de" in said
    assert "report." not in said
    assert "Did you mean 'language'?" in mmsi("settings langauge", code=2).err


def test_check_shows_each_column_and_every_file_that_cannot_be_decoded(tmp_path):
    samples, references = copy_demo(tmp_path)
    first = {"Begin" if key == "start" else key: value for key, value in samples[0].items()} | {"room": "hall"}
    said = mmsi(f"check {write_corpus(tmp_path, [first], references)}").out
    lines = [" ".join(line.split()) for line in said.splitlines()]
    assert {"Begin -> start", "room -> your own, kept as text", "Decoded 1 clip and 6 reference files."} <= set(lines)

    (tmp_path / references[0]["image"]).write_text("<html>")
    rows = [first, first | {"sample_id": "late", "end": 110}, first | {"sample_id": "gone", "video": "gone.mp4"}]
    problems = mmsi(f"check {write_corpus(tmp_path, rows, references)}", code=2).err.splitlines()
    expected = ["3 problems", "is a web page", "row 2: .*lasts", "row 3: .*does not exist"]
    assert all(re.search(pattern, line) for pattern, line in zip(expected, problems, strict=True)), problems
    assert "No problems" in mmsi(f"check {tmp_path} --tables-only").out
