import json
import shutil
from datetime import date, timedelta
from xml.etree import ElementTree

import pytest

from jobs.compare_runs import main
from jobs.score_run import main as score
from mmsi import storage
from mmsi.comparison import layout
from mmsi.errors import Refusal
from mmsi.settings import loading
from tests.support.runs import spoken_sample, stored_json, write_corpus
from tests.support.scored_runs import answered, predicted_run, stored_run

SAMPLES = [spoken_sample(number, scene=f"game{number % 10}", answer="Ann") for number in range(40)]
RIGHT = {row["sample_id"]: "Ann" for row in SAMPLES}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Their corpus is gone, since comparing must not need it."""
    folder = tmp_path_factory.mktemp("runs")
    corpus = write_corpus(folder / "corpus", SAMPLES)
    predicted_run(corpus, folder / "good", RIGHT)
    predicted_run(corpus, folder / "slip", RIGHT | {"s3": "Bo"})
    predicted_run(corpus, folder / "bad", RIGHT | {f"s{number}": "Bo" for number in range(20)})
    predicted_run(corpus, folder / "short", RIGHT, limit=30)
    predicted_run(write_corpus(corpus, [SAMPLES[0] | {"answer": "Cy"}, *SAMPLES[1:]]), folder / "relabelled", RIGHT)
    shutil.rmtree(corpus)
    return folder


@pytest.fixture
def compared(runs, capsys):
    def compare(*arguments):
        code = main(
            [*(each if each[0] in "-0123456789" else str(runs / each) for each in map(str, arguments)), "--format=json"]
        )
        return code, json.loads(capsys.readouterr().out)

    return compare


@pytest.fixture
def nights(runs, tmp_path):
    for name, day in (("bad", "03"), ("good", "01"), ("slip", "02")):
        shutil.copytree(runs / name, tmp_path / "runs" / f"night-2030-01-{day}")
    return tmp_path / "runs"


def edit_record(run, **changes):
    (run / "run.json").write_text(json.dumps(stored_json(run) | changes))


def test_only_a_real_drop_exits_1(compared):
    assert [compared(*pair)[0] for pair in [("good", "bad"), ("bad", "good"), ("good", "slip"), ("good", "good")]] == [
        1,
        0,
        0,
        0,
    ]
    assert compared("good", "slip", "--max-drop", "2")[0] == 1


def test_flipped_samples_are_listed_with_both_answers(compared):
    flip = {"sample_id": "s3", "scene": "game3", "task": "sti", "gold_answer": "Ann", "old": "Ann", "new": "Bo"}
    _, found = compared("good", "slip")
    assert (found["worse"], found["better"]) == ([flip | {"cause": "undetermined"}], [])
    assert found["accuracy"]["mean"]["difference"] == -2.5


def test_different_samples_are_refused_unless_intersected(compared):
    with pytest.raises(Refusal, match=r"(?s)10 samples only in .*good.*--intersect"):
        compared("good", "short")
    code, found = compared("good", "short", "--intersect")
    assert (code, found["accuracy"]["mean"]["samples"]) == (0, 30)
    assert any("10 of the old run's" in warning for warning in found["warnings"])


def test_different_labels_are_refused_with_the_remedy(compared):
    with pytest.raises(Refusal, match=r"(?s)another gold answer: 's0'.*mmsi score"):
        compared("good", "relabelled", "--intersect")


def test_an_incomplete_or_damaged_run_is_refused(compared, nights):
    run = nights / "night-2030-01-01"
    (run / "scores" / "part-00000.parquet").write_text("junk")
    with pytest.raises(Refusal, match=r"damaged.*mmsi score"):
        compared("good", run)
    edit_record(run, status="interrupted")
    with pytest.raises(Refusal, match="not complete"):
        compared("good", run)
    with pytest.raises(Refusal, match="not a run"):
        compared("good", nights)


def test_settings_revisions_and_speed_are_compared(compared, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", SAMPLES[:2])
    results = [answered("Ann", sample_id=name) for name in ("s0", "s1")]
    for name, language, seconds in (("old", "en", 10), ("new", "de", 15)):
        settings = loading.load("portable", {"asr.language": language}).model_dump(mode="json")
        models = {"asr.model": {"name": "whisper", "revision": name}}
        stored_run(corpus, tmp_path / name, results, settings=settings, seconds=seconds, models=models)
    _, found = compared(tmp_path / "old", tmp_path / "new")
    assert found["settings"] == {
        "asr.language": {"old": "en", "new": "de"},
        "asr.model revision": {"old": "old", "new": "new"},
    }
    assert found["seconds_per_sample"] == {
        "total": {"old": 5, "new": 7.5, "change_percent": 50},
        "asr": {"old": 2, "new": 2, "change_percent": 0},
    }


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_verdict_comes_first(runs, capsys, form):
    main([str(runs / "good"), str(runs / "bad"), "--format", form])
    first, *rest = capsys.readouterr().out.splitlines()
    assert first.endswith("Regression: mean accuracy fell by 50.0 points, beyond noise.")
    assert "And 5 more; --format json lists them all." in rest


def test_users_text_stays_text_in_markdown_and_in_a_terminal():
    blocks = [layout.Table(["id"], [["<img src=x>|[a](b)\n# `c` @all\x1b[2J https://example.org"]])]
    assert layout.as_markdown(blocks).splitlines()[2:] == [
        "| \\<img src=x\\>\\|\\[a\\](b) \\# \\`c\\` @\u2060all \\[2J https:\u2060//example.org |"
    ]
    assert "\x1b" not in layout.as_text(blocks)


@pytest.mark.parametrize(("prefix", "plot"), [("", "trend.svg"), ("night-", "night-trend.svg")])
def test_a_prefix_gives_the_trend_by_date_and_its_plot(compared, nights, prefix, plot):
    code, found = compared(nights / prefix)
    assert (code, [run["accuracy"]["mean"] for run in found["runs"]]) == (0, [100, 97.5, 50])
    assert "mean, 2030-01-03: 50" in ElementTree.parse(nights / plot).getroot().itertext()


def test_gate_judges_the_newest_run_and_is_not_fooled_by_a_link_to_it(compared, nights):
    (nights / "latest").symlink_to(nights / "night-2030-01-03")
    edit_record(nights / "night-2030-01-02", status="error")
    code, found = compared(nights, "--gate")
    assert (code, found["comparison"]["old"]["run"]) == (1, str(nights / "night-2030-01-01"))
    assert "night-2030-01-02" in found["warnings"][0]


@pytest.mark.parametrize("kind", ["labelling", "traces"])
def test_other_commands_runs_in_the_folder_are_no_nights(compared, nights, kind):
    edit_record(nights / "night-2030-01-03", kind=kind)
    code, found = compared(nights, "--gate")
    assert (code, [run["accuracy"]["mean"] for run in found["runs"]]) == (0, [100, 97.5])


def test_gate_does_not_pass_a_night_that_did_not_finish(compared, nights):
    edit_record(nights / "night-2030-01-03", status="running")
    with pytest.raises(Refusal, match="not complete"):
        compared(nights, "--gate")


def test_the_first_night_passes_with_a_warning(compared, nights):
    for day in ("01", "02"):
        shutil.rmtree(nights / f"night-2030-01-{day}")
    code, found = compared(nights, "--gate")
    assert (code, found["warnings"]) == (0, ["There is no earlier complete run yet, so nothing was gated."])


def test_one_run_or_nothing_is_no_prefix(compared):
    with pytest.raises(Refusal, match="is one run"):
        compared("good")
    with pytest.raises(Refusal, match="no run is in"):
        compared("nothing")


def test_runs_on_an_object_store_are_made_scored_again_and_gated(bucket, runs, tmp_path, capsys):
    corpus = write_corpus(f"{bucket}/corpus", SAMPLES)
    for day, name in (("01", "good"), ("02", "bad")):
        score([corpus, "--predictions", str(runs / f"{name}.csv"), "--output", f"{bucket}/runs/2030-01-{day}"])
    score([corpus, f"{bucket}/runs/2030-01-01"])
    assert main([f"{bucket}/runs/", "--gate"]) == 1
    assert storage.read(f"{bucket}/runs/trend.svg").startswith(b"<svg")
    assert main([f"{bucket}/runs/2030-", "--plot", str(tmp_path / "trend.svg")]) == 0
    assert capsys.readouterr().out.count("Accuracy of 2 runs") == 2


def dated(runs, folder, **days_ago):
    """Copies of these runs, which all started just now, under the names of earlier dates."""
    for name, days in days_ago.items():
        shutil.copytree(runs / name, folder / str(date.today() - timedelta(days)))
    return folder


@pytest.mark.parametrize("gate", [(), ("--gate",)])
@pytest.mark.parametrize(
    ("days", "age", "code"), [(56, "2d", 1), (3, "2d", 1), (1, "2d", 0), (1, "12h", 1), (0, "1h", 0)]
)
def test_a_job_that_stopped_running_fires_the_gate(compared, runs, tmp_path, gate, days, age, code):
    fired, found = compared(dated(runs, tmp_path, slip=days + 1, good=days), *gate, "--max-age", age)
    assert (fired, ["--max-age" in reason for reason in found["reasons"]]) == (code, [True] * code)


def test_nights_that_never_finish_do_not_make_the_newest_run_young(runs, tmp_path, capsys):
    dated(runs, tmp_path, good=9, slip=0)
    edit_record(tmp_path / str(date.today()), status="error")
    assert main([str(tmp_path), "--max-age", "2d"]) == 1
    assert "days old, more than --max-age 2d" in capsys.readouterr().out
    with pytest.raises(Refusal, match="not complete"):
        main([str(tmp_path), "--min-accuracy", "40"])


def test_a_regression_stays_red_against_a_baseline(compared, runs, nights):
    shutil.copytree(runs / "bad", nights / "night-2030-01-04")
    assert [compared(nights, "--gate", *more)[0] for more in ((), ("--baseline=",))] == [0, 0]
    code, found = compared(nights, "--baseline", "good")
    assert (code, found["regression"], found["comparison"]["old"]["run"]) == (1, True, str(runs / "good"))
    assert [compared(new, "--baseline", "good")[0] for new in ("bad", "slip")] == [1, 0]


def test_a_floor_holds_for_two_runs_and_for_a_prefix(compared, nights):
    assert [compared("bad", "bad", "--min-accuracy", floor)[0] for floor in ("50", "50.1%")] == [0, 1]
    code, found = compared(nights, "--min-accuracy", "60")
    assert (code, found["reasons"]) == (1, ["mean accuracy is 50%, below --min-accuracy 60"])


@pytest.mark.parametrize("age", ["2", "2w", "-1d", "nand"])
def test_an_age_needs_its_unit(runs, age, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([str(runs), f"--max-age={age}"])
    assert "such as 36h or 2d" in capsys.readouterr().err
