import pytest

from tests.support.tiny_timechat import settings


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    from jobs.assemble_timechat import main

    folder = tmp_path_factory.mktemp("timechat") / "small"
    assert main(["--random", "--output", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def load(small):
    """The back end of the small model, or of another `model`, chosen as a run chooses it."""
    from operators.reasoning.loading import load_backend
    from operators.runtime import Runtime

    return lambda model=small, **values: load_backend(settings(model, **values), Runtime(batch_size=3, threads=2))
