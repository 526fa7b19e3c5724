import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from jobs.traces.reviewing import ReviewSession
from jobs.traces.server import ReviewServer
from jobs.traces.teaching import Teaching, TeachingRequest, make_traces
from mmsi.reasoning.players import number_players
from mmsi.traces.judge import Attempts
from mmsi.traces.trace import Attempt, Trace
from tests.support.teacher import trace_for

_UNASKED = {"reasoning.backend": "openai", "reasoning.url": "http://127.0.0.1:1/v1", "reasoning.model": "teacher"}


@pytest.fixture
def stored_traces():
    """Makes a run with one right trace a sample. Its budget is 0, so neither Ray nor a teacher takes part."""

    def store(corpus, output, change=lambda reply: reply):
        request = TeachingRequest(str(corpus), str(output), "portable", _UNASKED, cues="gold", max_requests=0)
        attempts = Attempts(str(output), make_traces(request, None).record.run_id)
        workload = Teaching(request, None).workload
        for sample in workload.index.selected():
            players = number_players(workload.participants(sample.clip.scene), sample.gold.people)
            trace = Trace(sample.clip.sample_id, sample.clip.task, "", players, sample.gold)
            (label,) = (player.player for player in players if player.participant == sample.answer)
            attempt = Attempt(replace(trace, reply=change(trace_for(label))), 1, 0)
            attempts.add(attempt, workload.inputs_of(sample.clip))
        return make_traces(request, None).run

    return store


@pytest.fixture
def served():
    """Starts the review server on a run of traces."""
    with ExitStack() as cleanup:

        def serve(run, corpus=None):
            server = ReviewServer(cleanup.enter_context(closing(ReviewSession(run, corpus))), 0)
            thread = threading.Thread(target=server.run, args=[[server.socket]], daemon=True)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(setattr, server, "should_exit", True)
            return server

        yield serve
