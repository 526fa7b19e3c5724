"""The teacher's operator and the judge."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from mmsi.errors import ModelError
from mmsi.run.journal import Inputs
from mmsi.settings import loading
from mmsi.traces.judge import Attempts, GoldLabel, Judge, JudgeOptions
from operators.execution.local import LocalExecutor
from operators.runtime import Runtime
from operators.teacher.operator import Teach
from tests.support.questions import question
from tests.support.teacher import PROMPT_TOKENS, REPLY_TOKENS, THINKING_TOKENS, scripted_teacher, trace_for

RIGHT, WRONG = trace_for("Player1"), trace_for("Player2")
QUESTIONS = [question(seed=number) for number in range(6)]


@contextmanager
def judging(folder, gold="Bob", tries=10, budget=None, before_write=lambda: None):
    cases = {asked.clip.sample_id: GoldLabel(gold, Inputs("", "", "")) for asked in QUESTIONS}
    judge = Judge(Attempts(str(folder), "run"), cases, JudgeOptions("2-step", tries, budget), before_write)
    with LocalExecutor().share(lambda: judge) as service:
        yield judge, service


def operator(service, overrides, **reasoning):
    own = {f"reasoning.{name}": value for name, value in {"prompt": "teacher", "depth": "2-step", **reasoning}.items()}
    return Teach(loading.load("portable", overrides | own), Runtime(service=service))


def test_tries_have_new_seeds_and_end_at_the_first_right_one(tmp_path):
    replies = [WRONG, RIGHT.replace("</cue>", ""), RIGHT]
    with scripted_teacher(lambda asked: replies[asked.number - 1]) as teacher, judging(tmp_path) as (judge, service):
        (result,) = operator(service, teacher.overrides)(QUESTIONS[:1])
    attempts = Attempts(str(tmp_path), "run").of("s0")
    assert [attempt.trace.reply for attempt in attempts] == replies
    assert [attempt.seed for attempt in attempts] == [asked.body["seed"] for asked in teacher.seen]
    assert len({attempt.seed for attempt in attempts}) == 3
    assert {(one.prompt_tokens, one.reply_tokens) for one in attempts} == {
        (PROMPT_TOKENS, REPLY_TOKENS + THINKING_TOKENS)
    }
    assert (result.failure, judge.kept("s0")[0].number) == (None, 3)
    assert all(asked.body["temperature"] > 0 for asked in teacher.seen)


def test_requests_are_the_same_whatever_the_gold_answer(tmp_path):
    sent = []
    for gold in ("Ann", "Bob"):
        with scripted_teacher(lambda _: WRONG) as teacher, judging(tmp_path / gold, gold) as (_, service):
            operator(service, teacher.overrides)(QUESTIONS[:1])
        sent.append([asked.body for asked in teacher.seen])
    assert len(sent[0]) == 10
    assert sent[0] == sent[1]


def test_the_budget_holds_across_teachers_retries_and_a_crash(tmp_path, monkeypatch):
    monkeypatch.setattr("operators.reasoning.chat_client._FIRST_WAIT", 0)
    with scripted_teacher(lambda asked: (503, {}) if asked.number == 2 else WRONG) as teacher:
        with judging(tmp_path, budget=23) as (_, service), ThreadPoolExecutor(3) as actors:
            list(actors.map(lambda n: operator(service, teacher.overrides)(QUESTIONS[n::3]), range(3)))
        assert len(teacher.seen) == 23
        with judging(tmp_path, budget=25) as (judge, service):  # The first judge stored nothing at its end.
            operator(service, teacher.overrides)(QUESTIONS)
    paid = [(asked.text, asked.body["seed"]) for asked in teacher.seen if asked.number != 2]
    assert len(teacher.seen) == 25
    assert len(set(paid)) == len(paid) == sum(map(len, judge.attempts.by_sample.values()))


def test_a_server_like_gemini_is_sent_a_seed_only_once(tmp_path):
    def like_gemini(asked):
        if unknown := asked.body.keys() - {"model", "messages", "max_tokens", "temperature"}:
            return 400, [{"error": {"message": f'Unknown name "{unknown.pop()}": Cannot find field.'}}]
        return RIGHT

    with scripted_teacher(like_gemini) as teacher, judging(tmp_path) as (judge, service):
        operator(service, teacher.overrides)(QUESTIONS)
    assert len(teacher.seen) == len(QUESTIONS) + 1
    assert all(judge.kept(asked.clip.sample_id) for asked in QUESTIONS)


def test_a_fault_of_every_request_stops_the_job(tmp_path):
    refusing = scripted_teacher(lambda _: (400, {"error": "API key not valid"}))
    with refusing as teacher, judging(tmp_path) as (_, service), pytest.raises(ModelError, match="key not valid"):
        operator(service, teacher.overrides)(QUESTIONS)
    assert len(teacher.seen) == 2  # One sample's request, and one probe.


@pytest.mark.parametrize(("status", "transient"), [(400, False), (429, True)])
def test_a_fault_of_one_sample_costs_that_sample(tmp_path, status, transient):
    def script(asked):
        return (status, {"error": "no"}) if "card\n" in asked.text else RIGHT

    with scripted_teacher(script) as teacher, judging(tmp_path) as (_, service):
        failed, other = operator(service, teacher.overrides, retries=0, concurrency=1)(QUESTIONS[:2])
    assert (failed.failure.transient, other.failure) == (transient, None)


def test_a_judge_that_cannot_store_ends_the_spending(tmp_path):
    def full_disk():
        raise OSError("no space")

    with scripted_teacher(lambda _: WRONG) as teacher, judging(tmp_path, before_write=full_disk) as (judge, service):
        operator(service, teacher.overrides, concurrency=1)(QUESTIONS)
    assert len(teacher.seen) == 1
    with pytest.raises(OSError, match="no space"):
        judge.check()


@pytest.mark.slow
def test_a_model_in_process_teaches_within_the_budget_and_counts_its_tokens(tmp_path):
    from tests.support.tiny_reasoning import build_qwen

    model = str(build_qwen(tmp_path / "qwen"))
    with judging(tmp_path, tries=2, budget=3) as (judge, service):
        results = operator(service, {}, model=model, max_new_tokens=6, temperature=2)(QUESTIONS[:2])
    first, second = judge.attempts.of("s0")
    assert ([result.sample_id for result in results], len(judge.attempts.of("s1"))) == (["s0"], 1)
    assert first.trace.reply != second.trace.reply
    assert first.prompt_tokens == second.prompt_tokens > 100 > first.reply_tokens > 0
