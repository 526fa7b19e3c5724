"""Which packets hold a frame that nobody asked for."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable

import av

from operators.decode.demuxer import time_of

_REORDERED_FRAMES = 16  # The most that H.264 allows.


class Unwanted:
    """For one run of packets. The wanted frames are the last before each of `times`."""

    def __init__(self, times: Iterable[float]) -> None:
        self._times = sorted(times)
        self._seen: deque[float] = deque(maxlen=_REORDERED_FRAMES)

    def __call__(self, packet: av.Packet) -> bool:
        """True if an earlier packet takes this one's place on screen in time. So it holds at any frame rate."""
        if packet.pts is None or packet.is_discard or (time := time_of(packet)) is None:
            return False
        following = bisect_right(self._times, time)
        replaced = following < len(self._times) and any(time < other < self._times[following] for other in self._seen)
        self._seen.append(time)
        return replaced
