"""Paragraphs and tables, as plain text or as Markdown. Users' text is escaped in both."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_LONGEST_CELL = 100
_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$!#]")
# GitHub makes links, mentions and emoji of bare text, even when it is escaped. A word joiner breaks them up unseen.
_SELF_LINKING = re.compile(r"(?<=[@#:])(?=[\w/])|(?<=www)(?=\.)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Heading | Table | str


def as_text(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            rows = [[_cell(cell) for cell in row] for row in (block.columns, *block.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            parts += [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
        else:
            parts.append(f"\n{_printable(block.text)}" if isinstance(block, Heading) else _printable(block))
    return "\n".join(parts).strip("\n")


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            rows = [[_escaped(_cell(cell)) for cell in row] for row in (block.columns, *block.rows)]
            rows.insert(1, ["---"] * len(block.columns))
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        else:
            parts.append(f"### {_escaped(block.text)}" if isinstance(block, Heading) else _escaped(block))
    return "\n\n".join(parts)


def _cell(text: str) -> str:
    return _printable(text if len(text) <= _LONGEST_CELL else f"{text[:40]}...{text[43 - _LONGEST_CELL :]}")


def _printable(text: str) -> str:
    """Without line breaks, and without the codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", _SELF_LINKING.sub("\u2060", _printable(text)))
