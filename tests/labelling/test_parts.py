import itertools

import numpy as np
import pytest

from mmsi.chunking.chunk import Chunk
from mmsi.chunking.windows import LONGEST_WINDOW, windows_of
from mmsi.enrolment import reference_files
from mmsi.labelling.recordings import Recording
from mmsi.media import sample_count
from mmsi.records import Clip
from mmsi.settings import Settings
from operators.decode.whole import DecodeParts, MeasureRecordings
from operators.runtime import Runtime


@pytest.mark.parametrize("attribution", ["joint", "paper"])
@pytest.mark.parametrize("seconds", [2, 96, 97.5, 99.2, 200])
def test_the_parts_windows_cover_a_recording_once(tmp_path, seconds, attribution):
    rng, settings, file = np.random.default_rng(0), Settings(attribution=attribution), tmp_path / "talk.wav"
    loudness = np.repeat(rng.uniform(0, 0.2, 500), sample_count(0.4))[: sample_count(seconds)]
    file.write_bytes(reference_files.wav((loudness * rng.normal(size=len(loudness))).astype(np.float32)))
    [measure] = MeasureRecordings(settings, Runtime())([Chunk(str(file), "", (), (Clip("talk", "", "", None),))])
    assert (measure.duration, measure.has_sound, measure.has_picture) == (seconds, True, False)

    parts = [Chunk(str(file), "", (), (clip,)) for clip in Recording(str(file), "", measure).parts()]
    decoded = DecodeParts(settings, Runtime())(parts)
    windows = [window for part in decoded for window in windows_of(part.sound, part.clips, settings)]
    assert (windows[0].start, windows[-1].end) == (0, seconds)
    assert all(earlier.end == pytest.approx(later.start) for earlier, later in itertools.pairwise(windows))
    assert all(0 < window.end - window.start <= LONGEST_WINDOW for window in windows)
