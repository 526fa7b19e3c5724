"""A prompt as text and media in order, and the small interface of the back ends that answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from mmsi.errors import SampleError
from mmsi.media import Frame, Sound


@dataclass(frozen=True, slots=True)
class Photo:
    location: str


@dataclass(frozen=True, slots=True)
class Voice:
    location: str


@dataclass(frozen=True, slots=True)
class Footage:
    """The clip itself. It has frames, sound or both."""

    start: float
    end: float
    frames: tuple[Frame, ...]
    sound: Sound | None

    def stills(self) -> list[str | Frame]:
        """The frames with their times, for a model that takes images but no video."""
        return [part for frame in self.frames for part in (f"\n{max(0.0, frame.time - self.start):.1f} s: ", frame)]


Part = str | Photo | Voice | Footage


@dataclass(frozen=True, slots=True)
class Prompt:
    """A system message, and a user message whose `opening` is the same for the samples of a scene."""

    system: str
    opening: tuple[Part, ...]
    body: tuple[Part, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.opening + self.body

    @property
    def frame_count(self) -> int:
        return sum(len(part.frames) for part in self.body if isinstance(part, Footage))

    def thinned(self, keep: int) -> "Prompt":
        """With only `keep` frames, evenly spread and ending on the last, to which the boxes refer."""
        body: list[Part] = []
        for part in self.body:
            if isinstance(part, Footage):
                total = len(part.frames)
                part = replace(part, frames=tuple(part.frames[(n + 1) * total // keep - 1] for n in range(keep)))
                if not part.frames and part.sound is None:
                    continue
            body.append(part)
        return replace(self, body=tuple(body))


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Prompt
    adapter: str | None = None
    options: tuple[str, ...] = ()  # The valid answers.
    score_directly: bool = False  # Score the options straight after the prompt.
    seeds: tuple[int | None, ...] = ()  # Write a reply for each: sampled from that seed, or greedily for None.
    score_drafts: bool = False  # Score the options after each reply's trace.


@dataclass(frozen=True, slots=True)
class Draft:
    """A reply that the model wrote. Scores are the probabilities of a request's options, and add up to 1."""

    text: str
    scores: tuple[float, ...] | None = None
    prompt_tokens: int | None = None  # As an endpoint reports them.
    reply_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Response:
    """A back end that cannot score leaves the scores out, and writes at least one draft."""

    direct: tuple[float, ...] | None = None
    drafts: tuple[Draft, ...] = ()
    frames_dropped: int = 0


class Backend(Protocol):
    @property
    def media(self) -> frozenset[str]:
        """Which of image, audio and video it takes."""

    @property
    def details(self) -> Mapping[str, object]: ...

    def __call__(self, requests: Sequence[Request]) -> Sequence[Response | SampleError]: ...
