"""What a check found, and the account of them all."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from mmsi import storage

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "error"]
    message: str  # Unless it is ok, the cause and then the remedy.
    node: str | None = None

    def __str__(self) -> str:
        where = f" on {self.node}" if self.node else ""
        return storage.redact(f"{self.status:<8}{self.check}{where}: {self.message}").replace("\n", "\n" + 8 * " ")


def errors_in(findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if each.status == "error"]


def verdict(findings: Sequence[Finding], profile: str) -> str:
    failed = dict.fromkeys(each.check for each in errors_in(findings))
    return f"{profile} cannot run here. Mend: {', '.join(failed)}." if failed else f"{profile} can run here."


def as_json(findings: Sequence[Finding], profile: str) -> str:
    rows = [asdict(each) | {"message": storage.redact(each.message)} for each in findings]
    head = {"format_version": FORMAT_VERSION, "ok": not errors_in(findings), "profile": storage.redact(profile)}
    return json.dumps(head | {"findings": rows}, indent=2)
