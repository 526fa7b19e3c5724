"""Everything that is wrong with a corpus, gathered so that one attempt shows it all."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import islice

from mmsi import storage
from mmsi.errors import Refusal

LISTED = 200
LISTED_OF_EACH_KIND = 10  # Past LISTED, so that a mistake made in every row does not hide the others.


class Problems:
    def __init__(self, unit: str = "row", *, strict: bool = True) -> None:
        self.strict = strict
        self.warnings: list[str] = []
        self._unit = unit  # A table has rows, and other text files have lines.
        self._counts: Counter[tuple[str, str]] = Counter()
        self._listed: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
        self._room = LISTED

    def add(self, location: str, row: int | None, kind: str, message: str) -> None:
        """`row` is None for a problem with the whole file."""
        self._counts[location, kind] += 1
        if self.has_room(location, kind):
            self._listed[location, kind].append((row or 0, message))
            self._room -= 1

    def doubt(self, location: str, row: int | None, kind: str, message: str) -> None:
        """A likely misreading that the first release let pass. Its runs go on, with a warning."""
        if self.strict:
            self.add(location, row, kind, message)
        elif len(self.warnings) < LISTED_OF_EACH_KIND:
            where = f"{location}{f', {self._unit} {row}' if row else ''}"
            self.warnings.append(storage.redact(f"Read as before, since corpus.strict is false. {where}: {message}"))

    def has_room(self, location: str, kind: str) -> bool:
        """Whether another such problem would be listed, and so deserves a costly suggestion."""
        return self._room > 0 or len(self._listed[location, kind]) < LISTED_OF_EACH_KIND

    def withdraw(self, location: str, kind: str) -> None:
        self._counts.pop((location, kind), None)
        self._room += len(self._listed.pop((location, kind), ()))

    def refuse_if_any(self) -> None:
        total = self._counts.total()
        if not total:
            return
        listed = sorted((file, *problem) for (file, _), problems in self._listed.items() for problem in problems)
        lines = [f"{counted(total, 'problem')} to correct:"]
        lines += [f"  {file}{f', {self._unit} {row}' if row else ''}: {message}" for file, row, message in listed]
        if total > len(listed):
            lines.append(f"  ... and {total - len(listed):,} more of the same kinds.")
        raise Refusal("\n".join(storage.redact(line) for line in lines))


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(names: Collection[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shown(name) for name in islice(names, most)) + rest


def closest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name[:200].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    match = closest(name, known)
    return f" Did you mean {shown(match)}?" if match else ""
