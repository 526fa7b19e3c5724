"""A review of labels: what it stores, and where that arrives."""

import csv
import gzip
import io
import json
from contextlib import closing

import pytest

from benchmarks import review as benchmark
from jobs import erase_participant, export_run
from jobs.labelling.reviewing import LabelSession
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal, SampleError
from mmsi.labelling.audit import estimate
from mmsi.traces.documents import Stale
from tests.releases.copying import copy_release
from tests.support.reviewed import TALK, corpus_rows, decide, ids, label, rename, write_talk
from tests.support.runs import stored_json, table
from tests.support.shared_data import shared_corpus

pytestmark = pytest.mark.slow


@pytest.fixture
def calls(tmp_path):
    return write_talk(tmp_path / "calls" / "monday.vtt")


@pytest.fixture
def run(calls, tmp_path):
    return label(calls, tmp_path / "run").uri


def marks(run):
    return [(row["answer"], row["label_source"], row.get("label_review")) for row in corpus_rows(run)]


def exported(run, name, file):
    assert export_run.main([run, "--format", name]) == 0
    return storage.read(f"{run}/exports/{name}/{file}").decode("utf-8-sig")


@pytest.mark.parametrize("store", ["tmp_path", "bucket"])
def test_decisions_outlive_a_restart_and_a_rerun_and_reach_the_corpus_and_exports(store, request, calls):
    run = label(calls, f"{request.getfixturevalue(store)}/run").uri
    first, second, third, _ = ids(run)
    with closing(LabelSession(run)) as session:
        for sample, answer in ((first, "Bo"), (second, "Dee"), (third, None)):
            decide(session, sample, answer)
        rename(session, first, Bo="Robert")
        assert len(storage.names_in(f"{run}/reviews/labels")) == 3
    expected = [("Robert", "reviewed", "changed"), ("Dee", "reviewed", "accepted"), ("Robert", "model-labelled", None)]
    assert marks(run) == expected
    revised = corpus_rows(run)
    assert "label_confidence" not in revised[0]

    write_talk(calls / "tuesday.vtt")
    assert stored_json(label(calls, run).uri, "run.json")["labelling"]["reviewed"] == {
        "accepted": 1,
        "changed": 1,
        "rejected": 1,
    }
    assert (corpus_rows(run)[:3], len(corpus_rows(run))) == (revised, 7)
    with closing(LabelSession(run)) as session:
        assert [session.card("all", each)["decision"] for each in (first, second, third)] == [
            "changed",
            "accepted",
            "rejected",
        ]
    assert next(open_corpus(f"{run}/corpus", need_video=False).samples()).answer == "Robert"
    rows = list(csv.DictReader(io.StringIO(exported(run, "csv", "answers.csv"))))
    assert [(row["answer"], row["review"], row["unreviewed_answer"], row["outcome"]) for row in rows[:4:2]] == [
        ("Robert", "changed", "Cy", "answered"),
        ("", "rejected", "Ann", ""),
    ]
    assert "<v Robert>" in exported(run, "vtt", "monday.vtt")
    assert "<v Bo>" in storage.read(f"{run}/exports/vtt/tuesday.vtt").decode()


def test_undoing_everything_gives_back_the_models_corpus(run):
    before, (first, second, *_) = (corpus_rows(run), corpus_rows(run, "references")), ids(run)
    with closing(LabelSession(run)) as session:
        undo = [(sample, decide(session, sample, answer)) for sample, answer in ((first, None), (second, "Bo"))]
        renamed = rename(session, first, Dee="Cy")
    assert corpus_rows(run) != before[0]
    with closing(LabelSession(run)) as session:
        session.rename(first, renamed["revision"], renamed["state"])
        for sample, step in undo:
            session.restore(sample, step["revision"], step["state"])
    assert (corpus_rows(run), corpus_rows(run, "references")) == before


def test_a_review_keeps_the_hindsight_marks_of_the_run(calls, tmp_path):
    run = label(calls, tmp_path / "run", hindsight=True).uri
    before = [row.get("label_hindsight") for row in corpus_rows(run)]
    with closing(LabelSession(run)) as session:
        rename(session, ids(run)[0], Bo="Robert")
    assert [row.get("label_hindsight") for row in corpus_rows(run)] == before


def test_a_reviewed_label_that_the_cascade_settled_is_not_credited_to_the_model(run):
    stored = stored_json(run)
    stored["settings"]["reasoning"] |= {"backend": "model", "cascade": 0.01}
    storage.write(f"{run}/run.json", json.dumps(stored).encode())
    with closing(LabelSession(run)) as session:
        decide(session, ids(run)[0], "Cy")
    assert (marks(run)[0][2], corpus_rows(run)[0]["label_model"]) == ("accepted", "turn-taking")


def test_a_second_server_cannot_overwrite_unseen_and_a_bad_name_is_refused(run, reviewing):
    one, other, first = reviewing(run), reviewing(run), ids(run)[0]
    seen = other.card("all", first)
    decide(one, first, "Bo")
    rename(one, first, Bo="Robert")
    with pytest.raises(Stale, match="another tab"):
        other.decide(first, seen["revision"], None)
    with pytest.raises(Stale, match="another tab"):
        other.rename(first, seen["names_revision"], {"Cy": "Cyril"})
    assert other.card("all", first)["answer"] == "Robert"
    with pytest.raises(SampleError, match="that is the speaker"):
        decide(one, first, "Ann")
    for name, reason in ((" ", "printable"), ("NA", "empty cell"), ("ann", "case alone")):
        with pytest.raises(SampleError, match=reason):
            rename(one, first, Bo=name)


def test_a_review_lapses_with_a_warning_when_its_words_change(run, calls):
    with closing(LabelSession(run)) as session:
        decide(session, ids(run)[0], "Dee")
    write_talk(calls / "monday.vtt", [(who, text.replace("you see", "you say")) for who, text in TALK])
    assert "1 of the 1 reviewed labels no longer apply" in label(calls, run).warnings[0]
    assert marks(run)[0] == ("Cy", "model-labelled", None)


def test_erasing_by_a_reviewed_name_takes_all_who_were_merged_into_it(run, calls, reviewing):
    first, session = ids(run)[0], reviewing(run)
    decide(session, first, "Dee")
    undo = rename(session, first, Cy="Zelda", Dee="Zelda", Ann="Annie")
    assert erase_participant.main([run, "--participant", "Zelda"]) == 0

    def assert_gone():
        for name in storage.files_under(run):
            content = storage.read(f"{run}/{name}")
            content = gzip.decompress(content) if name.endswith(".gz") else content
            assert not any(each in content for each in (b"Zelda", b'"Cy"', b'"Dee"')), name
        assert marks(run)[0] == ("Erased1", "reviewed", "accepted")

    assert_gone()
    card = session.card("all", first)  # The server that was open all along.
    assert sorted(who["name"] for who in card["people"]) == ["Annie", "Bo", "Erased1"]
    with pytest.raises(Stale):
        session.rename(first, undo["revision"], {"Cy": "Zelda"})
    with pytest.raises(SampleError, match="cannot be named again"):
        rename(session, first, Erased1="Zelda")
    label(calls, run)
    assert_gone()


def test_a_question_that_is_asked_after_an_erasure_lacks_the_name(run, calls):
    erase_participant.main([run, "--participant", "Cy"])
    label(calls, run, settings={"report.faces": False, "labelling.second_person": "you,swapped"})
    assert len(ids(run)) == 5
    assert {row["speaker"] for row in table(run, "utterances")} == {"Ann", "Bo", "Dee", "Erased1"}


def test_a_released_run_is_reviewed_and_an_erased_persons_media_is_not_served(tmp_path, reviewing):
    copy_release(tmp_path)
    run = str(tmp_path / "format-1-labelling" / "run")
    before = corpus_rows(run)
    with closing(LabelSession(run)) as session:
        decide(session, first := before[0]["sample_id"], before[0]["answer"])
    assert corpus_rows(run) == [before[0] | {"label_source": "reviewed", "label_review": "accepted"}, *before[1:]]
    session = reviewing(run)
    name = session.card("all", first)["people"][0]["name"]
    assert session.reference(first, "image", 0, 0)[1] == "image/jpeg"
    erase_participant.main([run, "--participant", name, "--scene", before[0]["scene"]])
    assert "erased" in session.card("all", first)["no_clip"]
    for ask in (lambda: session.clip(first), lambda: session.reference(first, "image", 0, 0)):
        with pytest.raises(LookupError):
            ask()


def test_only_the_unbroken_audit_counts_and_it_sets_the_threshold_of_a_growing_run(tmp_path):
    calls, run = write_talk(tmp_path / "calls" / "monday.vtt", TALK * 15), str(tmp_path / "run")
    with pytest.raises(Refusal, match="has audited"):
        label(calls, run, target_precision=0.9)
    label(calls, run, tasks=["sti"])
    with closing(LabelSession(run)) as session:
        skipped = session.card("audit")
        card = session.card("audit", skipped["sample_id"], "open")
        confidences = sorted(row["label_confidence"] for row in corpus_rows(run))
        cut = float(confidences[len(confidences) // 3]) - 1e-4
        for _ in range(49):
            decide(session, card["sample_id"], card["model_answer"] if card["confidence"] >= cut else None)
            card = session.card("audit", card["sample_id"], "open")
        assert (session.figures()["audited"], session.figures()["precision"]) == (0, None)
        decide(session, skipped["sample_id"], skipped["model_answer"] if skipped["confidence"] >= cut else None)
        figures = session.figures(0.9)
    assert (figures["precision"]["of"], figures["precision"]["right"]) == (50, figures["decisions"]["accepted"])
    threshold = figures["tasks"]["sti"]["threshold"]["confidence"]
    assert threshold == pytest.approx(cut, abs=2e-4)
    for day in ("tuesday", "wednesday"):
        write_talk(calls / f"{day}.vtt", TALK * 3)
        grown = label(calls, run, tasks=["sti"], target_precision=0.9)
        assert stored_json(grown.uri, "run.json")["labelling"]["thresholds"] == {"sti": threshold}
    with closing(LabelSession(run)) as session:
        assert session.figures()["drawn_from"] == figures["answers"] < session.figures()["answers"]
    knowing = label(calls, run, tasks=["sti"], target_precision=0.9, hindsight=True)
    assert any("had no hindsight" in warning for warning in knowing.warnings)


def test_the_interval_is_wilsons():
    found = estimate([True] * 81 + [False] * 182)  # Newcombe (1998), the first example.
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_the_audits_interval_covers_the_true_precision_on_sitcom(tmp_path):
    found = benchmark.coverage(str(shared_corpus("sitcom")), tmp_path, scenes=60, audited=100, draws=100)
    assert found.labels > 200
    assert found.covered >= 90
