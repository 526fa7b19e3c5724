"""Every setting with its value and its meaning, from the classes that declare them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel


@dataclass(frozen=True, slots=True)
class Described:
    name: str
    value: str  # As `--set` takes it.
    meaning: str


def described(section: BaseModel, prefix: str = "") -> Iterator[Described]:
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        if isinstance(inner := getattr(section, name), BaseModel):
            yield from described(inner, f"{prefix}{name}.")
            continue
        value = values[name] if isinstance(values[name], str) else json.dumps(values[name], ensure_ascii=False)
        choices = f" Choices: {', '.join(words)}." if (words := _choices(field.annotation)) else ""
        yield Described(prefix + name, value, " ".join((field.description or "").split()) + choices)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    words = [word for part in get_args(annotation) for word in _choices(part)]
    return [*words, "true", "false"] if words and bool in get_args(annotation) else words
