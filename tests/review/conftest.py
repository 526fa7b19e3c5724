import threading
from contextlib import ExitStack, closing, contextmanager

import pytest

from jobs.labelling.reviewing import LabelSession
from jobs.traces.server import ReviewServer


@contextmanager
def _serving(run):
    with closing(LabelSession(str(run))) as session:
        server = ReviewServer(session, 0)
        thread = threading.Thread(target=server.run, args=[[server.socket]], daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serving():
    """A context in which a labelling run's review is served."""
    return _serving


@pytest.fixture
def reviewing():
    with ExitStack() as cleanup:
        yield lambda run: cleanup.enter_context(closing(LabelSession(str(run))))
