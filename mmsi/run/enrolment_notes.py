"""What a run keeps of its enrolment beside the reference files."""

import hashlib
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from mmsi import storage
from mmsi.enrolment.matching import Prints
from mmsi.errors import Refusal
from mmsi.records import Participant, StageWarning
from mmsi.run import layout

FILE = f"{layout.JOURNAL}/enrolment-notes.json"


def name_digest(scene: str, name: str) -> str:
    return hashlib.sha256(f"{scene}\0{name}".encode()).hexdigest()[:16]


def renamed_in(message: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: new, message)


def file_names(who: Participant) -> list[str]:
    return [posixpath.basename(file) for file in (*who.images, *who.voices)]


class KnownPerson(BaseModel):
    prints: Prints
    scene: str  # Where they were first enrolled.
    file: str  # The name of one of their reference files there, by which a name that the user edits is followed.


class Notes(BaseModel):
    warnings: dict[str, tuple[StageWarning, ...]] = {}  # By scene.
    people: dict[str, dict[str, KnownPerson]] = {}  # Under --same-people: by folder, then by name.
    erased: dict[str, dict[str, str]] = {}  # By scene: a digest of each erased name, and the name in its place.

    def name_now(self, scene: str, name: str) -> str:
        return self.erased[scene].get(name_digest(scene, name), name) if scene in self.erased else name

    def follow_names(self, enrolled: Mapping[str, Sequence[Participant]]) -> None:
        """Give the known people the names that they have in the enrolment, which the user may have edited."""

        def now(name: str, person: KnownPerson) -> str:
            return next((who.name for who in enrolled.get(person.scene, ()) if person.file in file_names(who)), name)

        self.people = {
            folder: {now(name, person): person for name, person in own.items()} for folder, own in self.people.items()
        }

    def rename_in_warnings(self, scene: str, old: str, new: str) -> None:
        if own := self.warnings.get(scene):
            self.warnings[scene] = tuple(replace(each, message=renamed_in(each.message, old, new)) for each in own)

    @classmethod
    def read(cls, run: str) -> "Notes":
        try:
            return cls.model_validate_json(storage.read(storage.join(run, FILE)))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except ValidationError as error:
            raise Refusal(f"{storage.redact(storage.join(run, FILE))} is damaged. Restore it from a copy.") from error

    def write(self, run: str) -> None:
        if self != Notes() or storage.exists(storage.join(run, FILE)):
            storage.write(storage.join(run, FILE), self.model_dump_json().encode())
