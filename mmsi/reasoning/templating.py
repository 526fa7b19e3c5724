"""Templates that a user can replace, and the safe insertion of media and untrusted text.

What each template may use. For the tasks that ask who, in `mmsi/reasoning/templates/`:

    system.jinja, reply.jinja      variant, depth, nobody, shown (images, voices, transcript, boxes)
    references.jinja               those, and players (label, images, voices)
    sample.jinja, TASK.jinja       those, and task, pronoun, clip, turns (label, text), boxes (label, box),
                                   names (name, label)

Printing an image, a voice or `clip` puts that medium at that place. The first two rows cannot see the sample, so that
they are encoded once for a scene. For the temporal tasks, in `mmsi/temporal/templates/`, where times are text, in
seconds from the clip's start:

    video_system.jinja             task
    video.jinja, speech.jinja      task, query, instruction, duration, turns (start, end, text), clip, and times where
                                   the frames go as one video
    describe.jinja                 clip; describe_system.jinja has nothing
    captions_system.jinja          task, answer (span, events or moments), definition, example_question, example_answer
    captions.jinja, speech.jinja   task, query, instruction, duration, turns, frames (time, caption, and objects with
                                   label and box)

One folder replaces templates of both kinds. Their text is part of a run's fingerprint.
"""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from mmsi import checkpoints
from mmsi.errors import Refusal
from mmsi.reasoning.conversation import Part

_BUNDLED = Path(__file__).with_name("templates")
# A separate folder, because the digest stored by STI and PCR runs covers every file in _BUNDLED.
_TEMPORAL = Path(__file__).parents[1] / "temporal" / "templates"
_DELIMITER = "\ue000"  # Encloses a placeholder's number. `sanitise` removes it from untrusted text.
_BRACKETS = {"<": "\u2039", ">": "\u203a", "[": "(", "]": ")"}


def sanitise(text: str) -> str:
    """`text` on one line, without brackets that could form tags, speaker labels or special tokens."""
    kept = (char for char in " ".join(text.split()) if unicodedata.category(char) not in ("Cc", "Co", "Cs"))
    # Some tokenizers fold full-width brackets into the plain ones.
    return "".join(_BRACKETS.get(unicodedata.normalize("NFKC", char), char) for char in kept)


class Templates:
    def __init__(self, replacements: str | None) -> None:
        self._source = replacements or _BUNDLED
        bundled, temporal = _templates_in(_BUNDLED), _templates_in(_TEMPORAL)
        own = {}
        if replacements is not None:
            own = _templates_in(checkpoints.fetch(replacements, "reasoning.templates", patterns=["*.jinja"]))
            if not own.keys() & (names := sorted(bundled | temporal)):
                raise Refusal(f"{replacements} (reasoning.templates) must be a folder with one of {', '.join(names)}.")
        self.participant_texts, self.temporal_texts = bundled | own, temporal | own
        texts = bundled | temporal | own
        self._environment = SandboxedEnvironment(
            loader=DictLoader(texts), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        for name in texts:
            try:
                self._environment.get_template(name)
            except TemplateError as error:
                raise self._refusal(name, error) from error

    def render(self, name: str, values: Mapping[str, object]) -> str:
        try:
            return self._environment.get_template(name).render(values).strip()
        except TemplateError as error:
            raise self._refusal(name, error) from error

    def _refusal(self, name: str, error: TemplateError) -> Refusal:
        if isinstance(error, TemplateSyntaxError):
            where = f"{error.name}, line {error.lineno}"
        else:
            where = f"{name} or one that it includes"
        return Refusal(
            f"a prompt template in {self._source} is faulty ({where}): {error}. "
            "mmsi/reasoning/templating.py lists what a template may use."
        )


class Placeholders:
    """Stands in for media while a template is rendered to text."""

    def __init__(self) -> None:
        self._media: list[Part] = []

    def add(self, medium: Part) -> str:
        self._media.append(medium)
        return f"{_DELIMITER}{len(self._media) - 1}{_DELIMITER}"

    def split(self, text: str) -> tuple[Part, ...]:
        pieces = re.split(f"{_DELIMITER}([0-9]+){_DELIMITER}", text)
        return tuple(self._media[int(piece)] if index % 2 else piece for index, piece in enumerate(pieces) if piece)


def _templates_in(folder: Path) -> dict[str, str]:
    return {file.name: file.read_text(encoding="utf-8") for file in folder.glob("*.jinja")}
