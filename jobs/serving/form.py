"""The form that a client posts, and its conversion to an `Upload`."""

import re
import uuid
from typing import Annotated, Any, Literal

from fastapi import HTTPException, UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mmsi.corpus import MAX_PARTICIPANTS, MAX_TIME_SECONDS, cells
from mmsi.records import Clip, Participant
from operators.serving.payload import extension_of, reference_name
from operators.serving.pipeline import Upload

SERVED_TASKS = ("sti", "pcr")
_MAX_NAME_LENGTH = 200


def _without_blanks(values: Any) -> Any:
    """Browsers also send the fields that were left blank."""
    return [value for value in values if value != "" and getattr(value, "filename", None) != ""]


_Files = Annotated[list[UploadFile], BeforeValidator(_without_blanks), Field(max_length=MAX_PARTICIPANTS)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    clip: UploadFile
    """A video or a sound file. The question is about its last turn."""
    voice: _Files = []
    """Reference voices. A file's name, less its extension, is the participant's: `Ann.wav`."""
    image: _Files = []
    """Reference images, named likewise. With no references at all, people are enrolled from the clip."""
    participant: Annotated[list[str], BeforeValidator(_without_blanks)] = []
    """Somebody who is present and has no reference file."""
    task: Literal["sti", "pcr"] = "sti"
    """`sti`: whom the last speaker addresses. `pcr`: whom their pronoun means."""
    start: float = Field(default=0.0, ge=0, le=MAX_TIME_SECONDS)
    """Seconds in the file."""
    end: float | None = Field(default=None, gt=0, le=MAX_TIME_SECONDS)
    """Seconds in the file. By default, its end."""
    pronoun: str | None = Field(default=None, max_length=_MAX_NAME_LENGTH)
    """The pronoun that is asked about."""


async def upload_of(form: Form) -> tuple[Upload, dict[str, str]]:
    """Also returns each file's label for error messages. A client's file names never become paths."""
    if form.end is not None and form.end <= form.start:
        raise HTTPException(422, f"end {form.end:g} is not after start {form.start:g}. Both are times in the file.")
    request = uuid.uuid4().hex
    video = request + extension_of(form.clip.filename or "")
    files, labels = {video: await form.clip.read()}, {video: "the clip"}
    people: dict[str, dict[str, list[str]]] = {_name(typed): {} for typed in form.participant}
    for kind, sent in (("voice", form.voice), ("image", form.image)):
        for file in sent:
            typed = re.split(r"[/\\]", file.filename or "")[-1]
            who, content = _name(re.sub(r"\.[A-Za-z0-9]+\Z", "", typed)), await file.read()
            name = reference_name(content, typed)
            files[name], labels[name] = content, f"the {kind} of {who}"
            people.setdefault(who, {}).setdefault(kind, []).append(name)
    _check_names(list(people))
    participants = tuple(
        Participant(who, tuple(dict.fromkeys(own.get("voice", ()))), tuple(dict.fromkeys(own.get("image", ()))))
        for who, own in people.items()
    )
    clip = Clip(request, request, form.task, video, form.start, form.end, cells.name(form.pronoun))
    return Upload(clip, participants, files), labels


def _name(typed: str) -> str:
    name = cells.name(typed)
    if name is None or len(name) > _MAX_NAME_LENGTH:
        raise HTTPException(
            422, f"a participant's name needs 1 to {_MAX_NAME_LENGTH} characters. Name each reference as in `Ann.wav`."
        )
    return name


def _check_names(names: list[str]) -> None:
    if len(names) > MAX_PARTICIPANTS:
        raise HTTPException(422, f"there are more than {MAX_PARTICIPANTS} participants. List only those present.")
    spellings: dict[tuple[str, ...], str] = {}
    for name in names:
        if (other := spellings.setdefault(tuple(name.casefold().split()), name)) != name:
            raise HTTPException(
                422, f"participant {name!r} is also written {other!r}. Spell one person's name one way."
            )
