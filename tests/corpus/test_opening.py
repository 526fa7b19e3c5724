import itertools
import subprocess
import sys
import threading
import time
import tracemalloc
import unicodedata
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.corpus.writing import write_references, write_samples
from mmsi.errors import Refusal
from mmsi.records import Clip, Cues, Participant, Person, Sample, Utterance, Word
from tests.support.manifests import refusal, sample, write_corpus, write_jsonl
from tests.support.shared_data import shared_corpus


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def test_a_row_becomes_a_sample(tmp_path):
    words = [{"start": 1, "end": 1.4, "text": "Was"}, {"start": 1.4, "end": 2, "text": "he?"}]
    row = sample(
        start=0.5,
        end=7,
        split="test",
        answer="Ann",
        pronoun="he",
        utterances=[{"speaker": "Waiter", "start": 1, "end": 2, "text": "Was he?", "words": words}],
        people=[{"participant": None, "box": [0.1, 0.2, 0.3, 1.001]}],
        round=3,
        tags=["a"],
    )
    corpus = open_corpus(write_corpus(tmp_path, [row]))
    timed = (Word(1, 1.4, " Was", "Waiter", 1), Word(1.4, 2, " he?", "Waiter", 1))
    assert list(corpus.samples()) == [
        Sample(
            Clip("q1", "kitchen", "sti", str(tmp_path / "media/a.mp4"), 0.5, 7, "he"),
            1,
            "test",
            "Ann",
            Cues((Utterance("Waiter", 1, 2, "Was he?", words=timed),), (Person(None, (0.1, 0.2, 0.3, 1)),)),
            {"round": "3", "tags": '["a"]'},
        )
    ]
    assert (corpus.location, corpus.name, corpus.size, corpus.notices) == (str(tmp_path), tmp_path.name, 1, [])


def test_words_of_a_script_without_spaces_get_none(tmp_path):
    words = [{"start": 1, "end": 2, "text": "你"}, {"start": 2, "end": 3, "text": "好"}]
    row = sample(utterances=[{"speaker": "Ann", "start": 1, "end": 3, "text": "你好", "words": words}])
    [read] = open_corpus(write_corpus(tmp_path, [row])).samples()
    assert [word.text for word in read.gold.utterances[0].words] == ["你", "好"]


def test_rows_of_one_participant_are_pooled_in_the_references_order(tmp_path):
    touch(tmp_path, "z1.wav", "z2.wav", "z.jpg")
    references = [
        {"scene": "kitchen", "participant": "Zoë", "voice": "z1.wav"},
        {"scene": "kitchen", "participant": "Ann"},
        {"scene": "kitchen", "participant": "Zoë", "voice": "z2.wav", "image": "z.jpg"},
        {"scene": "kitchen", "participant": "Zoë", "voice": "./z1.wav"},
    ]
    corpus = open_corpus(write_corpus(tmp_path, [sample()], references))
    zoe = Participant("Zoë", (f"{tmp_path}/z1.wav", f"{tmp_path}/z2.wav"), (f"{tmp_path}/z.jpg",))
    assert corpus.participants("kitchen") == (zoe, Participant("Ann"))


@pytest.mark.parametrize("given", ["other", "other/references.jsonl"])
def test_other_references_have_paths_relative_to_their_own_folder(tmp_path, given):
    touch(tmp_path, "other/bo.wav")
    write_jsonl(tmp_path / "other/references.jsonl", [{"scene": "kitchen", "participant": "Bo", "voice": "bo.wav"}])
    corpus = open_corpus(write_corpus(tmp_path / "corpus", [sample()]), references=str(tmp_path / given))
    assert corpus.participants("kitchen") == (Participant("Bo", (f"{tmp_path}/other/bo.wav",)),)


def test_two_samples_tables_are_refused_unless_one_is_named(tmp_path):
    write_corpus(tmp_path, [sample()])
    (tmp_path / "samples.csv").write_text("sample_id,scene,task,video\nq2,kitchen,pcr,b.mp4\n")
    assert "2 samples tables: 'samples.jsonl', 'samples.csv'" in refusal(tmp_path)
    corpus = open_corpus(str(tmp_path / "samples.csv"))
    assert [read.clip.sample_id for read in corpus.samples()] == ["q2"]
    assert len(corpus.participants("kitchen")) == 2


def test_a_wrong_location_is_explained(tmp_path):
    touch(tmp_path, "corpus/a.mp4")
    assert "does not exist. Did you mean 'corpus'?" in refusal(tmp_path / "corpsu")
    assert "has no samples table: it holds 'a.mp4'" in refusal(tmp_path / "corpus")
    assert "is not a samples table" in refusal(tmp_path / "corpus/a.mp4")
    assert "secret" not in refusal("nonesuch://me:secret@bucket/corpus")


def test_references_in_a_workbook_are_not_taken_for_none(tmp_path):
    touch(tmp_path, "References.xlsx")
    assert "References.xlsx is in a format that is not read" in refusal(write_corpus(tmp_path, [sample()], None))


def test_video_is_needed_only_on_request(tmp_path):
    location = write_corpus(tmp_path, [sample(video=None)])
    assert "no column 'video'" in refusal(location)
    assert [read.clip.video for read in open_corpus(location, need_video=False).samples()] == [None]


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_spelt(tmp_path, typed, stored):
    def spelt(form, text):
        return unicodedata.normalize(form, text)

    touch(tmp_path, spelt(stored, "Zoë.wav"), spelt(stored, "café/é.mp4"))
    references = [
        {"scene": spelt(stored, "café"), "participant": spelt(stored, "Zoë"), "voice": spelt(typed, "Zoë.wav")}
    ]
    row = sample(scene=spelt(typed, "café"), answer=spelt(typed, "Zoë"), video=spelt(typed, "café\\é.mp4"))
    corpus = open_corpus(write_corpus(tmp_path, [row], references))
    [read] = corpus.samples()
    [zoe] = corpus.participants(read.clip.scene)
    assert read.answer == zoe.name == "Zoë"
    assert storage.exists(read.clip.video) and storage.exists(zoe.voices[0])


def test_files_in_an_object_store_are_looked_for_together(monkeypatch):
    folder = f"memory://{uuid.uuid4().hex}/corpus"
    people = [Participant(f"P{number}", (f"{folder}/{number}.wav",)) for number in range(4)]
    for person in people:
        storage.write(person.voices[0], b"x")
    write_references(folder, {"kitchen": people})
    write_samples(folder, [Sample(Clip("q1", "kitchen", "sti", f"{folder}/a.mp4"), 1)])
    all_asked, info = threading.Barrier(len(people), timeout=30), storage.info

    def slow_info(location):
        if location.endswith(".wav"):
            all_asked.wait()
        return info(location)

    monkeypatch.setattr(storage, "info", slow_info)
    corpus = open_corpus(folder)
    assert corpus.participants("kitchen") == tuple(people)
    assert [read.clip.video for read in corpus.samples()] == [f"{folder}/a.mp4"]


def test_a_store_that_drops_out_in_mid_table_loses_no_row(monkeypatch):
    folder = f"memory://{uuid.uuid4().hex}/corpus"
    write_samples(folder, [Sample(Clip(str(number), "kitchen", "sti", "/a.mp4"), 1) for number in range(300)])
    cat_file, calls = MemoryFileSystem.cat_file, itertools.count()

    def every_other_read_fails(*arguments, **options):
        if next(calls) % 2:
            raise ConnectionResetError
        return cat_file(*arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "cat_file", every_other_read_fails)
    monkeypatch.setattr(storage, "RANGE_BYTES", 1000)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    assert [read.clip.sample_id for read in open_corpus(folder).samples()] == [str(number) for number in range(300)]
    assert next(calls) > 4


@pytest.mark.slow
def test_a_corpus_on_a_web_server(tmp_path):
    write_corpus(tmp_path / "corpus", [sample()])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            folder = f"http://127.0.0.1:{server.server_port}/corpus"
            corpus = open_corpus(folder)
            assert [read.clip.video for read in corpus.samples()] == [f"{folder}/media/a.mp4"]
            assert len(corpus.participants("kitchen")) == 2
        finally:
            server.shutdown()


def test_a_store_that_ignores_ranges_is_asked_once(monkeypatch):
    location, requests = f"memory://{uuid.uuid4().hex}/samples.csv", []
    storage.write(location, content := bytes(range(256)) * 20)
    monkeypatch.setattr(MemoryFileSystem, "cat_file", lambda *_, **span: requests.append(span) or content)
    monkeypatch.setattr(storage, "RANGE_BYTES", 1000)
    with storage.open_file(location) as file:
        file.seek(1100)
        assert b"".join(iter(lambda: file.read(300), b"")) == content[1100:]
    assert len(requests) == 1


def test_a_manifest_edited_after_its_check_is_not_streamed(tmp_path):
    corpus = open_corpus(write_corpus(tmp_path, [sample()]))
    write_corpus(tmp_path, [sample(), sample()])
    with pytest.raises(Refusal, match="changed after it was checked"):
        list(corpus.samples())


def test_what_is_written_reads_back_also_after_a_move(tmp_path):
    def records(folder):
        turn = Utterance("Zoë", 1, 2, "Hi you", words=(Word(1, 1.5, " Hi", "Zoë", 1), Word(1.5, 2, " you", "Zoë", 1)))
        gold = Cues((turn, Utterance(None, 2, 3, "Me?")), (Person("Ann", (0, 0.1, 0.5, 1)),))
        samples = [
            Sample(Clip("007", "a", "pcr", f"{folder}/a.mp4", 0.5, 4, "her"), 1, "test", "Ann", gold, {"game": "Go"}),
            Sample(Clip("8", "b", "sti", f"{tmp_path}/first-cut/b.mp4"), 2),
        ]
        zoe = Participant("Zoë", (f"{folder}/1.wav", f"{folder}/2.wav"), (f"{folder}/z.png",))
        return samples, {"a": (zoe, Participant("Ann")), "b": ()}

    touch(tmp_path / "first", "1.wav", "2.wav", "z.png")
    samples, scenes = records(tmp_path / "first")
    write_samples(str(tmp_path / "first"), samples)
    write_references(str(tmp_path / "first"), scenes)
    corpus = open_corpus(str((tmp_path / "first").rename(tmp_path / "moved")))
    assert (list(corpus.samples()), {scene: corpus.participants(scene) for scene in "ab"}) == records(
        tmp_path / "moved"
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_the_manifest(tmp_path):
    def peak(rows):
        folder = write_corpus(tmp_path / str(rows), (sample(n, scene=f"s{n}", video=f"{n}.mp4") for n in range(rows)))
        write_jsonl(tmp_path / str(rows) / "references.jsonl", [{"scene": "s0"}])
        tracemalloc.start()
        try:
            assert sum(1 for _ in open_corpus(folder).samples()) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 1.5 * peak(5_000)


@pytest.mark.slow
def test_importing_the_package_loads_no_heavy_library():
    check = "import sys, mmsi.corpus; print({'pyarrow', 'numpy', 'pandas'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("name", ["addressee", "bridge", "meetings", "pedestrians", "phones", "tables"])
def test_real_corpora_are_read_whole(name):
    folder = shared_corpus(name)
    corpus = open_corpus(str(folder), need_video=name != "addressee")
    samples = list(corpus.samples())
    assert len(samples) == len((folder / "samples.jsonl").read_text().splitlines())
    assert all(corpus.participants(read.clip.scene) for read in samples)
    assert corpus.notices == []
