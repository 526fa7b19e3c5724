"""Temporal questions, and a back end that notes what it is asked."""

from mmsi.chunking.planning import chunks
from mmsi.reasoning.conversation import Draft, Footage, Response
from mmsi.records import Clip
from mmsi.settings import loading
from mmsi.stages.cutting import questions_of
from mmsi.tasks import TASKS, temporal_tasks
from tests.support.questions import ALL_MEDIA, question

TEMPORAL = temporal_tasks(TASKS)
REPLIES = {
    "span": "1.0 - 2.5 seconds.",
    "events": "0.0 - 1.0 seconds, A lamp rises. 1.0 - 9.0 seconds, It drifts.",
    "moments": "The moments are at 1.0, 3.0 seconds. Their scores are 2.0, 4.0.",
}


def temporal_settings(reasoning=None, **temporal):
    """They name their frames, so no model's configuration is looked up."""
    temporal = {"frames": 4, "frame_size": 96} | temporal
    return loading.load("portable", loading.flatten({"temporal": temporal, "reasoning": reasoning or {}}))


def query_for(task):
    return "a lamp drifts" if TASKS[task].needs_query else None


def clip_of(task, video="v.mp4", start=0.0, end=4.0, **fields):
    return Clip(
        **{"sample_id": task, "scene": "s", "query": query_for(task)} | fields,
        task=task,
        video=video,
        start=start,
        end=end,
    )


def temporal_question(task="grounding", **changes):
    """With four frames, sound and speech: more than it may be given."""
    given = {"said": [(None, "Mind the lamp.")], "people": (), "frames": 4, "seconds": 4, "query": query_for(task)}
    return question((), task=task, **given | changes)


def decoded_questions(clips, settings):
    from operators.decode.operator import Decode
    from operators.runtime import Runtime

    decoded = Decode(settings, Runtime())(list(chunks(clips, lambda _: ())))
    return [one for chunk in decoded for one in questions_of(chunk, settings)]


def text_of(prompt):
    return "".join(part for part in prompt.parts if isinstance(part, str))


def footage_of(prompt):
    return next((part for part in prompt.parts if isinstance(part, Footage)), None)


class Scripted:
    """`reply` maps a prompt to its reply."""

    def __init__(self, reply, media=ALL_MEDIA):
        self.reply, self.media, self.details, self.requests = reply, frozenset(media), {}, []

    def __call__(self, requests):
        self.requests += requests
        return [Response(drafts=(Draft(self.reply(request.prompt)),)) for request in requests]
