"""A sweep's cells, from a preset or a user's grid file."""

import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from itertools import product
from typing import Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mmsi import storage
from mmsi.corpus.problems import did_you_mean, shown
from mmsi.errors import Refusal
from mmsi.settings.loading import Overrides, flatten
from mmsi.sweep import PRESETS
from mmsi.sweep.degradation import Degradation

MOST_CELLS = 1_000
PLACEHOLDER = "{cell}"
_ADAPTER = "reasoning.adapter"
_MAX_FOLDER_NAME = 60


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class _CellEntry(_Entry):
    name: str = Field(min_length=1)
    set: dict[str, Any] | None = None
    adapter: Any = None  # The settings check it.
    cues: Literal["tools", "gold"] | None = None
    noise: float | None = Field(None, ge=-100, le=100)
    occlusion: float | None = Field(None, ge=0, le=1)


class _GridEntry(_Entry):
    title: str | None = None
    set: dict[str, Any] | None = None
    cells: list[dict[str, Any]] | None = None
    vary: dict[str, Any] | None = None


E = TypeVar("E", bound=_Entry)
_OWN_AXES = _CellEntry.model_fields.keys() - {"name", "set"}


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """YAML readers keep the last of two equal keys, which would silently drop a cell's settings."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


# YAML would take the language `no` for false, and the name `010` for 8.
for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]


@dataclass(frozen=True, slots=True)
class Cell:
    name: str
    overrides: Overrides
    degradation: Degradation
    cues: str | None = None  # None: as the command says.

    @property
    def folder(self) -> str:
        safe = re.sub(r"[^\w.+-]+", "_", self.name).strip("._") or "cell"
        half = _MAX_FOLDER_NAME // 2
        return safe if len(safe) <= _MAX_FOLDER_NAME else f"{safe[:half]}_{safe[-half:]}"

    def over(self, common: Overrides) -> dict[str, Any]:
        """The cell's settings on top of the command's, with its folder's name in place of {cell}."""
        merged = _merged(common, self.overrides)
        if _ADAPTER in self.overrides:  # A profile's adapters for single tasks would otherwise win over it.
            merged = {f"{_ADAPTER}s": {}, **merged}
        return {k: v.replace(PLACEHOLDER, self.folder) if isinstance(v, str) else v for k, v in merged.items()}


@dataclass(frozen=True, slots=True)
class Grid:
    name: str
    title: str
    cells: tuple[Cell, ...]


def load_grid(preset: str, seed: int = 0) -> Grid:
    """`preset` is a built-in name or a YAML file. The cells' settings are checked later, with the command's."""
    source = storage.redact(preset)
    content = _parse_yaml(_read(preset), source)
    if not isinstance(content, dict) or not (content.get("cells") or content.get("vary")):
        raise Refusal(f"{source} has no cells. List them under `cells`, or give values under `vary` (docs/nightly.md).")
    problems: list[str] = []
    grid = _checked(_GridEntry, content, "", problems)
    try:
        cells = tuple(_cells(grid, seed, problems)) if grid else ()
    except RecursionError:
        problems.append("an alias refers to the entry that holds it. Write the values out.")
    if problems or not grid:
        raise Refusal("\n  ".join([f"{source} cannot be used:", *dict.fromkeys(problems)]))
    name = posixpath.splitext(posixpath.basename(source))[0]
    return Grid(name, grid.title or name, cells)


def _read(preset: str) -> bytes:
    if preset in PRESETS:
        return resources.files("mmsi.sweep").joinpath("presets", f"{preset}.yaml").read_bytes()
    try:
        return storage.read(storage.absolute(preset))
    except Exception as error:  # Each store's library has errors of its own.
        hint = did_you_mean(preset, PRESETS)
        known = ", ".join(PRESETS)
        raise Refusal(f"--preset {preset} is none of {known}, and no readable file ({error}).{hint}") from error


def _parse_yaml(content: bytes, source: str) -> Any:
    advice = "Save it as UTF-8, indented with spaces; docs/nightly.md has an example."
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Refusal(f"{source}{line}: not valid YAML ({error.problem}). {advice}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise Refusal(f"{source} is not valid YAML ({str(error).splitlines()[0]}). {advice}") from error


def _cells(grid: _GridEntry, seed: int, problems: list[str]) -> Iterator[Cell]:
    axes = flatten(grid.vary or {})
    if unlisted := [key for key, values in axes.items() if not isinstance(values, list) or not values]:
        problems += [f"vary: {key} needs a list of values, such as [1, 2]." for key in unlisted]
        return
    if (count := len(grid.cells or [{}]) * math.prod(map(len, axes.values()))) > MOST_CELLS:
        problems.append(f"it has {count:,} cells, and the limit is {MOST_CELLS:,}. Split it into several sweeps.")
        return
    folders: dict[str, str] = {}
    for number, listed in enumerate(grid.cells or [{}], start=1):
        for values in product(*axes.values()):
            where = f"cell {number}: " if grid.cells else "vary: "
            if cell := _cell(listed, dict(zip(axes, values, strict=True)), seed, where, problems):
                # Some file systems take two cases of a name for one folder.
                if (other := folders.get(cell.folder.casefold())) is not None:
                    problems.append(f"{where}{shown(cell.name)} would share a folder with {shown(other)}. Rename one.")
                folders[cell.folder.casefold()] = cell.name
                yield replace(cell, overrides=_merged(flatten(grid.set or {}), cell.overrides))


def _cell(listed: dict[str, Any], point: dict[str, Any], seed: int, where: str, problems: list[str]) -> Cell | None:
    varied = [f"{key.rpartition('.')[2]}={'none' if value is None else value}" for key, value in point.items()]
    own = {key: value for key, value in point.items() if key in _OWN_AXES}
    entry = _checked(_CellEntry, ({"name": " ".join(varied)} if varied else {}) | listed | own, where, problems)
    if entry is None:
        return None
    overrides = flatten(entry.set or {})
    if both := sorted(point.keys() & (overrides.keys() | listed.keys())):
        problems.append(f"{where}{both[0]} is also under `vary`. Give it in one place.")
    overrides |= flatten({key: value for key, value in point.items() if key not in own})
    if isinstance(entry.adapter, Mapping):
        overrides |= flatten({f"{_ADAPTER}s": entry.adapter})
    elif "adapter" in entry.model_fields_set:
        overrides[_ADAPTER] = entry.adapter
    name = " ".join([entry.name, *varied]) if "name" in listed else entry.name
    degradation = Degradation(entry.noise, entry.occlusion or 0.0, seed)
    return Cell(storage.redact(" ".join(name.split())), overrides, degradation, entry.cues)


def _merged(under: Overrides, over: Overrides) -> dict[str, Any]:
    """An adapter for all tasks also displaces those that were given for single tasks."""
    if _ADAPTER in over:
        under = {key: value for key, value in under.items() if not key.startswith(_ADAPTER)}
    return {**under, **over}


def _checked(model: type[E], content: object, where: str, problems: list[str]) -> E | None:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        for problem in error.errors():
            key = " ".join(str(part + 1) if isinstance(part, int) else part for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                hint = did_you_mean(key, model.model_fields) or " Settings go under `set`."
                problems.append(f"{where}{shown(key)} is unknown.{hint}")
            else:
                value = "" if problem["type"] == "missing" else f" is {shown(problem['input'])}"
                problems.append(f"{where}{key}{value}: {problem['msg']}.")
        return None
