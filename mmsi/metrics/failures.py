"""Failures by reason. Reasons that differ only in a path or a number are grouped."""

import re
from typing import Any

from mmsi import storage
from mmsi.records import Result

MOST_REASONS = 50
_LONGEST_REASON = 500
_PATHS_AND_NUMBERS = re.compile(r"\S*/\S*|\d+(\.\d+)?")


class Failures:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], dict[str, Any]] = {}

    def add(self, result: Result) -> None:
        if not result.failure:
            return
        stage, reason = result.failure.stage, storage.redact(result.failure.reason)[:_LONGEST_REASON]
        key = stage, _PATHS_AND_NUMBERS.sub("", reason)
        if key not in self._groups and len(self._groups) >= MOST_REASONS:
            key, reason = (stage, "/"), "Other reasons; see the failures/ table."
        first = {"stage": stage, "samples": 0, "first_sample": result.sample_id, "reason": reason}
        self._groups.setdefault(key, first)["samples"] += 1

    def figures(self) -> list[dict[str, Any]]:
        return sorted(self._groups.values(), key=lambda group: -group["samples"])
