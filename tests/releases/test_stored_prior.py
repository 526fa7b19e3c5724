"""A prior that the release fitted, and the run that it made with it."""

from pathlib import Path

import pytest

from tests.releases.commands import ASK_PRIOR, mmsi
from tests.releases.reading import files, probabilities, rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]

RUN = "format-1-prior/run"


def test_the_prior_gives_the_same_answers_and_probabilities():
    mmsi(f"{ASK_PRIOR} --output again")
    # The default rules would name the previous speaker, who is none of these.
    assert [row["answer"] for row in rows("again", "answers")] == ["Cy", "Ann", "Bo", "Cy", "Ann"]
    assert probabilities("again") == pytest.approx(probabilities(RUN), abs=1e-9)
    mmsi(f"compare {RUN} again --max-drop 0")


def test_its_run_is_finished_until_the_prior_is_fitted_anew():
    before = files(RUN)
    assert "nothing has changed" in mmsi(f"{ASK_PRIOR} --output {RUN} --set report.samples=0").err
    Path("format-1-prior/prior.json").unlink()
    mmsi("fit-prior format-1-prior/corpus --split test --output format-1-prior/prior.json")
    assert "reasoning.prior was" in mmsi(f"{ASK_PRIOR} --output {RUN}", code=2).err
    assert files(RUN) == before
