from hypothesis import given
from hypothesis import strategies as st

from mmsi.chunking import planning
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.records import Clip


def clip(start, end, video="a.mp4", scene="game"):
    return Clip(f"{video}:{start}-{end}", scene, "sti", video, start, end)


def grouped(clips, **options):
    return [list(chunk.clips) for chunk in planning.chunks(clips, lambda _: (), **options)]


def test_overlapping_clips_share_a_chunk_and_others_do_not():
    near, later, other = [clip(0, 10), clip(3, 14)], clip(200, 214), clip(0, 10, "b.mp4")
    assert grouped([*near, later, other]) == [near, [later], [other]]
    assert grouped(near, alone=True) == [[near[0]], [near[1]]]


@given(st.lists(st.tuples(st.floats(0, 2000), st.floats(0.1, 60)), min_size=1, max_size=80), st.integers(1, 40))
def test_every_clip_is_in_one_batch(spans, size):
    clips = sorted((clip(start, start + length) for start, length in spans), key=lambda each: each.end)
    batches = planning.batches(planning.chunks(clips, lambda _: ()), size)
    assert [each for batch in batches for chunk in batch for each in chunk.clips] == clips


def test_enrolment_covers_each_touched_cell_once():
    grid = GRID_SECONDS
    clips = [clip(1, 5), clip(2, grid + 1), clip(9 * grid, 10 * grid), clip(3, None, "b.mp4"), clip(5, 8, "b.mp4")]
    spans = [[(c.video, c.start, c.end) for c in each.clips] for each in planning.enrolment_chunks("game", clips)]
    assert spans == [
        [("a.mp4", 0, grid), ("a.mp4", grid, 2 * grid)],
        [("a.mp4", 9 * grid, 10 * grid)],
        [("b.mp4", 0, None)],
    ]
