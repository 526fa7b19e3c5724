import pytest

from mmsi import storage
from mmsi.corpus.references import References
from mmsi.errors import Refusal
from mmsi.labelling.listing import list_recordings
from mmsi.labelling.recordings import scenes_of, unused_scenes
from mmsi.records import Participant

FILES = ("a.mp4", "day 2/b.MOV", "day 2/take [1].mkv", "c.flac", "notes.txt", "._a.mp4", "d.mp4.part", "run/x.wav")


def fill(folder):
    for name in FILES:
        storage.write(f"{folder}/{name}", b"x")
    return str(folder)


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def folder(request, tmp_path):
    return fill(tmp_path if request.param == "folder" else request.getfixturevalue("bucket"))


def test_a_folder_gives_its_recordings_and_counts_the_rest(folder):
    listing = list_recordings([folder], f"{folder}/run")
    assert listing.videos == {name: f"{folder}/{name}" for name in FILES[:4]}
    assert listing.skipped == {".txt": 1, "hidden": 1, ".part": 1}


def test_a_glob_and_a_file_give_the_same_names_as_their_folder(folder):
    assert list(list_recordings([f"{folder}/**/*.m??"], None).videos) == ["a.mp4", "day 2/take [1].mkv"]
    assert list(list_recordings([f"{folder}/day 2/take [1].mkv"], None).videos) == ["take [1].mkv"]
    expanded = [f"{folder}/{name}" for name in ("a.mp4", "day 2", "notes.txt")]
    assert list(list_recordings(expanded, None).videos) == list(FILES[:3])


def test_a_glob_takes_all_below_the_folders_that_it_matches(folder):
    assert list(list_recordings([f"{folder}/day*"], None).videos) == list(FILES[1:3])
    assert list_recordings([f"{folder}/**"], None) == list_recordings([folder], None)


def test_a_glob_works_in_a_folder_whose_name_reads_as_one(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "shoot [1]"))
    assert list_recordings(["*.mp4"], None).videos == {"a.mp4": f"{tmp_path}/shoot [1]/a.mp4"}


@pytest.mark.parametrize("pattern", ["", "*"])
def test_links_to_folders_are_followed_but_give_no_recording_twice(tmp_path, pattern):
    chosen = tmp_path / "chosen"
    storage.write(f"{chosen}/own/e.mp4", b"x")
    for name, target in {"linked": f"{fill(tmp_path / 'all')}/day 2", "latest": "own", "up": ".."}.items():
        (chosen / name).symlink_to(target)
    listing = list_recordings([f"{chosen}/{pattern}"], None)
    assert (list(listing.videos), listing.skipped) == (["linked/b.MOV", "linked/take [1].mkv", "own/e.mp4"], {})


def test_a_preview_that_was_exported_beside_its_recording_is_no_new_one(tmp_path):
    storage.write(f"{fill(tmp_path)}/a.preview.mp4", b"x")
    listing = list_recordings([f"{tmp_path}/a*"], None)
    assert (list(listing.videos), listing.skipped) == (["a.mp4"], {"previews": 1})


def test_part_of_a_key_is_refused_with_the_pattern_that_takes_it(tmp_path):
    store = fill(f"memory:/{tmp_path}")
    with pytest.raises(Refusal, match=r"end it in \*"):
        list_recordings([f"{store}/da"], None)
    assert list(list_recordings([f"{store}/da*"], None).videos) == list(FILES[1:3])


def test_a_file_named_by_itself_is_taken_whatever_its_ending(tmp_path):
    assert list(list_recordings([f"{fill(tmp_path)}/d.mp4.part"], None).videos) == ["d.mp4.part"]


def test_references_and_earlier_runs_are_no_recordings(tmp_path):
    for name in ("run/run.json", "run/_journal/lease.json"):
        storage.write(f"{fill(tmp_path)}/{name}", b"{}")
    listing = list_recordings([str(tmp_path)], None, {f"{tmp_path}/c.flac"})
    assert (list(listing.videos), listing.skipped["references"]) == (list(FILES[:3]), 1)


@pytest.mark.parametrize(
    ("place", "output", "message"),
    [
        ("a.mp5", None, r"does not exist. Did you mean 'a.mp4'"),
        ("*.txt", None, r"no recording: 1 other file skipped \(1 .txt\)"),
        ("day 2", ".", "holds the recordings themselves"),
    ],
)
def test_a_place_without_recordings_is_refused(tmp_path, place, output, message):
    with pytest.raises(Refusal, match=message):
        list_recordings([f"{fill(tmp_path)}/{place}"], output and str(tmp_path))


def references(*scenes):
    return References("references.csv", {scene: (Participant("Ann"),) for scene in scenes})


def test_a_recording_takes_the_scene_named_after_it_or_its_folder():
    names = ["a.mp4", "2024/day 2/b.mov", "2024/day 2/a.mov", "c.mp4"]
    assert list(scenes_of(names, references("a", "day 2")).values()) == ["a", "day 2", "a", "c.mp4"]
    assert set(scenes_of(names, references("family")).values()) == {"family"}
    with pytest.raises(Refusal, match="is named after a recording"):
        scenes_of(names, references("family", "friends"))


def test_one_folder_of_a_table_that_covers_several_keeps_its_scenes():
    table = references("day 1", "day 2", "day 2/b")
    scenes = scenes_of(["a.mp4", "b.mp4"], table, "s3://bucket/day 2")
    assert (scenes, unused_scenes(scenes, table)) == ({"a.mp4": "day 2", "b.mp4": "day 2/b"}, ["day 1"])
    assert scenes_of(["a.mp4", "b.mp4"], references("a"), "/films/a") == {"a.mp4": "a", "b.mp4": "b.mp4"}
