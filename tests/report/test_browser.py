"""The report in a real browser."""

import shutil

import pytest

from mmsi.records import Candidate, Cues, Failure, Person, Player, Result, Utterance
from tests.support import manifests, temporal
from tests.support.pages import assert_readable_on_a_phone, covering_pairs, serious_faults
from tests.support.runs import copy_demo, write_corpus
from tests.support.scored_runs import NO_SENTENCE_MODEL, answered, stored_run

pytestmark = pytest.mark.slow

HOSTILE = "\"'></script></title></template><img src=x onerror=alert(1)>{{7*7}}"
BOX = (0.25, 0.2, 0.5, 0.8)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright, of the dev extra, is not installed")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        yield launched
        launched.close()


@pytest.fixture
def opened(browser):
    """Opens a run's report offline. Any request, dialog, error or breach of the page's policy fails the test."""
    context = browser.new_context(offline=True)
    page, trouble = context.new_page(), []
    page.on(
        "request",
        lambda request: request.is_navigation_request() or request.url[:5] == "data:" or trouble.append(request.url),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: trouble.append(str(happened)))

    def open_report(run):
        page.goto((run / "report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert trouble == []


def demo_run(folder, overrides):
    (first, *_), references = copy_demo(folder / "corpus")
    rows = [("right", "a", "sti"), ("misheard", "a", "pcr"), ("broken", "b", "sti")]
    samples = [first | {"sample_id": name, "scene": scene, "task": task} for name, scene, task in rows]
    samples[2]["video"] = "gone.mp4"
    corpus = write_corpus(folder / "corpus", samples, [row | {"scene": scene} for row in references for scene in "ab"])
    cues = Cues((Utterance("Player0", 1, 2, "Was it you?"),), (Person("Player0", BOX),))
    results = [
        answered(first["answer"], cues, sample_id="right", confidence=0.9),
        answered("Player2", cues, "pcr", "misheard", confidence=0.4, reasoning="She looks to her left."),
        Result("broken", "sti", failure=Failure("decode", "gone.mp4 is missing")),
    ]
    stored_run(corpus, folder / "run", results, NO_SENTENCE_MODEL | overrides)
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return demo_run(tmp_path_factory.mktemp("report"), {})


def listed(page):
    return page.locator("#list button:visible b").all_inner_texts()


def test_the_overview_shows_the_runs_figures(opened, run):
    page = opened(run)
    assert page.locator("#headline strong").all_inner_texts()[:3] == ["0.0%", "50.0%", "25.0%"]
    assert page.get_by_role("img", name="Accuracy, Mean confidence by Confidence").locator("title").count() == 4
    assert "asr" in page.inner_text("#stages")
    assert "gone.mp4 is missing" in page.inner_text("#failures")


def test_a_sample_shows_its_frame_boxes_references_speech_and_answer(opened, run):
    sample = opened(run).locator("article:visible")
    for text in ("misheard", "Answer Player2", "Gold Player1", "Was it you?", "She looks to her left."):
        assert text in sample.inner_text()
    assert sample.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True] * 4
    assert sample.locator(".timeline rect.found").count() == 1
    assert sample.locator(".frame .found text").text_content() == "Player0"
    frame, box = (sample.locator(part).bounding_box() for part in (".frame img", ".frame .found rect"))
    assert (box["x"] - frame["x"]) / frame["width"] == pytest.approx(BOX[0], abs=0.02)
    assert box["height"] / frame["height"] == pytest.approx(BOX[3] - BOX[1], abs=0.04)


def test_a_reference_voice_plays(opened, run):
    page = opened(run)
    page.locator("article:visible .play").first.click()
    length = page.locator("article:visible audio").first.evaluate("audio => audio.play().then(() => audio.duration)")
    assert 2 < length < 6


def test_the_browser_filters_by_task_cause_and_scene(opened, run):
    page = opened(run)
    assert listed(page) == ["misheard", "broken", "right"]
    page.select_option("[name=task]", "sti")
    assert listed(page) == ["broken", "right"]
    page.select_option("[name=scene]", label="a")
    assert listed(page) == ["right"]
    assert page.inner_text("article:visible h3").startswith("right")
    page.select_option("[name=cause]", "failed")
    assert (listed(page), page.is_visible("#nothing"), page.locator("article:visible").count()) == ([], True, 0)


def test_the_keyboard_moves_to_the_next_sample(opened, run):
    page = opened(run)
    page.locator("#list button").first.press("ArrowDown")
    assert "decode: gone.mp4 is missing" in page.inner_text("article:visible")


def test_a_phone_needs_no_sideways_scrolling(opened, run):
    page = opened(run)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert_readable_on_a_phone(page)


def test_axe_finds_nothing_serious(opened, run):
    assert serious_faults(opened(run)) == []


def test_the_headline_has_its_baselines_and_terms_are_explained(opened, run):
    page = opened(run)
    tile = page.inner_text("#headline .tile:has-text('STI accuracy')")
    assert "chance 50.0%, previous speaker" in tile and "whom “you” means" in tile
    assert "no gold cues to tell" in page.inner_text("#causes tr:has-text('Undetermined')")
    assert "Matched: paired with a gold" in page.inner_text("#attribution")


def test_the_list_is_one_tab_stop_and_the_address_holds_the_state(opened, run):
    page = opened(run)
    page.focus("[name=scene]")
    for key, focused in (("Tab", "misheard"), ("End", "right"), ("ArrowUp", "broken"), ("Tab", "sample")):
        page.keyboard.press(key)
        assert page.evaluate("document.activeElement.dataset.id ?? document.activeElement.id") == focused
    page.select_option("[name=task]", "sti")
    page.click("#list button:has-text('right')")
    page.click("nav [href='#details']")
    page.wait_for_url("**#task=sti&sample=right")
    for leave in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        assert (listed(page), page.input_value("[name=task]")) == (["broken", "right"], "sti")
        assert page.inner_text("article:visible h3").startswith("right")


def test_a_wrong_answer_shows_how_it_came_about_and_tags_and_colours_stay_apart(opened, tmp_path):
    names = [f"Person{number}" for number in range(10)]
    turns = [{"speaker": names[n], "start": n, "end": n + 1, "text": "Was it you?"} for n in (1, 0)]
    row = {"sample_id": "q", "scene": "a", "task": "sti", "answer": names[2], "utterances": turns}
    corpus = write_corpus(tmp_path / "corpus", [row], [{"scene": "a", "participant": name} for name in names])
    people = tuple(Person(name, (n / 50, 0.3, n / 50 + 0.1, 0.9)) for n, name in enumerate(names))
    told = {"model_answer": names[3], "prior_answer": names[0], "confidence_source": "direct+prior"}
    players = tuple(Player(f"Player{n}", name) for n, name in enumerate(names))
    cues = Cues(tuple(Utterance(**turn) for turn in turns), people)
    stored_run(
        corpus, tmp_path / "run", [answered(names[0], cues, sample_id="q", players=players, **told)], NO_SENTENCE_MODEL
    )
    page = opened(tmp_path / "run")
    grounds = page.inner_text(".grounds")
    assert "The model alone said Person3. The prior said Person0." in grounds
    assert "spoke" in grounds.partition("Its evidence on Person0:")[2].partition("\n")[0]
    assert "--set reasoning.depth=2-step" in grounds
    tags = page.locator(".frame text")
    assert covering_pairs(tags) == 0
    assert len(set(tags.evaluate_all("tags => tags.map(tag => getComputedStyle(tag).fill)"))) == 10


def test_without_faces_the_file_holds_no_picture_and_no_voice(opened, tmp_path):
    run = demo_run(tmp_path, {"report.faces": False})
    assert "base64" not in (run / "report.html").read_text()
    assert opened(run).locator("article:visible .frame .found rect").is_visible()


def test_users_text_stays_text(opened, tmp_path):
    row = {"sample_id": HOSTILE, "scene": HOSTILE, "task": "sti", "answer": HOSTILE, "split": HOSTILE, HOSTILE: HOSTILE}
    samples = [row | {"pronoun": HOSTILE}, row | {"sample_id": f"{HOSTILE}2"}]
    corpus = write_corpus(tmp_path / "<b>corpus", samples, [{"scene": HOSTILE, "participant": HOSTILE}])
    cues = Cues((Utterance(HOSTILE, 0, 1, HOSTILE),), (Person(HOSTILE, BOX),))
    told = {"reasoning": HOSTILE, "candidates": (Candidate(HOSTILE, 1),), "players": (Player("Player0", HOSTILE),)}
    results = [
        answered("Bo", cues, sample_id=HOSTILE, **told),
        Result(f"{HOSTILE}2", "sti", failure=Failure("asr", HOSTILE)),
    ]
    stored_run(corpus, tmp_path / "run", results, warnings=[HOSTILE], profile=HOSTILE)
    page = opened(tmp_path / "run")
    page.select_option("[name=scene]", index=1)
    assert listed(page) == [HOSTILE, f"{HOSTILE}2"]
    assert page.inner_text("article:visible .trace") == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count(), page.inner_text("h1")) == (0, 1, "<b>corpus")


def test_predicted_spans_are_drawn_against_gold_and_their_words_stay_text(tmp_path, opened):
    samples = [
        temporal.row("g", events=[(5, 15)], end=20, query=HOSTILE),
        temporal.row("d", "dense_captioning", [(0, 10, HOSTILE)]),
    ]
    answers = [{"id": "g", "span": [10, 20], "raw": HOSTILE}, {"id": "d", "answer": f"0 - 10 s, {HOSTILE}"}]
    temporal.scored(manifests.write_corpus(tmp_path / "corpus", samples), tmp_path / "run", answers)
    page = opened(tmp_path / "run")
    shown = page.locator("article:visible")
    lane, gold, found = (shown.locator(each).bounding_box() for each in ("svg.gold", ".gold rect", ".predicted rect"))
    places = [(box["x"] - lane["x"]) / lane["width"] for box in (gold, found)]
    assert [*places, found["width"] / lane["width"]] == pytest.approx([0.25, 0.5, 0.5], abs=0.01)
    assert shown.inner_text().count(HOSTILE) == 2
    page.select_option("select[name=task]", "dense_captioning")
    assert HOSTILE in shown.locator(".events").first.inner_text()
    assert serious_faults(page) == []
    assert_readable_on_a_phone(page)
