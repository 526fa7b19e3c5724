"""`mmsi traces` on Ray, against a scripted teacher."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from jobs.traces.publishing import summary
from jobs.traces.teaching import Teaching, make_traces
from mmsi.errors import Refusal
from mmsi.traces.reviews import kept_traces
from tests.support.runs import NAMES, spoken_sample, stored_json, table, write_corpus
from tests.support.teacher import PROMPT_TOKENS, previous_speaker, scripted_teacher, teaching_request, trace_for

NO_CLUSTER = None  # What needs no request must need no Ray.
SAMPLES = [
    *(spoken_sample(number, split="train") for number in range(6)),
    spoken_sample(6, split="ego4d_test"),
    spoken_sample(7, split="train", answer=None),
]
ATTEMPTS = {"s0": 1, "s1": 3, "s2": 10, "s3": 1, "s4": 1, "s5": 1}


def script(asked):
    if "card 1." in asked.text and asked.number < 3:
        return ["<cue>Cut o", trace_for("Player0")][asked.number - 1]
    return trace_for("Player0") if "card 2." in asked.text else previous_speaker(asked)


@pytest.fixture(scope="module")
def taught(cluster, tmp_path_factory):
    """A job that two actors run until its budget is spent, and the job that finishes it."""
    folder = tmp_path_factory.mktemp("taught")
    with scripted_teacher(script) as teacher:
        pools = {"reasoning.actors": 2, "reasoning.batch_size": 2}
        request = teaching_request(write_corpus(folder / "corpus", SAMPLES), folder / "traces", teacher)
        capped = make_traces(replace(request, overrides=request.overrides | pools, max_requests=7), cluster)
        sent, stored = len(teacher.seen), len(table(capped.run, "attempts"))
        again = make_traces(replace(request, max_requests=7), NO_CLUSTER)
        done = make_traces(request, cluster)
    return SimpleNamespace(**locals())


@pytest.fixture
def copy(taught, tmp_path):
    """The finished job's request, on a copy of its corpus and output. Its teacher no longer listens."""
    shutil.copytree(taught.folder, tmp_path, dirs_exist_ok=True)
    return replace(taught.request, corpus=str(tmp_path / "corpus"), output=str(tmp_path / "traces"))


def test_the_budget_is_exact_and_all_that_it_paid_for_is_stored(taught):
    assert taught.sent == taught.stored == taught.again.record.requests == 7
    assert (taught.capped.record.status, taught.capped.too_many_failures) == ("budget spent", False)
    assert "higher --max-requests" in summary(taught.again)


def test_a_resumed_job_pays_only_for_what_is_missing(taught):
    rows = table(taught.done.run, "attempts")
    assert len(taught.teacher.seen) == len(rows) == sum(ATTEMPTS.values())
    assert {row["sample_id"]: row["attempt"] for row in rows} == ATTEMPTS
    assert [(row["outcome"], row["answer"], row["reason"]) for row in rows if row["sample_id"] == "s1"] == [
        ("malformed", None, "<cue> is not closed by </cue>"),
        ("wrong", "Ann", None),
        ("kept", "Bo", None),
    ]


def test_yield_and_tokens_are_reported(taught):
    stored = stored_json(taught.done.run)
    assert (stored["status"], stored["yield"]["sti"]) == ("complete", 83.33)
    assert stored["tokens"]["prompt"] == 17 * PROMPT_TOKENS
    assert "5 kept, 1 out of tries.\nYield: all 83.3%" in summary(taught.done)
    assert "1,700 in prompts and 799 in replies" in summary(taught.done)


def test_kept_traces_come_with_their_numbering_and_cues(taught):
    kept = kept_traces(taught.done.run, reviewed_only=False)
    assert list(kept) == ["s0", "s1", "s3", "s4", "s5"]
    assert kept["s1"].reply == trace_for("Player1", "Player2")
    assert [player.participant for player in kept["s1"].players] == ["Ann", "Bo", "Cy"]
    assert [turn.text for turn in kept["s1"].cues.utterances] == ["I drew card 1.", "Are you sure?"]
    assert kept_traces(taught.done.run, reviewed_only=True) == {}


def test_the_teacher_gets_its_own_prompt_and_nothing_of_the_labels(taught):
    sent = json.dumps([asked.body for asked in taught.teacher.seen])
    assert all("Between <cue> and </cue>" in asked.body["messages"][0]["content"] for asked in taught.teacher.seen)
    assert not [word for word in ("Ann", "Bo\\", "Cy", "card 6", "card 7") if word in sent]


def test_a_corrected_label_is_judged_again_without_a_request(copy):
    write_corpus(copy.corpus, [one | {"answer": "Ann"} if one["sample_id"] == "s2" else one for one in SAMPLES])
    assert make_traces(copy, NO_CLUSTER).record.yields["all"] == 100


@pytest.mark.parametrize(
    ("overrides", "samples", "message"),
    [
        ({"reasoning.model": "another"}, SAMPLES, 'reasoning.model was "teacher"'),
        ({"reasoning.depth": "3-step"}, SAMPLES, "reasoning.depth was"),
        ({}, [spoken_sample(9, "s0"), *SAMPLES[1:]], "another task, .*: s0"),
        ({}, SAMPLES[1:], "no row in the corpus any more: s0"),
    ],
)
def test_a_changed_teacher_prompt_or_sample_is_refused(copy, overrides, samples, message):
    write_corpus(copy.corpus, samples)
    with pytest.raises(Refusal, match=message):
        make_traces(replace(copy, overrides=copy.overrides | overrides), NO_CLUSTER)
    assert len(kept_traces(copy.output, reviewed_only=False)) == 5


def test_lost_attempts_are_not_silently_paid_for_again_and_overwrite_starts_afresh(copy, tmp_path):
    shutil.rmtree(tmp_path / "traces" / "_journal" / "attempts")
    with pytest.raises(Refusal, match="paid for again"):
        make_traces(copy, NO_CLUSTER)
    stored = make_traces(replace(copy, overwrite=True, max_requests=0), NO_CLUSTER).record
    assert (stored.requests, stored.counts["unfinished"], table(copy.output, "traces")) == (0, 6, [])


@pytest.fixture
def untaught(tmp_path):
    with scripted_teacher() as teacher:
        yield teaching_request(write_corpus(tmp_path / "corpus", SAMPLES), tmp_path / "traces", teacher)


@pytest.mark.parametrize(
    ("changes", "selected"),
    [
        ({}, list(ATTEMPTS)),
        ({"limit": 2}, ["s0", "s1"]),
        ({"split": "ego4d_test", "allow_test_split": True}, ["s6"]),
    ],
)
def test_test_splits_and_unlabelled_samples_are_left_out(untaught, changes, selected):
    index = Teaching(replace(untaught, **changes), NO_CLUSTER).workload.index
    assert [sample.clip.sample_id for sample in index.selected()] == selected


def test_a_default_output_says_how_to_resume_it_on_another_day(untaught, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    job = Teaching(replace(untaught, output=None), NO_CLUSTER)
    assert f"on another day, pass --output {job.output}\n" in capsys.readouterr().err


def test_what_cannot_give_traces_is_refused(untaught, tmp_path):
    def refusal(**changes):
        with pytest.raises(Refusal) as refused:
            make_traces(replace(untaught, **changes), NO_CLUSTER)
        return str(refused.value)

    assert "--allow-test-split" in refusal(split="ego4d_test")
    assert "writes no traces" in refusal(overrides={"reasoning.backend": "turn-taking"})
    unenrolled = write_corpus(tmp_path / "unenrolled", [spoken_sample(0, video="a.mp4")], references=[])
    assert "no references for scene 'game'" in refusal(corpus=unenrolled, cues="tools")
    (tmp_path / "run" / "traces").mkdir(parents=True)
    (tmp_path / "run" / "traces" / "mine.parquet").touch()
    assert "is no readable run, but holds traces/mine.parquet" in refusal(output=str(tmp_path / "run"), overwrite=True)


def test_malformed_replies_are_reported_early_and_failures_stay_failed(local, tmp_path, capsys):
    def script(asked):
        return (400, {"error": "blocked"}) if "card 5." in asked.text else "<cue>Cut o"

    unoffered = spoken_sample(8, answer="Di", scene="other")
    references = [{"scene": "other"}, *({"scene": "game", "participant": name} for name in NAMES)]
    corpus = write_corpus(tmp_path / "corpus", [*SAMPLES, unoffered], references)
    with scripted_teacher(script) as teacher:
        request = teaching_request(corpus, tmp_path / "traces", teacher, {"traces.tries": 2})
        outcome = make_traces(request, local)
    assert "5 samples in a row got only malformed replies" in capsys.readouterr().err
    assert "raise reasoning.max_new_tokens" in summary(outcome)
    reasons = {row["sample_id"]: row["reason"] for row in table(outcome.run, "failures")}
    assert ("blocked" in reasons["s5"], "Di, is in no cue" in reasons["s8"]) == (True, True)
    assert outcome.too_many_failures
    assert make_traces(request, NO_CLUSTER).record.counts == outcome.record.counts
