"""The scene, split and other columns of each scored sample, by which figures are broken down."""

from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi import storage
from mmsi.records import Sample

MOST_SCENES = 1_000
MOST_VALUES = 100
MOST_COLUMNS = 50
_LONGEST_VALUE = 200


class Column:
    """A text for each sample, held as a small number. Past `most` different texts it overflows and keeps none."""

    def __init__(self, most: int | None = None, skipped: int = 0) -> None:
        self.names: dict[str, int] = {"": 0} if skipped else {}
        self.overflowed = False
        self._most = most
        self._codes = array("i", [0]) * skipped

    def add(self, name: str) -> None:
        if not self.overflowed:
            self._codes.append(self.names.setdefault(name, len(self.names)))
            if self._most and len(self.names) > self._most:
                self.names, self._codes, self.overflowed = {}, array("i"), True

    def codes(self) -> NDArray[np.intc]:
        return np.frombuffer(self._codes, dtype=np.intc)


class Groups:
    def __init__(self) -> None:
        self.scenes = Column()
        self._count = 0
        self._columns: dict[str, Column] = {}
        self._columns_left_out = False

    def add(self, sample: Sample) -> None:
        self._note_groups({"split": sample.split, **sample.extra} if sample.split else sample.extra)
        self.scenes.add(sample.clip.scene)
        self._count += 1

    def breakdowns(self, of: Callable[[NDArray[np.integer]], Any], *, by_scene: bool = True) -> dict[str, Any]:
        """`of` gives the figures of a group, from the indices of its samples."""
        found, left_out = {}, []
        elsewhere = "Group the scores/ table instead."
        scenes = {"scene": self.scenes} if by_scene else {}
        for name, column in (scenes | dict(sorted(self._columns.items()))).items():
            most = MOST_SCENES if name == "scene" else MOST_VALUES
            if column.overflowed or len(column.names) > most:
                left_out.append(f"`{name}` has more than {most:,} values. {elsewhere}")
            elif column.names:
                codes = column.codes()
                groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
                found[name] = {value: of(groups[code]) for value, code in sorted(column.names.items())}
        if self._columns_left_out:
            left_out.append(f"The manifest has more than {MOST_COLUMNS} other columns. {elsewhere}")
        return {"breakdowns": found, "breakdowns_left_out": left_out}

    def _note_groups(self, values: Mapping[str, str]) -> None:
        for name in values:
            if name not in self._columns:
                if len(self._columns) < MOST_COLUMNS or name == "split":
                    self._columns[name] = Column(MOST_VALUES, skipped=self._count)
                else:
                    self._columns_left_out = True
        for name, column in self._columns.items():
            value = values.get(name, "")
            # Values become keys of metrics.json, and keys are not redacted later.
            column.add((storage.redact(value) if "://" in value else value)[:_LONGEST_VALUE])
