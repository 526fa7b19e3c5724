import av
import numpy as np
import pytest

from mmsi import storage
from mmsi.errors import Refusal, Stopped
from operators.preview_video import reading
from operators.preview_video.text import Font
from tests.support import media_files

pytestmark = pytest.mark.slow


def frame_at(picture, time):
    return picture.frames[int(np.searchsorted(picture.times, time))].astype(int)


def test_the_preview_is_upright_with_its_sound_and_shows_each_thing_at_its_time(export, stored, monkeypatch):
    monkeypatch.setattr(reading, "_SPAN_FRAMES", 30)  # So that there are seams.
    [file] = export("--format", "preview", "--recording", "game night.mp4")
    picture, track = media_files.read(file)
    assert file.endswith("/exports/preview/game night.preview.mp4")
    # Stored as 96 by 64, in pixels twice as wide as high, and lying on its side.
    assert (len(picture.frames), picture.frames[0].shape) == (75, (480, 160, 3))
    assert [int(frame_at(picture, 0.1)[y, x].argmax()) for y, x in ((40, 10), (200, 150))] == [1, 0]
    sound = media_files.warble(3).channels[0]
    assert np.corrcoef(track.channels[0][: len(sound)], sound)[0, 1] > 0.95

    def has_subtitle(time):
        return frame_at(picture, time)[-30:, 60:100].max(axis=2).min() < 70

    def has_box(time):
        left, top, _, bottom = stored.box
        edge = frame_at(picture, time)[round(top * 480) + 20 : round(bottom * 480) - 2, round(left * 160)]
        return np.abs(edge - edge.mean(axis=0)).max() < 40 and edge.mean(axis=0).max() > 205

    assert [has_subtitle(time) for time in (0.1, 0.5, 2.0, 2.8)] == [False, True, True, False]
    assert [has_box(time) for time in (0.1, 1.8, 2.2, 2.9)] == [False, False, True, True]


def test_sound_alone_gets_a_picture_and_a_bad_recording_costs_only_its_own_preview(export, tmp_path):
    output = f"memory:/{tmp_path}"
    with pytest.raises(Stopped, match=r"(?s)1 of 3 previews could not be made.*gone\.mp4 does not exist"):
        export("--format", "preview", "--start", 0.2, "--end", 0.6, "--output", output)
    assert storage.files_under(output) == ["call.preview.mp4", "game night.preview.mp4"]
    with av.open(storage.open_file(f"{output}/call.preview.mp4")) as container:
        assert len(container.streams.audio) == 1
        brightest = [frame.to_ndarray(format="gray").max() for frame in container.decode(video=0)]
    assert (len(brightest), brightest[0] < 60, brightest[3] > 200) == (10, True, True)


def test_a_preview_never_replaces_a_recording(export, stored):
    with pytest.raises(Refusal, match="would be lost"):
        export("--format", "preview", "--recording", "call", "--output", stored.corpus / "media" / "game night.mp4")


def test_a_font_is_checked(tmp_path):
    assert Font().missing(["Ann \U00013000"]) == ["\U00013000"]
    with pytest.raises(Refusal, match="--font"):
        Font(str(tmp_path / "none.ttf"))
