"""ActivityNet Captions: videos by id, with parallel `timestamps` and `sentences`, for dense captioning."""

import argparse

from mmsi.corpus.cells import BadCell
from mmsi.errors import Refusal
from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.temporal.annotations import Annotations, field, listed, sentence
from mmsi.records import Clip, Sample


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    annotations = Annotations(arguments)
    content = annotations.document()
    if not isinstance(content, dict) or "database" in content:
        raise Refusal(
            f"{annotations.location} does not map each video to its `timestamps` and `sentences`. "
            "If it has a `database` of captioned segments, import it as youcook2."
        )

    def read(video: str, entry: object) -> list[Sample]:
        spans, captions = field(entry, "timestamps", listed), field(entry, "sentences", listed)
        if len(spans) != len(captions):
            raise BadCell(f"there are {len(spans)} timestamps but {len(captions)} sentences. Give one for each.")
        events = tuple(
            annotations.event(video, span, sentence(text)) for span, text in zip(spans, captions, strict=True)
        )
        return [
            Sample(Clip(video, video, "dense_captioning", None, end=annotations.end(video, entry)), 0, events=events)
        ]

    return annotations.imported(annotations.read(content.items(), read))
