"""QVHighlights: JSON Lines of queries, with three ratings of each relevant two-second clip."""

import argparse
import json
from statistics import fmean

from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell
from mmsi.corpus.limits import MAX_CLIP_SECONDS
from mmsi.corpus.problems import shown
from mmsi.corpus.tables import without_repeats
from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.temporal.annotations import Annotations, field, listed
from mmsi.records import Clip, Event, Sample
from mmsi.temporal.videos import CLIP_SECONDS

_BEST_RATING = 4


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    annotations = Annotations(arguments)

    def read(number: int, line: str) -> list[Sample]:
        try:
            entry = json.loads(line, object_pairs_hook=without_repeats)
        except (ValueError, RecursionError) as error:
            raise BadCell(f"broken JSON ({str(error).rstrip('.')}). Write one object a line.") from error
        query_id, video = field(entry, "qid", cells.name), field(entry, "vid", cells.name)
        end, query = annotations.end(f"line {number}", entry), field(entry, "query", cells.text)
        return [Sample(Clip(query_id, video, "highlights", None, end=end, query=query), number, events=_clips(entry))]

    return annotations.imported(annotations.read(annotations.lines(), read))


def _clips(entry: dict[str, object]) -> tuple[Event, ...]:
    keys = "relevant_clip_ids", "saliency_scores"
    if all(entry.get(key) is None for key in keys):  # As in the test split.
        return ()
    clips, ratings = (field(entry, key, listed) for key in keys)
    if len(clips) != len(ratings):
        raise BadCell(f"there are {len(clips)} {keys[0]} but {len(ratings)} {keys[1]}. Give ratings for each clip.")
    return tuple(map(_clip, clips, ratings))


def _clip(index: object, ratings: object) -> Event:
    if not isinstance(index, int | float) or not 0 <= index < MAX_CLIP_SECONDS / CLIP_SECONDS or index % 1:
        raise BadCell(f"{shown(index)} is no clip's number. Count two-second clips from 0.")
    given = ratings if isinstance(ratings, list) else []
    if not given or not all(isinstance(each, int | float) and 0 <= each <= _BEST_RATING for each in given):
        raise BadCell(f"{shown(ratings)} are not ratings. Write a list of numbers from 0 to {_BEST_RATING}.")
    start = float(CLIP_SECONDS * index)
    return Event(start, start + CLIP_SECONDS, score=fmean(given), ratings=tuple(map(float, given)))
