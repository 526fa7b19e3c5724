"""A kept trace, and the attempts that it took."""

from dataclasses import dataclass

from mmsi.records import Cues, Player

FORMAT_VERSION = 1  # Of the attempts, tables and reviews of a teacher's run.


@dataclass(frozen=True, slots=True)
class Trace:
    sample_id: str
    task: str
    reply: str
    players: tuple[Player, ...]  # The numbering that `reply` uses.
    cues: Cues  # What the teacher was shown.


@dataclass(frozen=True, slots=True)
class Attempt:
    """One reply of the teacher, right or wrong."""

    trace: Trace
    number: int  # From 1.
    seed: int
    prompt_tokens: int | None = None  # None: the endpoint does not say.
    reply_tokens: int | None = None
    frames_dropped: int = 0
