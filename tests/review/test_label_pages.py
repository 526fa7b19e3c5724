"""A labelling run's review page and report, in a real browser."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobs import export_run, score_run
from mmsi.run.tables import SCHEMAS
from tests.releases.copying import copy_release
from tests.report.test_browser import HOSTILE, browser
from tests.support.pages import assert_readable_on_a_phone, covering_pairs, serious_faults
from tests.support.reviewed import TALK, corpus_rows, ids, label, write_talk
from tests.support.runs import DEMO, stored_json
from tests.traces.test_review_page import boxes_at, page, press, shown

__all__ = ["browser", "page"]  # The fixtures.
pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    label(write_talk(tmp_path / "calls" / "monday.vtt"), tmp_path / "run")
    return tmp_path / "run"


def test_a_run_is_reviewed_by_keyboard_and_exported(page, run, serving):
    by_confidence = [row["sample_id"] for row in sorted(corpus_rows(run), key=lambda row: row["label_confidence"])]
    first, second, third, fourth = ids(run)
    with serving(run) as server:
        page.goto(server.url)
        assert shown(page) == (by_confidence[0], "undecided")
        page.click("#queues [value=all]")
        assert shown(page) == (first, "undecided")
        assert "The model says Cy" in page.text_content("#proposal")
        page.click("#choices button:has-text('Bo')")
        assert shown(page) == (second, "undecided")
        page.keyboard.press("a", delay=120)
        page.keyboard.press("a")
        assert shown(page) == (third, "undecided")
        assert press(page, "1") == (fourth, "undecided")
        assert press(page, "u") == (third, "undecided")
        assert press(page, "y")[0] == third and page.is_visible("#choices [aria-pressed=true]")
        press(page, "r")

        press(page, "p")
        page.get_by_label("Name of Bo").fill(HOSTILE)
        page.keyboard.press("Escape")
        press(page, "p")
        assert page.get_by_label("Name of Bo").input_value() == HOSTILE
        assert serious_faults(page) == []
        page.get_by_label("Name of Bo").press("Enter")
        page.wait_for_selector("dialog", state="hidden")
        shown(page)
        assert HOSTILE in page.text_content("#turns") and page.locator("img").count() == 0

    with serving(run):  # The same tab goes on after a restart.
        press(page, "ArrowLeft")
        page.reload()
        assert (shown(page), page.get_attribute("[value=all]", "aria-pressed")) == ((third, "rejected"), "true")
        page.click("#queues [value=audit]")
        assert shown(page) == (fourth, "undecided")
        page.set_viewport_size({"width": 400, "height": 500})
        press(page, "a")
        page.wait_for_selector("#estimate:has-text('by 2 of 4 audited')")
        assert "50% of the model's labels are right (95% interval: 15% to 85%)" in page.text_content("#estimate")
        assert page.is_visible("#finished")
        assert_readable_on_a_phone(page)
        assert serious_faults(page) == []

    assert [(row["answer"], row["label_review"]) for row in corpus_rows(run)] == [
        (HOSTILE, "changed"),
        ("Dee", "accepted"),
        (HOSTILE, "accepted"),
    ]
    command = f"{run} --format llama-factory --cues gold --executor local --profile portable".split()
    assert export_run.main(command) == 0
    exported = max((run / "exports" / "llama-factory").glob("*.json*"), key=lambda file: file.stat().st_size)
    assert exported.read_text().count('"assistant"') == 3


def test_boxes_and_looks_move_with_the_clip_and_a_voice_gets_its_face(page, serving, tmp_path):
    copy_release(tmp_path)
    run = tmp_path / "format-1-labelling" / "run"
    row = corpus_rows(run)[0]
    sample, start, speaker, meant = row["sample_id"], row["start"], row["utterances"][-1]["speaker"], row["answer"]
    faces = [
        {"sample_id": sample, "participant": who, "time": start + time, "box": [x, 0.2, x + 0.02, 0.4], "speaking": 0}
        for time in (0.4, 0.8)
        for who, x in ((speaker, time), (meant, time + 0.03))
    ]
    looks = [{"sample_id": sample, "participant": speaker, "target": meant, "start": start, "end": start + 0.5}]
    for name, rows in (("faces", faces), ("looks", looks)):
        (run / name).mkdir()
        pq.write_table(pa.Table.from_pylist(rows, SCHEMAS[name]), run / name / "part-00000.parquet")
    image = str(next(DEMO.rglob("*.[pj][np]g")))
    people = [{"participant": meant, "voice": str(next(run.rglob("*.wav")))}, {"participant": "Face1", "image": image}]
    with (run / "questions" / "references.jsonl").open("w") as file:
        file.writelines(json.dumps({"scene": row["scene"]} | who) + "\n" for who in [{"participant": speaker}, *people])

    with serving(run) as server:
        page.goto(f"{server.url}#queue=all")
        page.wait_for_selector("#clip:visible")
        for time, looking in ((0.4, 1), (0.8, 0)):
            assert boxes_at(page, time) == 2
            assert page.locator("#boxes div").first.evaluate("box => box.style.left") == f"{time:.0%}"
            assert (page.locator("#looks > span").count(), page.locator("#boxes i").count()) == (looking, looking)
        assert covering_pairs(page.locator("#boxes span")) == 0
        assert page.locator("#turns [aria-current]").count() == 1
        assert boxes_at(page, 1.3) == 0
        assert serious_faults(page) == []
        press(page, "p")
        choice = page.get_by_label(f"{meant} is the same person as")
        assert "Give this voice a face" in choice.text_content()
        choice.select_option(label="Face1 (a face without a voice)")
        page.click("dialog .accepted")
        page.wait_for_selector(f"#players figure:has(img):has-text('{meant}')")
    (tied,) = (who for who in corpus_rows(run, "references") if who["participant"] in (meant, "Face1"))
    assert (tied["voice"], tied["image"], corpus_rows(run)[0]["answer"]) == (people[0]["voice"], image, meant)


def test_the_report_says_what_became_of_each_question_also_after_scoring_again(page, tmp_path):
    write_talk(tmp_path / "calls" / "tuesday.vtt", TALK[:3])
    run = tmp_path / "run"
    label(calls := write_talk(tmp_path / "calls" / "monday.vtt"), run, settings={})
    threshold = max(float(row["label_confidence"]) for row in corpus_rows(run)) - 0.001
    label(calls, run, min_confidence=threshold, settings={})
    figures = stored_json(run, "run.json")["labelling"]
    assert 0 < figures["labels"] < figures["questions"]

    def seen():
        page.goto((run / "report.html").as_uri())
        return [page.inner_text(part) for part in ("#headline", "#yield", "#recordings", "#conversations", "#list")]

    before = seen()
    assert score_run.main([str(run / "questions"), str(run), "--set", "report.faces=false"]) == 0
    assert seen() == before
    assert "No gold answer" not in page.content()
    for outcome, reason in (("label", "reaches"), ("unsure", "is under")):
        page.select_option("[name=cause]", outcome)
        assert f"{reason} the threshold of {threshold:.1%}" in page.inner_text("article:visible .verdict")
    monday = [float(row["label_confidence"]) for row in corpus_rows(run) if row["scene"].startswith("monday")]
    cells = page.locator("#recordings tr:has-text('monday') td").all_inner_texts()
    assert cells[:2] == [f"{len(monday)} of 4", f"{len(monday) / 4:.1%}"]
    # The corpus's confidences are rounded already.
    assert float(cells[2].removesuffix("%")) == pytest.approx(100 * sum(monday) / len(monday), abs=0.06)

    colours = (
        "all => all.map(each => [each.textContent, getComputedStyle(each)[each.ownerSVGElement ? 'fill' : 'color']])"
    )
    named = page.locator("#conversations details[open] :is(text, .who), article:visible .who").evaluate_all(colours)
    pairs = {(name, colour) for name, colour in named if name in dict(TALK)}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 4
    assert serious_faults(page) == []
    assert_readable_on_a_phone(page)
