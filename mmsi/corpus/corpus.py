"""A corpus that has been checked."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from mmsi import storage
from mmsi.corpus import files
from mmsi.corpus.problems import Problems
from mmsi.corpus.references import READERS as REFERENCE_COLUMNS
from mmsi.corpus.references import References, read_references
from mmsi.corpus.samples import READERS, SampleRows
from mmsi.corpus.validation import check_samples
from mmsi.errors import Refusal
from mmsi.records import Participant, Sample


@dataclass(frozen=True, slots=True)
class Corpus:
    manifest: str
    """The samples table."""
    size: int
    """The number of samples."""
    notices: list[str]
    """What a user should be told before the job starts."""
    _references: References = field(repr=False)
    _version: str = field(repr=False)
    strict: bool = True
    warnings: tuple[str, ...] = ()
    """What would be refused, or read otherwise, if it were strict."""
    readings: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    """By table, what each column was read as."""

    @property
    def location(self) -> str:
        """The folder."""
        return files.parent(self.manifest)

    @property
    def references_table(self) -> str | None:
        return self._references.location

    @property
    def name(self) -> str:
        return posixpath.basename(storage.redact(self.location))

    def samples(self) -> Iterator[Sample]:
        """The samples in the table's order, read from the table on each call."""
        changed = Refusal(f"{storage.redact(self.manifest)} changed after it was checked. Run the command again.")
        if _version(self.manifest) != self._version:
            raise changed
        problems = Problems(strict=self.strict)
        rows = SampleRows(self.manifest, self._references, False, problems)
        count = 0
        for number, _, values, valid in rows:
            count += 1
            if not valid or count > self.size:
                raise changed
            yield rows.sample(number, values)
        problems.refuse_if_any()
        if count < self.size:
            raise changed

    def participants(self, scene: str) -> tuple[Participant, ...]:
        """In the references' order. Empty for a scene that is to be enrolled automatically."""
        return self._references.scenes.get(scene, ())


def open_corpus(
    location: str, *, need_video: bool = True, references: str | None = None, enrols: bool = True, strict: bool = True
) -> Corpus:
    """Check a corpus, given as its folder or its samples table, or raise one `Refusal` that lists all its problems.

    `references` names a table, or its folder, to use in place of the corpus's own. No recording is opened.
    Without `enrols`, no notice promises to enrol the scenes that lack references. `strict` is the setting.
    """
    manifest = files.table_at(storage.absolute(location), "samples")
    if references:
        table: str | None = files.table_at(storage.absolute(references), "references")
    else:
        table = files.table_in(files.parent(manifest), "references")
    version = _version(manifest)
    problems = Problems(strict=strict)
    enrolled = read_references(table, problems) if table else References()
    rows = SampleRows(manifest, enrolled, need_video, problems)
    rows.columns.headings.check_declared([*READERS, *REFERENCE_COLUMNS])
    size, notices = check_samples(rows, enrolled, enrols)
    problems.refuse_if_any()
    readings = {manifest: rows.columns.readings()} | ({table: enrolled.readings} if table else {})
    notices = [*enrolled.notices, *notices]
    return Corpus(manifest, size, notices, enrolled, version, strict, tuple(problems.warnings), readings)


def _version(manifest: str) -> str:
    with storage.reaching(manifest):
        return storage.version(storage.info(manifest) or {})
