"""A corpus that has been checked."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from mmsi import storage
from mmsi.corpus import files
from mmsi.corpus.problems import Problems
from mmsi.corpus.references import References, read_references
from mmsi.corpus.samples import SampleRows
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
        problems = Problems()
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
    location: str, *, need_video: bool = True, references: str | None = None, enrols: bool = True
) -> Corpus:
    """Check a corpus, given as its folder or its samples table, or raise one `Refusal` that lists all its problems.

    `references` names a table, or its folder, to use in place of the corpus's own. No recording is opened.
    Without `enrols`, no notice promises to enrol the scenes that lack references.
    """
    manifest = files.table_at(storage.absolute(location), "samples")
    if references:
        table: str | None = files.table_at(storage.absolute(references), "references")
    else:
        table = files.table_in(files.parent(manifest), "references")
    version = _version(manifest)
    problems = Problems()
    enrolled = read_references(table, problems) if table else References()
    size, notices = check_samples(SampleRows(manifest, enrolled, need_video, problems), enrolled, enrols)
    problems.refuse_if_any()
    return Corpus(manifest, size, [*enrolled.notices, *notices], enrolled, version)


def _version(manifest: str) -> str:
    with storage.reaching(manifest):
        return storage.version(storage.info(manifest) or {})
