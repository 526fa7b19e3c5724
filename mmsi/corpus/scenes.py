"""Whether a scene that the references do not list is refused as a mistake, or enrolled automatically."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Collection, Mapping

from mmsi.corpus.problems import closest, listing, shown
from mmsi.corpus.seen_rows import UnlistedScene
from mmsi.records import Participant

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_GENERIC_LABEL = re.compile(r".*\d|(.*[\W_])?[A-Za-z]")  # Player3, Speaker B: the same label serves every scene.
_LONGEST_SERIAL = 2  # Letters, as in `table_b` and `ES2003a`.
_MISSPELLING_SIMILARITY = 0.8  # One typo in five letters.
_NEIGHBOURS = 8


class SceneCheck:
    def __init__(self, listed: Mapping[str, tuple[Participant, ...]], unused: Collection[str]) -> None:
        self._unused = unused
        self._scene_of = {person.name: scene for scene, participants in listed.items() for person in participants}
        self._listed = SimilarScenes(listed)

    def why_mistaken(self, scene: UnlistedScene) -> str | None:
        """Why the scene looks like a mistake, if it does."""
        if near := self._listed.to(scene.name):
            return f"Did you mean {shown(near)}?"
        if self._unused:
            return f"The references list {listing(self._unused, 5)}, which no sample uses."
        for answer in scene.answers:
            if answer in self._scene_of and (scene.shares_recording or not _GENERIC_LABEL.fullmatch(answer)):
                return f"Its answer {shown(answer)} is a participant of {shown(self._scene_of[answer])}."
        return None if scene.has_recording else "It has no recording to enrol anybody from."


class SimilarScenes:
    def __init__(self, scenes: Collection[str]) -> None:
        self._by_tokens = {_key(_tokens(scene)): scene for scene in scenes}
        self._by_words = {_serial_and_words(_tokens(scene)): scene for scene in scenes}
        self._by_letters = {(serial, *sorted(words)): scene for (serial, words), scene in self._by_words.items()}
        # A slip leaves a name's start or its end, so the name sorts near the right one, forwards or backwards.
        self._orders = {step: sorted((serial, words[::step]) for serial, words in self._by_words) for step in (1, -1)}

    def same(self, name: str) -> str | None:
        """The scene that differs by case, accents, spacing or leading zeros at most."""
        return self._by_tokens.get(_key(_tokens(name)))

    def to(self, name: str) -> str | None:
        if same := self.same(name):
            return same
        # Names with different serials, such as game1 and game2, are different scenes.
        serial, words = _serial_and_words(_tokens(name))
        candidates: list[str] = []
        for step, order in self._orders.items():
            at = bisect(order, (serial, words[::step]))
            around = order[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
            candidates += (other[::step] for its_serial, other in around if its_serial == serial)
        near = closest(words, candidates, _MISSPELLING_SIMILARITY)
        return self._by_words[serial, near] if near else self._by_letters.get((serial, *sorted(words)))


def _tokens(name: str) -> list[str]:
    """Words and numbers, without case, accents or leading zeros."""
    plain = "".join(mark for mark in unicodedata.normalize("NFKD", name) if not unicodedata.combining(mark))
    return [token.lstrip("0") or "0" for token in _TOKEN.findall(_CAMEL_CASE_BOUNDARY.sub(" ", plain).casefold())]


def _key(tokens: list[str]) -> str:
    return "".join(f"{token}." if token.isdigit() else token for token in tokens)


def _serial_and_words(tokens: list[str]) -> tuple[tuple[str, ...], str]:
    serial = tuple(token for token in tokens if token.isdigit() or len(token) <= _LONGEST_SERIAL)
    return serial, "".join(token for token in tokens if token not in serial)
