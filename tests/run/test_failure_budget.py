import pytest

from mmsi.run.failure_budget import FailureBudget


@pytest.mark.parametrize(("text", "allowed"), [("5%", 10), ("0.05", 10), ("3", 3), ("0", 0), ("1", 1), ("1.0", 200)])
def test_a_count_or_a_share(text, allowed):
    assert FailureBudget.parse(text).allowed(200) == allowed


@pytest.mark.parametrize("text", ["-1", "150%", "2.5", "nan", "many", ""])
def test_anything_else_is_rejected(text):
    with pytest.raises(ValueError):
        FailureBudget.parse(text)


@pytest.mark.parametrize(
    ("failed", "causes", "stops"),
    [
        (500, 500, False),  # Even if they are the first 500: the rest may all be sound.
        (501, 10, True),
        (900, 2, False),  # Two broken recordings with many samples.
    ],
)
def test_only_a_certain_excess_stops_a_run(failed, causes, stops):
    assert FailureBudget.parse("5%").clearly_exceeded(failed=failed, causes=causes, total=10_000) is stops
