"""The official scorers' figures on real annotations, through `mmsi import` and `mmsi score`."""

import json
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from mmsi.metrics.temporal import java_meteor, meteor
from mmsi.metrics.temporal.captioning import Video
from mmsi.metrics.temporal.tokens import tokens
from mmsi.records import Event
from tests.support.temporal import imported, scored, shared_temporal

pytestmark = pytest.mark.slow

NAMES = {
    **{f"IOU {least}": f"r1_at_{least}" for least in (0.3, 0.5, 0.7)},
    "mIoU": "mean_iou",
    **{
        f"HL-min-{level}-{name}": name.lower() + suffix
        for level, suffix in {"Fair": "_fair", "Good": "_good", "VeryGood": ""}.items()
        for name in ("mAP", "Hit1")
    },
    "Precision_Mean": "precision",
    "Recall_Mean": "recall",
    "F1_Score": "f1",
    "n_preds": "events_predicted",
}
BY_METEOR = ("METEOR", "SODA_c", "SODA_c_columns_in_order")
LAYOUTS = {"youcook2": "annotations.json", "activitynet": "annotations_activitynet_layout.json"}


def ours(name):
    return NAMES.get(name, name.lower().replace("@", "_at_"))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def by_sample(run):
    return {row["sample_id"]: dict(row["figures"]) for row in pq.read_table(run / "scores").to_pylist()}


def check(figures, expected, decimals, left_out=()):
    for name, value in expected["official"].items():
        assert name in left_out or round(figures[ours(name)], decimals) == value, name
    for name, value in (expected.get("unrounded", {}) | expected["derived"]).items():
        if isinstance(value, float) and name not in left_out:
            assert figures[ours(name)] == pytest.approx(value, abs=1e-4), name


@pytest.fixture(scope="module")
def java():
    """One process for the module, since it takes long to start."""
    if cause := java_meteor.lacking():
        pytest.skip(cause)
    with closing(java_meteor.JavaMeteor()) as scorer:
        yield scorer


def test_grounding(tmp_path):
    folder = shared_temporal("oracles/grounding")
    imported("charades-sta", folder / "annotations.txt", tmp_path / "corpus")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = scored(tmp_path / "corpus", tmp_path / name, folder / name)["temporal"]["grounding"]
        check(found["figures"], expected, 1)
        assert (found["scored"], found["unparsed"]) == (expected["items"], expected["unparsed"])
        ious = [each["mean_iou"] for each in by_sample(tmp_path / name).values()]
        assert ious == pytest.approx(expected["derived"]["iou"], abs=1e-6)


@pytest.mark.parametrize("kind", ["highlights", "highlights_text"])
def test_highlights(tmp_path, kind):
    folder = shared_temporal(f"oracles/{kind}")
    imported("qvhighlights", folder / "annotations.jsonl", tmp_path / "corpus")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = scored(tmp_path / "corpus", tmp_path / name, folder / name)["temporal"]["highlights"]
        check(found["figures"], expected, 2)
        assert (found["scored"], found["unparsed"]) == (expected["items"], expected.get("unparsed", 0))
        precisions = {query: each["map"] for query, each in by_sample(tmp_path / name).items()}
        assert precisions == pytest.approx(expected["derived"]["VeryGood_AP_by_qid"], abs=1e-6)


@pytest.mark.parametrize(("layout", "scorer"), [("activitynet", "substitute"), ("youcook2", "java")])
def test_dense_captioning(tmp_path, layout, scorer, request, monkeypatch):
    folder, left_out = shared_temporal("oracles/dense_captioning"), BY_METEOR * (scorer != "java")
    if scorer == "java":
        shared = request.getfixturevalue("java")
        monkeypatch.setattr(java_meteor.JavaMeteor, "_align", lambda _, *pair: shared.align(*pair))
    imported(layout, folder / LAYOUTS[layout], tmp_path / "corpus")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = scored(tmp_path / "corpus", tmp_path / name, folder / name, meteor=scorer)["temporal"]
        check(found["dense_captioning"]["figures"], expected, 1, left_out)
    figures = by_sample(tmp_path / "predictions.jsonl")
    for video in lines(folder / "per_video.jsonl"):
        own = figures["v_" * (layout == "activitynet") + video["video"]]
        for name in video.keys() - {"video", *left_out}:
            assert isinstance(video[name], list) or own[ours(name)] == pytest.approx(video[name], abs=1e-6), name


def test_tokens_and_soda_from_the_stored_meteor_scores():
    """Needs no Java."""
    folder = shared_temporal("oracles/dense_captioning")
    gold = json.loads((folder / "annotations.json").read_text())["database"]
    predicted = {each["video"]: each["events"] for each in lines(folder / "predictions.jsonl")}

    class Stored:
        def align(self, hypothesis, reference):
            share = known.get((" ".join(hypothesis), " ".join(reference)), 0)
            return meteor.Alignment(1, 1, share, share, 0, share)

    for video in lines(folder / "per_video.jsonl"):
        truth = [Event(*each["segment"], each["sentence"]) for each in gold[video["video"]]["annotations"]]
        found = [Event(*sorted(each["timestamp"]), each["caption"]) for each in predicted[video["video"]]]
        assert [" ".join(tokens(each.text)) for each in truth + found] == video["gold_tokens"] + video[
            "predicted_tokens"
        ]
        known = {
            (hypothesis, reference): share
            for hypothesis, shares in zip(video["gold_tokens"], video["meteor"], strict=True)
            for reference, share in zip(video["predicted_tokens"], shares, strict=True)
        }
        assert Video(truth, found).meteor_figures(Stored())["soda_c"] == pytest.approx(video["SODA_c"], abs=1e-5)


def test_the_java_program_knows_synonyms_and_takes_any_caption(java):
    def score(hypothesis, reference):
        return meteor.score([java.align(tokens(hypothesis), tokens(reference))])

    assert score("Cut the onion.", "cut the onion") == 1
    assert 0.8 < score("the automobile stops", "the car stops") < 1
    assert score("crème ||| brûlée\n\x85", "crème brûlée") == 1
    assert score("", "onion") == score("onion", "...") == 0
