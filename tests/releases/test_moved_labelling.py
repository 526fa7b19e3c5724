"""A labelling run of the release, after its recordings have moved."""

import os
import shutil

import pytest

from tests.releases.commands import LABEL, mmsi
from tests.releases.continuing import LABELLING_RUN as RUN
from tests.releases.continuing import VIDEOS
from tests.releases.copying import blank_recording
from tests.releases.reading import like, lines, rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]


def test_nothing_is_done_again_after_a_move_or_a_copy():
    answers = rows(RUN, "answers")
    blank_recording(VIDEOS / "monday.mp4")
    VIDEOS.rename("moved")
    shutil.copytree("moved", "copied", copy_function=shutil.copy)
    for folder, more in (("moved", ""), ("copied", ""), ("copied", " --min-confidence 0.01")):
        mmsi(LABEL.replace(str(VIDEOS), folder) + more)
        assert (like(rows(RUN, "answers"), answers), rows(RUN, "failures")) == (answers, [])
        assert {label["video"] for label in lines(RUN / "corpus/samples.jsonl")} == {
            os.path.abspath(f"{folder}/monday.mp4")
        }
