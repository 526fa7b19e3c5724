"""A plug-in's records as JSON values. They are stored so, and a run therefore opens without its plug-ins."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from mmsi.records import Rows
from mmsi.stages.declarations import Cue


def to_rows(cue: Cue, records: Iterable[Any]) -> Rows:
    """Raises ValueError for a record that does not fit its type, or holds NaN or infinity."""
    adapter = _adapter(cue.record)
    rows = json.dumps(adapter.dump_python(list(records), warnings=False), allow_nan=False, default=_from_numpy)
    return tuple(adapter.dump_python(adapter.validate_json(rows), mode="json"))


def from_rows(cue: Cue, rows: Rows) -> list[Any]:
    return _adapter(cue.record).validate_python(rows)


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"a {type(value).__name__} cannot be stored")
    return value.tolist()


@cache
def _adapter(record: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[record], config=ConfigDict(allow_inf_nan=False))
