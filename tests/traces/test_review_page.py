"""The review page in a real browser."""

import pytest

from mmsi.traces.reviews import kept_traces
from tests.report.test_browser import HOSTILE, browser
from tests.support.runs import copy_demo, spoken_sample, write_corpus

__all__ = ["browser"]  # The fixture.
pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser):
    """Any dialog, error or breach of the page's policy fails the test."""
    context = browser.new_context()
    context.set_default_timeout(300_000)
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


def test_single_keys_decide_and_go_back_and_a_new_visit_resumes(page, stored_traces, served, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(4)])
    run = stored_traces(corpus, tmp_path / "traces")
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
    assert (len(sizes), all(sizes), page.locator("#boxes div").count()) == (3, True, 3)
    with page.expect_response("**/voice/0/0") as voice:
        page.click("#players button")
    assert voice.value.headers["content-type"] == "audio/mpeg"
    assert all(HOSTILE in page.text_content(part) for part in ("#sample", "#turns", "#think"))

    assert press(page, "a") == ("broken", "undecided")
    page.wait_for_selector("#no-clip:has-text('empty.mp4 is empty')")
