"""The review page in a real browser."""

from pathlib import Path

import pytest

from mmsi.traces.reviews import kept_traces
from tests.report.test_browser import HOSTILE, browser
from tests.support.pages import assert_readable_on_a_phone, serious_faults
from tests.support.runs import copy_demo, spoken_sample, write_corpus

__all__ = ["browser"]  # The fixture.
pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser):
    """Any dialog, error or breach of the page's policy fails the test."""
    context = browser.new_context()
    context.set_default_timeout(60_000)
    page, trouble = context.new_page(), []
    page.on("console", lambda message: "Failed to load resource" in message.text or trouble.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda happened: trouble.append(str(happened)))
    yield page
    context.close()
    assert trouble == []


def shown(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page.text_content("#sample"), page.text_content("#decision")


def press(page, key):
    shown(page)
    page.keyboard.press(key)
    return shown(page)


def boxes_at(page, time):
    page.locator("#clip").evaluate(
        "(clip, time) => new Promise(done => {clip.loop = false; clip.pause(); clip.currentTime = time;"
        " clip.addEventListener('seeked', done)})",
        time,
    )
    return page.locator("#boxes div").count()


def edit(page, words):
    press(page, "e")
    page.keyboard.type(words)


def stored(run):
    return {file.name: file.read_bytes() for file in Path(run, "reviews").glob("*.json")}


@pytest.fixture
def run(stored_traces, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(4)])
    return stored_traces(corpus, tmp_path / "traces")


def test_a_double_click_or_key_decides_once_and_space_presses_a_button(page, run, served):
    page.goto(served(run).url)
    shown(page)
    page.dblclick("button.accepted", delay=60)
    assert (shown(page), len(stored(run))) == (("s1", "undecided"), 1)
    page.keyboard.press("d", delay=120)
    page.keyboard.press("d")
    assert (shown(page), len(stored(run))) == (("s2", "undecided"), 2)
    page.focus("button.discarded")
    assert press(page, "Space") == ("s3", "undecided")
    page.go_back()
    page.wait_for_selector("#sample:text('s2')")
    page.reload()
    assert shown(page) == ("s2", "discarded")


def test_undo_and_redo_restore_the_stored_bytes_and_a_stale_tab_loses_nothing(page, run, served):
    page.goto(url := served(run).url)
    press(page, "d")
    discarded = stored(run)
    press(page, "ArrowLeft")
    edit(page, " A nod.")
    press(page, "Control+Enter")
    edited = stored(run)
    assert (press(page, "u"), stored(run)) == (("s0", "discarded"), discarded)
    assert (press(page, "y"), stored(run)) == (("s0", "edited"), edited)

    assert press(page, "n") == ("s1", "undecided")
    other = page.context.new_page()
    other.goto(url)
    edit(other, " A wink.")
    press(other, "Control+Enter")
    assert press(page, "d") == ("s1", "edited")
    assert "another tab" in page.text_content("#problem")
    press(page, "d")
    assert press(page, "u") == ("s1", "edited")
    assert "A wink." in kept_traces(run, reviewed_only=True)["s1"].reply


def test_typed_text_outlives_escape_a_reload_and_a_restart_and_must_agree_with_its_answer(page, run, served):
    page.set_viewport_size({"width": 400, "height": 400})
    page.goto((first := served(run)).url)
    edit(page, " A nod.")
    press(page, "Escape")
    page.reload()
    press(page, "e")
    text = page.input_value("#editor")
    assert "A nod." in text
    first.should_exit = True
    while first.socket.fileno() >= 0:
        page.wait_for_timeout(50)
    assert served(run).url == first.url
    head, _, decision = text.rpartition("3.")
    page.fill("#editor", f"{head}3.{decision.replace('Player0', 'Player2', 1)}")
    press(page, "Control+Enter")
    assert "its decision settles on Player2, but <answer> is Player0" in page.text_content("#problem")
    page.fill("#editor", text)
    page.evaluate("scrollTo(0, 1000)")
    assert (press(page, "Control+Enter"), page.evaluate("scrollY")) == (("s1", "undecided"), 0)
    assert "A nod." in kept_traces(run, reviewed_only=True)["s0"].reply
    assert_readable_on_a_phone(page)


def test_single_keys_decide_and_go_back_and_a_new_visit_resumes(page, run, served):
    page.goto(served(run).url)
    assert press(page, "a") == ("s1", "undecided")
    assert list(kept_traces(run, reviewed_only=True)) == ["s0"]

    press(page, "e")
    text = page.input_value("#editor")
    page.fill("#editor", text.replace("<answer>Player1", "<answer>Player2"))
    assert press(page, "Control+Enter") == ("s1", "undecided")
    assert "Not saved: the answer must stay Player1" in page.text_content("#problem")
    assert "<answer>Player2" in page.input_value("#editor")
    press(page, "Escape")
    page.click("#forget")
    press(page, "e")
    page.keyboard.type(" and a nod")  # Letters that decide, outside the editor.
    assert press(page, "Control+Enter") == ("s2", "undecided")
    assert "Player1. and a nod\n</think>" in kept_traces(run, reviewed_only=True)["s1"].reply

    assert press(page, "d") == ("s3", "undecided")
    assert press(page, "u") == ("s2", "undecided")
    assert press(page, "ArrowLeft") == ("s1", "edited")
    assert page.text_content("#original") == text
    press(page, "d")
    assert press(page, "u") == ("s1", "edited")

    page.goto(served(run).url)
    assert shown(page) == ("s2", "undecided")
    press(page, "d")
    assert (press(page, "a"), page.is_visible("#finished")) == (("s3", "accepted"), True)
    assert list(kept_traces(run, reviewed_only=True)) == ["s0", "s1", "s3"]


def test_the_clip_plays_beside_references_and_cues_and_all_text_stays_text(page, stored_traces, served, tmp_path):
    (first, *_), references = copy_demo(tmp_path / "corpus")
    first |= {
        "sample_id": HOSTILE,
        "start": 6.5,
        "end": 8.5,
        "utterances": [first["utterances"][2] | {"text": HOSTILE}],
    }
    (tmp_path / "corpus" / "empty.mp4").touch()
    broken = first | {"sample_id": "broken", "video": "empty.mp4"}
    corpus = write_corpus(tmp_path / "corpus", [first, broken], references)
    page.goto(served(stored_traces(corpus, tmp_path / "traces", lambda text: text.replace("they", HOSTILE))).url)

    page.wait_for_selector("#clip:visible")
    page.evaluate("Object.assign(document.querySelector('#clip'), {muted: true, loop: true}).play()")
    clip = page.evaluate(
        "new Promise(done => document.querySelector('#clip').ontimeupdate = ({target}) =>"
        " target.currentTime > 0.3 && done([target.duration, target.seekable.end(0), target.videoWidth > 0]))"
    )
    assert clip == pytest.approx([2, 2, True], abs=0.1)
    sizes = page.evaluate("Promise.all([...document.images].map(one => one.decode().then(() => one.naturalWidth)))")
    assert (len(sizes), all(sizes)) == (3, True)
    assert [boxes_at(page, time) for time in (0.5, 2)] == [0, 3]  # They were found in the last frame.
    assert serious_faults(page) == []
    with page.expect_response("**/voice/0/0") as voice:
        page.click("#players button")
    assert voice.value.headers["content-type"] == "audio/mpeg"
    assert all(HOSTILE in page.text_content(part) for part in ("#sample", "#turns", "#think"))

    assert press(page, "a") == ("broken", "undecided")
    page.wait_for_selector("#no-clip:has-text('empty.mp4 is empty')")
