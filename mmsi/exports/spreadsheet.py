"""CSV that is safe to open in a spreadsheet: no cell is a formula."""

import csv
import io
import re
from collections.abc import Iterable

# In locales that separate by semicolons, a spreadsheet also starts a new cell after a semicolon or a line break.
_BEFORE_A_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\r\n]))(?=[ "]*[-+=@\uff0b\uff0d\uff1d\uff20])|\A(?=[\t\r\n])""")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Starts with a byte order mark, without which Excel reads the file in the system's code page."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return f"\ufeff{text.getvalue()}"


def _cell(value: object) -> object:
    return _BEFORE_A_FORMULA.sub("'", value.replace("\0", "")) if isinstance(value, str) else value
