"""The tables of plug-ins' cues, whose columns follow from their records' types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import pyarrow as pa

from mmsi.errors import Refusal
from mmsi.records import Result
from mmsi.run import parquet
from mmsi.stages.declarations import Cue

_SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def schema_of(cue: Cue) -> pa.Schema:
    try:
        return pa.schema([pa.field("sample_id", pa.string(), nullable=False), *_arrow_type(cue.record)])
    except (TypeError, NameError) as error:
        raise Refusal(f"the cue {cue.name} cannot be a table: {error}. See docs/plugins.md.") from error


def publish(run: str, cues: Sequence[Cue], results: Iterable[Result], before_write: Callable[[], None]) -> list[str]:
    bundles = (
        [(cue.name, {"sample_id": each.sample_id, **row}) for cue in cues for row in each.cues.extra.get(cue.name, ())]
        for each in results
    )
    return parquet.publish_together(run, {cue.name: schema_of(cue) for cue in cues}, bundles, before_write)


def _arrow_type(hint: Any) -> pa.DataType:
    origin, parts = get_origin(hint), {each for each in get_args(hint) if each not in (NoneType, ...)}
    if origin is Literal:
        origin, parts = Union, set(map(type, parts))
    if hint in _SCALARS:
        return _SCALARS[hint]
    if is_dataclass(hint):
        return pa.struct([(field.name, _arrow_type(get_type_hints(hint)[field.name])) for field in fields(hint)])
    if len(parts) == 1 and origin in (Union, UnionType):
        return _arrow_type(*parts)
    if len(parts) == 1 and origin in (list, tuple, Sequence):
        return pa.list_(_arrow_type(*parts))
    raise TypeError(f"{hint} is no str, int, float, bool, dataclass, or list of one of them")
