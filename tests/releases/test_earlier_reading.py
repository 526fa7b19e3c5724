"""A run of the release keeps its reading of a corpus that would now be refused."""

import json
from pathlib import Path

import pytest

from tests.releases.commands import ASK_PRIOR, mmsi
from tests.releases.reading import document, lines, rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]

RUN, CORPUS = "format-1-prior/run", "format-1-prior/corpus"


def test_it_continues_and_is_scored_with_a_warning():
    table, before = Path(CORPUS, "samples.jsonl"), rows(RUN, "answers")
    samples = lines(table)
    samples.append({key: value for key, value in samples[-1].items() if key != "answer"} | {"sample_id": "new"})
    samples[-1] |= {"label": "Ann", "onset": 3}
    table.write_text("".join(json.dumps(row) + "\n" for row in samples))

    assert "column 'label'" in mmsi(f"{ASK_PRIOR} --output again", code=2).err
    mmsi(f"{ASK_PRIOR} --output {RUN} --set report.samples=0")
    assert [row["sample_id"] for row in rows(RUN, "answers")] == [*(row["sample_id"] for row in before), "new"]
    assert any("column 'label'" in warning for warning in document(f"{RUN}/run.json")["warnings"])
    assert "column 'label'" in mmsi(f"score {CORPUS} {RUN}").err
