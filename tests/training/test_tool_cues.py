"""`mmsi train --cues tools`: the cues are perceived once, and are what the adapter learns from."""

import pytest

from tests.support.runs import copy_demo, speakers, table, write_corpus
from tests.support.training import assignments, card_of, largest_difference, train_here, weights_of

pytestmark = pytest.mark.slow


def test_training_perceives_its_cues_and_never_reads_the_gold_ones(tmp_path, on_qwen):
    samples, references = copy_demo(tmp_path / "corpus")
    asked = samples[0] | {"utterances": [{"speaker": "Player0", "start": 0, "end": 1, "text": "Gold."}]}
    corpus = write_corpus(tmp_path / "corpus", [asked], references)
    quick = assignments(training__epochs=1, reasoning__nonverbal_cues="false", reasoning__max_frames=2)
    for name, cues in (("tools", "tools"), ("reused", tmp_path / "tools" / "cues"), ("gold", "gold")):
        assert train_here(corpus, "--cues", cues, "--output", tmp_path / name, *on_qwen, *quick) == 0

    turns = table(tmp_path / "tools" / "cues", "utterances")
    assert speakers(turns) == speakers(samples[0]["utterances"])
    assert card_of(tmp_path / "tools")["history"]["losses"][0] > 0
    tools, reused, gold = (weights_of(tmp_path / name) for name in ("tools", "reused", "gold"))
    assert largest_difference(tools, reused) == 0 < largest_difference(tools, gold)
