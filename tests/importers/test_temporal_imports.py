import json
import shutil
from dataclasses import replace

import pytest

from jobs.export_run import main as export
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.importers.temporal import timeit_turns
from mmsi.records import Event, Utterance
from mmsi.tasks import TASKS, temporal_tasks
from mmsi.temporal.instructions import instruction, task_text
from tests.support.manifests import sample, write_corpus
from tests.support.runs import DEMO
from tests.support.temporal import imported, row

pytestmark = pytest.mark.slow

MOMENTS = "The timestamps are in the 2.0, 4.0 seconds. Their saliency scores are 3.0, 3.7."
EVENTS = "0.0 - 5.0 seconds, cut it. 5.0 - 9.0 seconds, stir."


@pytest.fixture
def read(tmp_path):
    def read_as(name, content, *options):
        (tmp_path / "file").write_text(content if isinstance(content, str) else json.dumps(content))
        shutil.rmtree(tmp_path / "corpus", ignore_errors=True)
        return imported(name, tmp_path / "file", tmp_path / "corpus", *options)

    return read_as


def test_charades_ids_are_line_numbers_and_videos_are_found_in_any_folder(read, tmp_path, capsys):
    (tmp_path / "videos/a").mkdir(parents=True)
    (tmp_path / "videos/a/AB1.MKV").touch()
    first, second = read(
        "charades-sta", "\ufeffAB1 0.5 3##a ## b.\r\n\r\nCD2 9 4##sits\r\n", "--videos", tmp_path / "videos"
    )
    assert (first.clip.sample_id, first.clip.query, first.events) == ("0", "a ## b.", (Event(0.5, 3),))
    assert (second.clip.sample_id, second.clip.scene, second.events) == ("2", "CD2", (Event(4, 9),))
    assert [first.clip.video, second.clip.video] == [
        str(tmp_path / "videos" / name) for name in ("a/AB1.MKV", "CD2.mp4")
    ]
    notes = capsys.readouterr().err
    assert "swapped (1): line 3" in notes and "will fail (1): CD2" in notes
    with pytest.raises(Refusal, match="holds none of the videos"):
        read("charades-sta", "EF3 0 1##waves", "--videos", tmp_path / "videos")


def test_charades_times_may_be_negative_or_have_a_comma_unless_it_is_in_doubt(read):
    assert read("charades-sta", "AB1 -0.1 6,9##waves")[0].events == (Event(0, 6.9),)
    with pytest.raises(Refusal, match=r"line 1: time '1,012' could mean 1012 or 1\.012 seconds"):
        read("charades-sta", "AB1 998 1,012##waves")


def test_qvhighlights_with_and_without_labels(read):
    query = {"qid": 7, "query": "A dog.", "vid": "x_60.0_210.0", "duration": 150}
    labels = {"qid": 8, "relevant_clip_ids": [3], "saliency_scores": [[4, 2, 0]], "relevant_windows": [[6, 8]]}
    bare, labelled = read("qvhighlights", f"{json.dumps(query)}\n{json.dumps(query | labels)}")
    assert (bare.clip.sample_id, bare.clip.task, bare.clip.end, bare.events) == ("7", "highlights", 150, ())
    assert labelled.events == (Event(6, 8, score=2, ratings=(4, 2, 0)),)


def test_youcook2_and_activitynet_keep_the_files_order(read):
    steps = [{"id": 0, "segment": [5, 9], "sentence": "stir"}, {"id": 1, "segment": [0, 6], "sentence": "cut"}]
    database = {
        "a": {"duration": 20.5, "subset": "validation", "recipe_type": "101", "annotations": steps},
        "b": {"duration": 9, "subset": "testing", "annotations": [{"id": 0, "segment": [1, 2], "sentence": ""}]},
    }
    cooked, hidden = read("youcook2", {"database": database})
    (other,) = read(
        "activitynet", {"v_a": {"duration": 20.5, "timestamps": [[5, 9], [0, 6]], "sentences": ["stir", " cut"]}}
    )
    assert cooked.events == other.events == (Event(5, 9, "stir"), Event(0, 6, "cut"))
    assert (cooked.split, cooked.extra, cooked.clip.end, hidden.events) == (
        "validation",
        {"recipe_type": "101"},
        20.5,
        (),
    )


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("charades-sta", "A 0 1##fine\nA 0##short\nA 0 x##bad", r"(?s)line 2: .*VIDEO START END.*line 3: time 'x'"),
        ("charades-sta", "", "holds no sample"),
        ("qvhighlights", '{"qid": 1, "vid": "a", "query": "q", "duration": 9}\n' * 2, "line 2: the id '1' was used"),
        ("qvhighlights", '{"qid": 1, "vid": "a", "query": "q", "duration": 9, "relevant_clip_ids": [1]}', "saliency"),
        ("qvhighlights", "[1]\n{", "(?s)line 1: .*not a JSON object.*line 2: broken JSON"),
        ("youcook2", {"v_a": {}}, "import it as activitynet"),
        ("youcook2", {"database": {"a": 3}}, "'a': 3 is not a JSON object"),
        ("activitynet", {"database": {}}, "import it as youcook2"),
        ("activitynet", '{"v_a": {}, "v_a": {}}', "'v_a' is given more than once"),
        ("activitynet", {"v_a": {"duration": 5, "timestamps": [[0, 1]], "sentences": []}}, "1 timestamps but 0"),
        ("timeit", [{"video": "a.mp4", "QA": [{"q": "When?"}]}], "'item 0': a is missing"),
        ("timeit", "[{", "not valid JSON"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(read, tmp_path, name, content, fault):
    with pytest.raises(Refusal, match=fault):
        read(name, content)
    assert not (tmp_path / "corpus").exists()


def test_timeit_tasks_and_queries_are_told_from_the_words(read):
    heard = "Transcribed speech: 1.0 - 2.5 seconds, 'Step one', he said. "
    joined = f"{heard}Based on the video content and possible transcribed speech, "
    example = " The output format should be like: 'start - end seconds'. A specific example: 2.0 - 3.0 seconds."
    turns = {
        f"Find 'the girls' dog isn't fed' in the video.{example}": "The query happens in 1.5 - 4.0 seconds.",
        f"{joined}List the events.": EVENTS,
        f"{heard}Find the action steps.{example}": EVENTS,
        "Watch, and say what you can.": f"Transcribed speech: {EVENTS}",
        "Find highlights. Here is the sentence query: A dog surfs. Please return timestamps.": MOMENTS,
        "Summarize the video by its key frames.": MOMENTS,
        "What colour is the 2nd car?": "It is red.",
    }
    samples = read("timeit", [{"video": "set/a.mp4", "QA": [{"q": q, "a": a} for q, a in turns.items()]}])
    assert [(each.clip.task, each.clip.query, each.events[0]) for each in samples] == [
        ("grounding", "the girls' dog isn't fed", Event(1.5, 4)),
        ("dense_captioning", None, Event(0, 5, "cut it")),
        ("step_localization", None, Event(0, 5, "cut it")),
        ("speech_transcription", None, Event(0, 5, "cut it")),
        ("highlights", "A dog surfs", Event(2, 4, score=3)),
        ("summarization", None, Event(2, 2, score=3)),
    ]
    assert samples[1].gold == samples[2].gold
    assert samples[1].gold.utterances == (Utterance(None, 1, 2.5, "'Step one', he said"),)


def test_a_timeit_source_or_option_settles_the_task_and_a_video_gives_the_duration(read):
    items = [{"video": "werewolf.mp4", "source": "COIN", "QA": [{"q": "Go on.", "a": EVENTS}]}]
    assert read("timeit", items)[0].clip.task == "step_localization"
    assert read("timeit", items, "--task", "dense_captioning")[0].clip.task == "dense_captioning"
    items[0]["QA"][0]["a"] = MOMENTS
    assert read("timeit", items, "--videos", DEMO / "media")[0].clip.end > 5


def test_every_wording_of_an_export_is_recognised():
    for task in temporal_tasks(TASKS):
        for number, wording in enumerate(task_text(task).instructions):
            asked = instruction(task, 'say "step": 1-2 s', number)
            assert timeit_turns.without_transcript(asked) == ((), asked)
            assert timeit_turns.task_of(asked, "", "") == task
            assert "{query}" not in wording or timeit_turns.query_of(task, asked) == 'say "step": 1-2 s'


def test_an_export_reads_back(tmp_path):
    spoken = [(61.5, 64, "Hi. Ready?"), (64, 70.2, "Bake for 10-15 minutes")]
    place = {"scene": "media/a.mp4", "video": "media/a.mp4", "split": "train", "end": 90}
    rows = [
        row("g", **place),
        row("h", "highlights", [(4, 6, 2.5)], **place),
        row("s", "summarization", [(3.5, 3.5, 5)], query=None, **place),
        *(row(task, task, spoken, query=None, **place) for task in ("dense_captioning", "step_localization")),
        row("t", "speech_transcription", spoken, query=None, start=60, label_source="model-labelled", **place),
    ]
    corpus = write_corpus(tmp_path / "corpus", [*rows, sample(answer="Ann"), row("unlabelled", events=())])
    (tmp_path / "corpus/media").mkdir()
    (tmp_path / "corpus/media/a.mp4").touch()
    assert export([corpus, "--format", "timeit", "--output", str(tmp_path / "out")]) == 0
    first = json.loads((tmp_path / "out/timeit.json").read_text())[0]
    assert (first["video"], first["QA"][0]["a"]) == ("media/a.mp4", "0.0 - 10.0 seconds.")
    back = imported("timeit", tmp_path / "out/timeit.json", tmp_path / "back", "--videos", corpus)
    assert [replace(each, row=0) for each in back] == [
        replace(each, row=0) for each in list(open_corpus(corpus, need_video=False).samples())[: len(rows)]
    ]
    with pytest.raises(Refusal, match="no temporal sample with gold events in the split 'test'"):
        export([corpus, "--format", "timeit", "--split", "test"])
