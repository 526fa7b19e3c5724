"""The gold columns for unfiltered speech."""

import pytest

from mmsi.corpus import open_corpus
from mmsi.corpus.writing import write_samples
from mmsi.records import Look
from tests.support.manifests import refusal, sample, write_corpus

LOOK = {"participant": "Ann", "target": "Zoë", "start": 1, "end": "0:02.5"}


def test_they_are_read_and_written_back(tmp_path):
    corpus = write_corpus(tmp_path, [sample(means=" Group", looks=[LOOK]), sample("q2", means="", answer="Ann")])
    first, second = read = list(open_corpus(corpus).samples())
    assert (first.means, first.gold.looks, first.extra) == ("group", (Look("Ann", "Zoë", 1, 2.5),), {})
    assert second.means is None
    write_samples(corpus, read)
    assert list(open_corpus(corpus).samples()) == read


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"means": "groop"}, "Did you mean 'group'?"),
        ({"means": "group", "answer": "Ann"}, "Leave one of them empty"),
        ({"answer": "nobody"}, "Put it in a column `means`"),
        ({"looks": [LOOK | {"target": "Zoe"}]}, "Did you mean 'Zoë'?"),
        ({"looks": [LOOK | {"target": None}]}, "item 1: has no target"),
        ({"looks": [LOOK | {"target": "Ann"}]}, "looks at themselves"),
        ({"looks": [LOOK | {"end": 0}]}, "before start"),
    ],
)
def test_a_mistake_is_refused_with_its_row(tmp_path, columns, message):
    told = refusal(write_corpus(tmp_path, [sample(**columns)]))
    assert "samples.jsonl, row 1" in told
    assert message in told
