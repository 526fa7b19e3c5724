from mmsi.chunking.chunk import Chunk
from mmsi.labelling.recordings import MediaInfo, Recording
from mmsi.records import Answer, Clip, Cues, Result, Sample, StageWarning
from mmsi.run import tables
from mmsi.run.sample_warnings import SampleWarnings
from mmsi.settings import Settings
from mmsi.stages.cutting import cut
from tests.support.runs import table

CLIPS = tuple(Clip(f"s{start}", "game", "sti", "a.mp4", start, start + 10) for start in (0, 10, 20))


def test_a_warning_reaches_the_clips_that_overlap_its_span():
    chunk = Chunk("a.mp4", "game", (), CLIPS).with_warning("asr", "unheard", 10, 12).with_warning("decode", "cut off")
    found = [[each.message for each in result.cues.warnings] for result in cut(chunk, Settings(), reasoner=False)]
    assert found == [["cut off"], ["unheard", "cut off"], ["cut off"]]


def test_a_recordings_doubts_go_under_its_name_and_are_counted(tmp_path):
    cut_off, own = StageWarning("decode", "cut off"), StageWarning("people", "dark")
    warnings = SampleWarnings({Recording("a.mp4", "game", MediaInfo("a")): [cut_off, cut_off]})
    result = Result("s0", "sti", Cues(warnings=(cut_off, own)), Answer("Ann"))
    tables.publish(str(tmp_path), [(Sample(CLIPS[0], 1), result)], warnings=warnings)
    assert table(tmp_path, "warnings") == [
        {"sample_id": "a", "stage": "decode", "message": "cut off"},
        {"sample_id": "s0", "stage": "people", "message": "dark"},
    ]
    assert warnings.lines() == [
        "warnings/ holds 2 warnings, on 2 of the recordings and samples.",
        "a (decode): cut off",
        "s0 (people): dark",
    ]
