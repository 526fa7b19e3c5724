"""Grouping clips into chunks, and chunks into batches."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from mmsi.chunking.chunk import Chunk
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.grouping import groups
from mmsi.records import Clip, Participant
from mmsi.tasks import TASKS

CHUNK_SECONDS = 4 * GRID_SECONDS
_MAX_CLIPS = 32  # In one chunk of a recording; bounds its frames in memory.
_MAX_CLIPS_WITHOUT_MEDIA = 256
_MAX_QUERIES = 256  # In one chunk. They share a span, and so its frames.
_SPAN_WEIGHT = 4  # In clips. A temporal task's span has many frames, and a batch has a deadline.


def chunks(
    clips: Iterable[Clip], participants: Callable[[str], tuple[Participant, ...]], *, alone: bool = False
) -> Iterator[Chunk]:
    """`clips` come ordered by scene, recording and end. With `alone`, each gets a chunk of its own."""
    for (scene, video, _), group in groupby(clips, _chunk_key):
        limit = 1 if alone else _MAX_CLIPS if video else _MAX_CLIPS_WITHOUT_MEDIA
        pending: list[Clip] = []
        temporal: dict[tuple[float, float | None], list[Clip]] = defaultdict(list)
        for clip in group:
            if not TASKS[clip.task].has_participants:
                temporal[clip.start, clip.end].append(clip)
                continue
            if pending and (len(pending) == limit or _far_apart(pending[-1], clip)):
                yield Chunk(video, scene, participants(scene), tuple(pending))
                pending = []
            pending.append(clip)
        if pending:
            yield Chunk(video, scene, participants(scene), tuple(pending))
        # Separate chunks without participants, so that the speaker and people stages skip them.
        for queries in temporal.values():
            yield from (Chunk(video, scene, (), tuple(some)) for some in groups(queries, 1 if alone else _MAX_QUERIES))


def batches(work: Iterable[Chunk], clips: int) -> Iterator[tuple[Chunk, ...]]:
    """Join small chunks until they hold enough clips to fill a model's batch."""
    pending: list[Chunk] = []
    for chunk in work:
        pending.append(chunk)
        if sum(map(_weight, pending)) >= clips:
            yield tuple(pending)
            pending = []
    if pending:
        yield tuple(pending)


def enrolment_chunks(scene: str, clips: Iterable[Clip]) -> Iterator[Chunk]:
    """The grid cells that a scene's clips touch, each once. A clip without an end reaches every later cell."""
    for video, group in groupby((clip for clip in clips if TASKS[clip.task].has_participants), lambda clip: clip.video):
        cells: set[int] = set()
        open_from = math.inf
        for clip in group:
            first = math.floor(clip.start / GRID_SECONDS)
            if clip.end is None:
                open_from = min(open_from, first)
            else:
                cells.update(range(first, math.ceil(clip.end / GRID_SECONDS)))
        spans: list[tuple[float, float | None]] = [
            (cell * GRID_SECONDS, (cell + 1) * GRID_SECONDS) for cell in sorted(cells) if cell < open_from
        ]
        if open_from < math.inf:
            spans.append((open_from * GRID_SECONDS, None))
        for _, near in groupby(spans, lambda span: span[0] // CHUNK_SECONDS) if video else ():
            parts = tuple(Clip(f"{video}@{start:g}", scene, "", video, start, end) for start, end in near)
            yield Chunk(video, scene, (), parts, enrolling=True)


def _weight(chunk: Chunk) -> int:
    temporal = any(not TASKS[clip.task].has_participants for clip in chunk.clips)
    return max(len(chunk.clips), _SPAN_WEIGHT if temporal else 0)


def _chunk_key(clip: Clip) -> tuple[str, str | None, int | None]:
    timed = clip.video is not None and clip.end is not None
    return clip.scene, clip.video, math.ceil((clip.end or 0) / CHUNK_SECONDS) if timed else None


def _far_apart(earlier: Clip, later: Clip) -> bool:
    """They share no ASR window, so one span of sound for both would decode what neither needs."""
    return earlier.video is not None and earlier.end is not None and later.start - earlier.end > 2 * GRID_SECONDS
