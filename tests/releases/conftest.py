import pytest

from tests.releases.commands import TRACES
from tests.releases.copying import copy_release, move_teacher
from tests.support.teacher import scripted_teacher


@pytest.fixture
def release(local, tmp_path, monkeypatch):
    """A copy of the stored folders, as the working directory."""
    copy_release(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def teacher(release):
    """The stored traces' teacher. Its `command` continues them."""
    with scripted_teacher() as teacher:
        url = teacher.overrides["reasoning.url"]
        move_teacher(release / "format-1-traces" / "run", url)
        teacher.command = f"{TRACES} --set reasoning.url={url}"
        yield teacher
