from collections import Counter
from dataclasses import replace

import pytest

from jobs.evaluation.reporting import read_previews
from mmsi.metrics.scores import Scored
from mmsi.records import Cues, Utterance
from mmsi.report import render
from mmsi.report.cards import Card
from mmsi.report.previews import Preview, PreviewRequest, last_frame
from mmsi.report.selection import Selection, verdict
from mmsi.settings import loading
from tests.support.runs import DEMO, spoken_sample, write_corpus
from tests.support.scored_runs import answered, sample, stored_run

FAULTY = "tests.support.faulty_previews:Faulty"


def test_mistakes_come_first_and_a_rare_cause_is_not_crowded_out():
    selection = Selection(10)
    for number, cause in enumerate([None] * 500 + ["wrong_reasoning"] * 500 + ["wrong_last_speaker"] * 2):
        selection.offer(Scored(sample(), answered("Bo", sample_id=f"s{number}"), cause))
    assert Counter(map(verdict, selection.chosen())) == {"wrong_reasoning": 8, "wrong_last_speaker": 2}


@pytest.mark.slow
def test_the_page_stays_under_20_mb_whatever_the_samples_hold(tmp_path):
    outcome = stored_run(
        write_corpus(tmp_path / "corpus", [spoken_sample(0)]), tmp_path / "run", [answered("Ann", sample_id="s0")]
    )
    wordy = answered("Bo", Cues((Utterance("Ann", 0, 1, '"' * 100_000),) * 500), reasoning="<" * 1_000_000)
    filmed = replace(sample(), clip=replace(sample().clip, video="a.mp4"))
    shown = [Card(Scored(filmed, wordy, "wrong_reasoning"), ())] * 2_000
    page = render.render(outcome.record, outcome.metrics, shown, {last_frame(filmed.clip): Preview(bytes(200_000))})
    assert 10_000_000 < len(page) < 20_000_000
    assert f"{page.count(b'<article')} of 1, mistakes first".encode() in page


@pytest.mark.slow
def test_frames_and_references_are_made_small_and_a_bad_file_costs_only_itself(tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    wanted = [
        PreviewRequest("frame", str(tmp_path / "junk.mp4"), 1),
        PreviewRequest("frame", str(DEMO / "references/Player0.flac")),
        PreviewRequest("frame", str(DEMO / "media/werewolf.mp4")),
        PreviewRequest("image", str(DEMO / "references/Player0.jpg")),
        PreviewRequest("voice", str(DEMO / "references/Player0.flac")),
    ]
    junk, sound_only, *good = read_previews(wanted, loading.load("portable")).values()
    assert "junk.mp4" in junk.missing
    assert sound_only.missing == "The recording has no picture."
    assert all(500 < len(preview.content) < 40_000 for preview in good)


@pytest.mark.slow
def test_a_decoder_that_crashes_or_hangs_costs_only_its_recording():
    wanted = [PreviewRequest("frame", name, end) for name in ("crashes", "hangs", "good") for end in range(1, 20)]
    found = read_previews(wanted, loading.load("portable", {"report.deadline": 24}), FAULTY)
    assert {each.location for each in wanted if found[each].content} == {"good"}
    assert "exited with code 1" in found[wanted[0]].missing


@pytest.mark.slow
def test_reading_stops_when_the_deadline_has_passed():
    wanted = [PreviewRequest("frame", f"hangs{number}") for number in range(1_000)]
    found = read_previews(wanted, loading.load("portable", {"report.deadline": 0.3}), FAULTY)
    assert "ran out" in found[wanted[-1]].missing
