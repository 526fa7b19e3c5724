"""A text file's lines, in the encodings that editors and spreadsheets write."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile, islice

import chardet

from mmsi import storage
from mmsi.corpus.limits import MAX_ROW_CHARACTERS

# Given more code pages to choose from, a detector misreads short files.
_ENCODINGS = ("cp1252", "utf-8", "utf-8-sig", *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "le", "be")))
_BLOCK_BYTES = 128 << 10
_ASCII = re.compile(rb"[\x01-\x7f]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
# Western languages do not run this many accented letters together; Cyrillic, Greek and CJK code pages do.
_NOT_WESTERN = re.compile("[^\0-\x7f]{4}")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in a spreadsheet: "CSV UTF-8").'


class Unreadable(Exception):
    """The rest of a table cannot be read."""

    def __init__(self, row: int | None, message: str) -> None:
        super().__init__(message)
        self.row = row


def read_lines(location: str, on_windows_1252: Callable[[int], None]) -> Iterator[str]:
    with storage.open_file(location) as file:
        # The first accent may be far down, and the ASCII above it says nothing about the encoding.
        blocks = dropwhile(_ASCII.fullmatch, iter(lambda: file.read(_BLOCK_BYTES), b""))
        sample = b"".join(islice(blocks, 2)).removesuffix(b"\x1a")  # DOS ends a file with Ctrl-Z.
        if not (encoding := chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]):
            raise Unreadable(None, f"the file is a workbook, an archive or damaged, and not text. {_SAVE_AS_UTF8}")
        file.seek(0)
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), start=1):
                if problem := _problem(line, encoding):
                    raise Unreadable(number, problem)
                if encoding == "cp1252" and not line.isascii():
                    on_windows_1252(number)
                yield line.lstrip("\ufeff").removesuffix("\x1a")  # Joined files each keep their BOM.
        except UnicodeError as error:
            raise Unreadable(None, f"the file is not valid {encoding.upper()}. {_SAVE_AS_UTF8}") from error


def _problem(line: str, encoding: str) -> str | None:
    if "\0" in line:
        return f"the row holds a NUL character, so the file is damaged, or is a workbook. {_SAVE_AS_UTF8}"
    if len(line) > MAX_ROW_CHARACTERS:
        return f"the row is over {MAX_ROW_CHARACTERS:,} characters long. Write one record a line."
    if line.isascii():
        return None
    if _UNDECODED.search(line) or (encoding == "cp1252" and _NOT_WESTERN.search(line)):
        return f"the text is neither UTF-8, UTF-16 nor Windows-1252, or mixes them. {_SAVE_AS_UTF8}"
    if encoding == "cp1252" and not _UNDECODED.search(line.encode(encoding).decode(errors="surrogateescape")):
        return f"this row is UTF-8, but others are not. {_SAVE_AS_UTF8}"
    return None
