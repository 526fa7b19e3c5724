"""YouCook2: a `database` of videos, each with its captioned steps, for dense captioning."""

import argparse
from typing import Any

from mmsi.corpus import cells
from mmsi.errors import Refusal
from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.temporal.annotations import Annotations, field, listed, sentence
from mmsi.records import Clip, Sample


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    annotations = Annotations(arguments)
    content = annotations.document()
    if not isinstance(content, dict) or not isinstance(content.get("database"), dict):
        raise Refusal(
            f"{annotations.location} has no `database` of videos. "
            "If it gives each video `timestamps` and `sentences`, import it as activitynet."
        )

    def read(video: str, entry: Any) -> list[Sample]:
        clip = Clip(video, video, "dense_captioning", None, end=annotations.end(video, entry))
        steps = field(entry, "annotations", listed) if entry.get("annotations") else []
        segments = [field(step, "segment", listed) for step in steps]
        if not any(step.get("sentence") for step in steps):  # The test split has segments, but no sentences.
            steps = segments = []
        captions = [field(step, "sentence", sentence) for step in steps]
        events = tuple(annotations.event(video, *step) for step in zip(segments, captions, strict=True))
        extra = {"recipe_type": recipe} if (recipe := cells.text(entry.get("recipe_type"))) else {}
        return [Sample(clip, 0, cells.name(entry.get("subset")), extra=extra, events=events)]

    return annotations.imported(annotations.read(content["database"].items(), read))
