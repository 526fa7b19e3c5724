"""The two tables that a labelling run has beside an evaluation's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from mmsi import storage
from mmsi.labelling.recordings import Recording
from mmsi.records import Failure, Utterance
from mmsi.run import tables

_NAME = pa.field("recording", pa.string(), nullable=False)
RECORDINGS = pa.schema(
    [
        _NAME,
        pa.field("video", pa.string(), nullable=False),
        pa.field("scene", pa.string(), nullable=False),
        ("duration", pa.float64()),
        ("language", pa.string()),
        ("failure", pa.string()),
    ]
)
TRANSCRIPTS = tables.SCHEMAS["utterances"].set(0, _NAME).append(pa.field("language", pa.string()))


def recording_row(recording: Recording, turns: Sequence[Utterance], failure: Failure | None) -> dict[str, Any]:
    languages = Counter(turn.language for turn in turns for _ in turn.words)
    return {
        "recording": recording.name,
        "video": storage.redact(recording.video),
        "scene": recording.scene,
        "duration": recording.measure.duration or None,
        "language": languages.most_common(1)[0][0] if languages else None,
        "failure": failure and failure.reason,
    }


def transcript_rows(recording: Recording, turns: Sequence[Utterance]) -> Iterator[dict[str, Any]]:
    return ({"recording": recording.name, **tables.turn_row(turn)} for turn in turns)
