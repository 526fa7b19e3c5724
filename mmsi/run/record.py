"""`run.json`, as a typed record. docs/runs.md says how to read it."""

import datetime
import json
import uuid
from importlib import metadata
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import layout
from mmsi.run.warning_kinds import WarningKind, by_kind
from mmsi.settings import DecodeSettings

FORMAT_VERSION = 1
Status = Literal["running", "complete", "stopped", "budget spent", "interrupted", "error"]
Fingerprints = dict[str, dict[str, Any]]
"""By stage, then by what it depends on."""


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def new_id() -> str:
    return uuid.uuid4().hex[:12]


def release() -> str | None:
    try:
        return metadata.version("omni-mmsi")
    except metadata.PackageNotFoundError:  # A working directory that was uploaded, and never installed.
        return None


class JobRecord(BaseModel):
    """What every command stores of itself. Keys from a later release are kept."""

    model_config = ConfigDict(extra="allow", populate_by_name=True)
    FILE: ClassVar[str]
    KEPT_ON_RESUME: ClassVar[tuple[str, ...]] = ("started", "seconds")

    format_version: int = FORMAT_VERSION
    status: Status = "running"
    version: str | None = Field(default_factory=release)
    started: str = Field(default_factory=now)
    updated: str = Field(default_factory=now)
    seconds: float = 0  # By the clock, start-up included, summed over all attempts.
    profile: str | None = None
    counts: dict[str, int] = {}
    first_failure: str | None = None
    warnings_by_kind: dict[str, list[str]] = {}
    settings: dict[str, Any] = {}
    fingerprints: Fingerprints = {}  # What resuming compares.

    @model_validator(mode="before")
    @classmethod
    def _sort_warnings(cls, content: dict[str, Any]) -> dict[str, Any]:
        if "warnings" not in content:
            return content
        content = dict(content)
        return content | {"warnings_by_kind": by_kind(content.pop("warnings"), content.get("warnings_by_kind", {}))}

    @property
    def warnings(self) -> list[str]:
        return [line for lines in self.warnings_by_kind.values() for line in lines]

    @property
    def reads_strictly(self) -> bool:
        """Whether its corpus was read with `corpus.strict`, which the first release lacked."""
        return bool(self.settings.get("corpus", {}).get("strict"))

    @property
    def timeline(self) -> DecodeSettings:
        """For showing its recordings with the clock and the sound tracks that it used."""
        stored = self.settings.get("decode", {})
        return DecodeSettings(tracks=stored.get("tracks", "default"), zero=stored.get("zero", "picture"))

    def warnings_of(self, kind: WarningKind) -> list[str]:
        return self.warnings_by_kind.get(kind, [])

    def set_warnings(self, kind: WarningKind, lines: list[str]) -> None:
        self.warnings_by_kind = {key: each for key, each in (self.warnings_by_kind | {kind: lines}).items() if each}

    def set_fingerprints(self, fingerprints: Fingerprints) -> None:
        self.fingerprints = self.fingerprints | fingerprints

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True) | {"warnings": self.warnings}

    def write(self, folder: str) -> None:
        write_json(folder, self.FILE, self.as_json())


class CueOrigin(BaseModel):
    source: str = "tools"  # Or gold, reasoner, predictions, or an earlier run.
    perceived_by: Fingerprints = {}


class Record(JobRecord):
    FILE = layout.RECORD
    KEPT_ON_RESUME = (*JobRecord.KEPT_ON_RESUME, "run_id", "stages", "files")

    run_id: str = Field(default_factory=new_id)
    kind: layout.Kind = "evaluation"
    corpus: str = ""  # Its samples table.
    references: str | None = None
    predictions: str | None = None
    demo: bool = False
    split: str | None = None
    limit: int | None = None
    cues: CueOrigin = CueOrigin()
    models: dict[str, dict[str, str]] = {}  # Each one's name and revision.
    stages: dict[str, dict[str, Any]] = {}
    """Each pool's size, device and number type, its `seconds` of work, and its `loads` and `load_seconds`."""
    decode_tasks: int | None = None
    bottleneck: dict[str, Any] | None = None
    """The `stage` with the most `seconds_an_actor`; `suggested_actors`, and an estimate of `seconds_if_suggested`."""
    samples_digest: str | None = None
    plugin_tables: list[str] = []
    files: list[str] | None = None  # None until it is first published.

    @property
    def tables(self) -> tuple[str, ...]:
        return (*layout.TABLES[self.kind], *filter(str.isidentifier, self.plugin_tables))

    @property
    def all_files(self) -> list[str]:
        return self.files or []

    @property
    def is_published(self) -> bool:
        return self.status in ("complete", "stopped", "budget spent")

    def set_fingerprints(self, fingerprints: Fingerprints) -> None:
        super().set_fingerprints(fingerprints)
        self.cues.perceived_by |= {name: fingerprints[name] for name in self.cues.perceived_by.keys() & fingerprints}

    def as_json(self) -> dict[str, Any]:
        # Readers of format 1 test for the presence of these keys.
        absent = {"kind": "evaluation", "predictions": None, "files": None}
        return {key: value for key, value in super().as_json().items() if key not in absent or value != absent[key]}


class LabellingRecord(Record):
    kind: layout.Kind = "labelling"
    labelling: dict[str, Any] = {}

    @property
    def all_files(self) -> list[str]:
        return [*super().all_files, *self.labelling.get("files", ())]


class TracesRecord(Record):
    kind: layout.Kind = "traces"
    traces_format_version: int = 1
    requests: int = 0
    max_requests: int | None = None
    attempts: dict[str, int] = {}
    commonest_fault: str | None = None
    tokens: dict[str, int] = {}
    yields: dict[str, float | None] = Field(default={}, alias="yield")  # Percent kept, of the samples tried in full.


R = TypeVar("R", bound=JobRecord)
_BY_KIND: dict[object, type[Record]] = {"labelling": LabellingRecord, "traces": TracesRecord}


def read(run: str) -> Record | None:
    """None where there is no run.json, or it is not one of ours."""
    content = read_json(run, layout.RECORD, "run_id")
    return None if content is None else parsed(_BY_KIND.get(str(content.get("kind")), Record), content, run)


def read_json(folder: str, name: str, id_key: str) -> dict[str, Any] | None:
    """None where there is no such file, or it lacks the key that marks it as ours."""
    try:
        content = json.loads(storage.read(storage.join(folder, name)))
    except (FileNotFoundError, NotADirectoryError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    if not isinstance(content, dict) or not {"format_version", id_key} <= content.keys():
        return None
    if isinstance(found := content["format_version"], int) and found > FORMAT_VERSION:
        raise Refusal(
            f"{storage.redact(storage.join(folder, name))} was written by a later version: it has format {found}, "
            f"and this version reads up to {FORMAT_VERSION}. Upgrade omni-mmsi."
        )
    return content


def parsed(kind: type[R], content: dict[str, Any], folder: str) -> R:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(
            f"{storage.redact(storage.join(folder, kind.FILE))} is damaged, or from a later version "
            f"({'.'.join(map(str, problem['loc']))}: {problem['msg']}). Restore it, or upgrade omni-mmsi."
        ) from error


def require(run: str) -> Record:
    with storage.reaching(run):
        record = read(run)
    if record is None:
        raise Refusal(
            f"{storage.redact(run)} is not a run: it has no {layout.RECORD}. Give a folder that `mmsi eval` wrote."
        )
    return record


def require_answers(run: str) -> Record:
    """A teacher's run has cues and a journal like any other, but it keeps only the replies that were right."""
    record = require(run)
    if record.kind == "traces":
        raise Refusal(
            f"{storage.redact(run)} holds a teacher's traces, not a run's answers. "
            "Give it to `mmsi review`, or as --traces to `mmsi train` or `mmsi export CORPUS --format llama-factory`."
        )
    if record.kind == "cues":
        raise Refusal(
            f"{storage.redact(run)} holds a training's cues, and no answers. Give it as --cues to `mmsi eval`."
        )
    return record


def write_json(run: str, name: str, content: Any) -> None:
    text = json.dumps(redacted(content), indent=2, ensure_ascii=False, allow_nan=False)
    storage.write(storage.join(run, name), f"{text}\n".encode())


def redacted(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: redacted(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [redacted(value) for value in content]
    return storage.redact(content) if isinstance(content, str) else content
