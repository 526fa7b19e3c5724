"""Who spoke when, in NIST's RTTM: one file for all recordings."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence

from jobs.exports import recordings
from mmsi.exports.names import distinct
from mmsi.records import Utterance

_UNKNOWN = "unknown"
_READ_AS_MISSING = {"na", "n/a", "nan", "-nan", "null", "none"}  # By pandas, on which most loaders are built.

add_options = recordings.add_options


def export(arguments: argparse.Namespace) -> list[str]:
    run, chosen = recordings.open_run(arguments)
    file = recordings.target(arguments.output, ".rttm", f"{chosen[0].stem if arguments.recording else 'speakers'}.rttm")
    ids = _fields(each.stem for each in run.recordings)
    text = "".join(line for each in chosen for line in lines(ids[each.stem], recordings.spoken(run, each)))
    recordings.write(file, text.encode())
    return [file]


def lines(file_id: str, turns: Sequence[Utterance]) -> Iterator[str]:
    speakers = _fields(turn.speaker or "" for turn in turns)
    for turn in turns:
        start, end = round(turn.start, 3), round(turn.end, 3)
        if end > start:
            who = speakers[turn.speaker or ""]
            yield f"SPEAKER {file_id} 1 {start:.3f} {end - start:.3f} <NA> <NA> {who} <NA> <NA>\n"


def _fields(names: Iterable[str]) -> dict[str, str]:
    """Fields are separated by spaces, and there is no quoting."""
    simple = {name: re.sub(r"""[\s\x00-\x1f"';#<>]""", "_", name) or _UNKNOWN for name in names}
    return distinct({name: field + "_" * (field.lower() in _READ_AS_MISSING) for name, field in simple.items()})
