import pytest

from jobs.evaluation.evaluation import evaluate
from mmsi.errors import Refusal
from mmsi.run import layout, record
from tests.support.runs import by_rules, spoken_sample, stored_json, write_corpus


@pytest.mark.parametrize("kind", ["labelling", "traces"])
def test_an_evaluation_leaves_another_commands_unfinished_run_alone(tmp_path, kind):
    run = tmp_path / "run"
    stored = {"format_version": 1, "run_id": "a", "kind": kind, "status": "interrupted", "fingerprints": {}}
    record.write_json(str(run), layout.RECORD, stored)
    with pytest.raises(Refusal, match=f"holds a {kind} run"):
        evaluate(by_rules(write_corpus(tmp_path / "corpus", [spoken_sample(0)]), run), executor=None)
    assert stored_json(run) == stored
