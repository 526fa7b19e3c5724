"""From a temporal question to its answer, by each kind of reasoner."""

from dataclasses import replace

import pytest

from mmsi.errors import Refusal
from mmsi.reasoning.prompts import PromptWriter
from mmsi.reasoning.temporal_prompts import Description
from mmsi.records import Event
from mmsi.tasks import TASKS
from mmsi.temporal.parsing import parse
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support import tiny_people, tiny_reasoning
from tests.support.questions import logits_of, question
from tests.support.teacher import scripted_teacher
from tests.support.temporal_questions import REPLIES, TEMPORAL, Scripted, temporal_question, temporal_settings

TOO_LONG = 400, {"error": {"message": "This model's maximum context length is exceeded"}}


def answer_to(asked, reply, **temporal):
    (result,) = Reason(temporal_settings(**temporal), Runtime(), Scripted(lambda _: reply))([asked])
    return result.answer


def kinds_of(asked):
    content = asked.body["messages"][1]["content"]
    return [] if isinstance(content, str) else [part["type"] for part in content if part["type"] != "text"]


def served(server, reasoning=None, **temporal):
    own = {key.removeprefix("reasoning."): value for key, value in server.overrides.items()}
    operator = Reason(temporal_settings(own | (reasoning or {}), **temporal), Runtime())
    server.seen.clear()
    return operator


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    folder = tiny_reasoning.build_qwen(tmp_path_factory.mktemp("temporal") / "qwen")
    return {"model": str(folder), "dtype": "float32", "max_new_tokens": 4}


def test_events_are_stored_in_the_recording_s_time_and_cut_only_on_request():
    asked = temporal_question("dense_captioning", start=1.0)
    answer = answer_to(asked, REPLIES["events"])
    assert answer.events == (Event(1, 2, "A lamp rises"), Event(2, 10, "It drifts"))
    assert (answer.outcome, answer.answer, answer.raw) == ("answered", None, REPLIES["events"])
    assert answer_to(asked, REPLIES["events"], cut_to_duration=True).events[1] == Event(2, 4, "It drifts")


@pytest.mark.parametrize("reply", ["", "A lamp drifts.", "<think>Perhaps 1 - 2 seconds"])
def test_a_reply_without_an_answer_is_unparsed_and_kept(reply):
    answer = answer_to(temporal_question(), reply)
    assert (answer.outcome, answer.events, answer.raw) == ("unparsed", (), reply)


def test_times_in_a_trace_are_not_the_answer():
    answer = answer_to(temporal_question(), "<think>Not 0 - 1 seconds.</think>2 - 3 seconds")
    assert (answer.events, answer.reasoning) == ((Event(2, 3),), "Not 0 - 1 seconds.")


def test_a_mixed_batch_keeps_its_order_its_adapters_and_its_good_samples():
    backend = Scripted(lambda prompt: "<answer>Player1</answer>" if "players" in prompt.system else REPLIES["span"])
    settings = temporal_settings({"adapters": {"grounding": "when", "sti": "who"}})
    asked = [temporal_question(frames=0), question(seed=1), temporal_question(seed=2)]
    sound_alone, who, when = Reason(settings, Runtime(), backend)(asked)
    assert "has no picture" in sound_alone.failure.reason
    assert (who.answer.answer, when.answer.events) == ("Bob", (Event(1, 2.5),))
    assert {request.adapter for request in backend.requests} == {"who", "when"}


def test_a_blind_model_that_was_not_seen_to_be_so_is_still_refused():
    with pytest.raises(Refusal, match="cannot see"):
        Reason(temporal_settings(), Runtime(), Scripted(str, {"audio"}))([temporal_question()])


@pytest.mark.parametrize(
    ("media", "kinds", "times"),
    [(["image"], ["image_url"] * 4, "\n2.0 s: "), (["video"], ["video_url"], "taken at 1.0, 2.0, 3.0, 4.0 seconds")],
)
def test_an_endpoint_gets_the_frames_with_their_times(media, kinds, times):
    with scripted_teacher(lambda _: REPLIES["span"]) as server:
        (result,) = served(server, {"media": media})([temporal_question()])
    (asked,) = server.seen
    assert kinds_of(asked) == kinds
    assert times in asked.text
    assert result.answer.events == (Event(1, 2.5),)


@pytest.mark.parametrize("room", [2, 0])
def test_a_short_context_costs_frames_and_without_any_the_sample_fails(room):
    def script(asked):
        return TOO_LONG if "lamp" in asked.text and len(kinds_of(asked)) > room else REPLIES["span"]

    with scripted_teacher(script) as server:
        (result,) = served(server, {"media": ["image"]})([temporal_question()])
    assert result.answer.frames_dropped == 2 if room else "none of the frames" in result.failure.reason


def test_the_caption_baseline_describes_each_frame_once_for_all_questions():
    def script(asked):
        return "A <lamp>\nglows." if kinds_of(asked) else REPLIES["span"]

    with scripted_teacher(script) as server:
        operator = served(server, {"backend": "captions"}, captioner=None, caption_tokens=9)
        results = operator([temporal_question(task) for task in TEMPORAL]) + operator([temporal_question()])
    described = [asked for asked in server.seen if kinds_of(asked)]
    assert [(kinds_of(asked), asked.body["max_tokens"]) for asked in described] == [(["image_url"], 9)] * 4
    assert not any("drifts" in asked.text for asked in described)
    answered = [asked.text for asked in server.seen if not kinds_of(asked)]
    assert len(answered) == 7
    assert all("\n1.0 s: A \u2039lamp\u203a glows.\n2.0 s: " in text and "Mind" not in text for text in answered)
    assert results[-1].answer.events == (Event(1, 2.5),)


def test_a_frame_that_cannot_be_described_fails_only_its_video():
    def script(asked):
        return (400, {"error": "no"}) if "Describe" in asked.text and asked.number == 1 else REPLIES["span"]

    with scripted_teacher(script) as server:
        operator = served(server, {"backend": "captions"}, captioner=None)
        failed, answered = operator([temporal_question(seed=1), temporal_question(seed=2)])
    assert "could not be described" in failed.failure.reason
    assert answered.answer.events


@pytest.mark.parametrize("task", TEMPORAL)
def test_the_language_model_s_example_is_an_answer_that_parses(task):
    settings = temporal_settings()
    descriptions = [Description(time, f"Frame {time}.") for time in range(4)]
    prompt = PromptWriter(settings.reasoning).temporal.reading(temporal_question(task), descriptions)
    assert len(parse(task, prompt.system.partition("Answer:")[2])) == (1 if TASKS[task].answer == "span" else 2)
    assert "0.0 s: Frame 0.\n2.0 s: Frame 2.\nQuestion: " in prompt.thinned(2).body[0]


@pytest.mark.slow
def test_videochat_text_adds_objects_and_speech(tmp_path):
    detector = str(tiny_people.tiny_detr(tmp_path / "detr"))
    with scripted_teacher(lambda _: "A lamp.") as server:
        operator = served(server, {"backend": "videochat-text"}, captioner=None, detector=detector)
        operator([temporal_question("grounding")])
        grounding = server.seen[-1].text
        operator([temporal_question("speech_transcription")])
        speech = server.seen[-1].text
    assert grounding.count(" s: A lamp.\nObjects: person (") == speech.count("Objects: person (") == 4
    assert "0.0 - 1.0 seconds, Mind the lamp." in grounding
    assert "Mind the lamp" not in speech


@pytest.mark.slow
def test_qwen_watches_every_task_as_its_own_forward_pass_would(qwen):
    from operators.reasoning.loading import load_backend
    from operators.reasoning.plain import PlainEngine

    settings = temporal_settings(qwen, sound=True)
    backend = load_backend(settings, Runtime())
    results = Reason(settings, Runtime(), backend)([temporal_question(task) for task in TEMPORAL])
    assert [result.answer.outcome for result in results] == ["unparsed"] * 6
    forwards = temporal_question()
    backwards = [
        replace(frame, jpeg=other.jpeg) for frame, other in zip(forwards.frames, forwards.frames[::-1], strict=True)
    ]
    asked = [forwards, replace(forwards, frames=tuple(backwards))]
    batched, plain = logits_of(backend, asked), logits_of(backend, asked, engine=PlainEngine(backend.chat))
    assert abs(batched - plain).max() < 1e-4 < abs(plain[0] - plain[1]).max()


@pytest.mark.slow
def test_qwen_encodes_a_video_once_for_all_its_queries(qwen):
    from operators.reasoning.loading import load_backend

    settings, passes = temporal_settings(qwen), []
    backend = load_backend(settings, Runtime())
    backend.chat.model.model.visual.register_forward_hook(lambda *_: passes.append(1))
    operator = Reason(settings, Runtime(), backend)
    first, *_ = operator([temporal_question(task) for task in TEMPORAL])
    assert operator([temporal_question(TEMPORAL[0])]) == [first]
    assert len(passes) == 1


@pytest.mark.slow
def test_a_model_that_describes_and_answers_is_loaded_once(qwen, monkeypatch):
    from operators.reasoning import loading

    loaded, load = [], loading.load_chat_model
    monkeypatch.setattr(loading, "load_chat_model", lambda *given: loaded.append(given) or load(*given))
    settings = temporal_settings(qwen | {"backend": "captions"}, captioner=qwen["model"], caption_tokens=2)
    (result,) = Reason(settings, Runtime())([temporal_question()])
    assert result.answer.raw
    assert len(loaded) == 1
