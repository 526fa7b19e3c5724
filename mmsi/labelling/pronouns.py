"""Finding the pronouns of a turn that give a question."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from mmsi.records import Word
from mmsi.settings.labelling import LabellingSettings

_EDGES = re.compile(r"^\W+|\W+$")
_PAUSE_AFTER = re.compile(r"[,.;:!?…\u2013\u2014-]\W*$")


class Pronouns:
    def __init__(self, settings: LabellingSettings) -> None:
        self.second_person, self.third_person = _set(settings.second_person), _set(settings.third_person)
        self._after, self._before = _set(settings.literal_after), _set(settings.literal_before)
        self._fillers = [tuple(map(_plain, phrase.split())) for phrase in settings.fillers if phrase.split()]

    def find(self, words: Sequence[Word], wanted: frozenset[str]) -> list[tuple[int, str]]:
        """The index and listed form of each `wanted` word outside filler phrases. "You're" matches "you"."""
        plain = [_plain(word.text) for word in words]
        in_fillers = self._in_fillers(words, plain)
        return [
            (index, form)
            for index, word in enumerate(plain)
            if index not in in_fillers
            for form in [form for form in (word, word.partition("'")[0]) if form in wanted][:1]
        ]

    def _in_fillers(self, words: Sequence[Word], plain: Sequence[str]) -> set[int]:
        def no_pause_after(index: int) -> bool:
            return 0 <= index < len(words) - 1 and not _PAUSE_AFTER.search(words[index].text)

        indices: set[int] = set()
        for filler in self._fillers:
            for first in range(len(words) - len(filler) + 1):
                last = first + len(filler) - 1
                if tuple(plain[first : last + 1]) != filler or not all(map(no_pause_after, range(first, last))):
                    continue
                led = no_pause_after(first - 1) and plain[first - 1] in self._after
                followed = no_pause_after(last) and plain[last + 1] in self._before
                if not (led or followed):
                    indices.update(range(first, last + 1))
        return indices


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFC", text).strip().lower().replace("\u2019", "'")
    # Not `\W` alone, which would also strip the vowel signs that end words in Indic scripts.
    return _EDGES.sub(lambda edge: "".join(c for c in edge[0] if unicodedata.category(c).startswith("M")), folded)


def _set(words: Iterable[str]) -> frozenset[str]:
    return frozenset(map(_plain, words))
