"""Charades-STA: lines of `VIDEO START END##sentence`, for grounding."""

import argparse

from mmsi.corpus.cells import BadCell
from mmsi.corpus.problems import shown
from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.temporal.annotations import Annotations, sentence
from mmsi.records import Clip, Sample


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    annotations = Annotations(arguments)

    def read(number: int, line: str) -> list[Sample]:
        head, _, query = line.partition("##")
        if len(head.split()) != 3 or not sentence(query):
            raise BadCell(f"{shown(line)} is no query. Write VIDEO START END##sentence.")
        video, *ends = head.split()
        clip = Clip(str(number - 1), video, "grounding", None, query=sentence(query))
        return [Sample(clip, number, events=(annotations.event(f"line {number}", ends),))]

    return annotations.imported(annotations.read(annotations.lines(), read))
