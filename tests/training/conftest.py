import pytest

from tests.support import tiny_reasoning
from tests.support.training import COMPACT, assignments, small_corpus


@pytest.fixture(scope="session")
def small_qwen(tmp_path_factory):
    return tiny_reasoning.build_qwen(tmp_path_factory.mktemp("training") / "qwen")


@pytest.fixture(scope="session")
def on_qwen(small_qwen):
    """The options of a short training."""
    return assignments(
        reasoning__model=small_qwen,
        reasoning__templates=COMPACT,
        reasoning__frame_size=112,
        allow_random_weights="true",
        training__epochs=2,
        training__learning_rate=0.003,
    )


@pytest.fixture
def corpus(tmp_path):
    return small_corpus(tmp_path / "corpus")
