"""Turning a question into a prompt, by templates that a user can replace. Inference and training share this."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from mmsi import checkpoints
from mmsi.errors import Refusal
from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Part, Portrait, Prompt, Voice
from mmsi.reasoning.inputs import shown
from mmsi.reasoning.names import namings
from mmsi.records import Clip, Cues, Participant, Person, Player, Utterance
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.stretch import Question
from mmsi.tasks import TASKS

UNKNOWN = "Unknown"

_BUNDLED = Path(__file__).with_name("templates")
_MARK = "\ue000"  # Brackets a medium's number in rendered text. `defuse` removes it from all that comes from outside.
_BRACKETS = {"<": "\u2039", ">": "\u203a", "[": "(", "]": ")"}


def defuse(text: str) -> str:
    """`text` on one line, without the brackets of which tags, speaker labels and special tokens are made."""
    kept = (char for char in " ".join(text.split()) if unicodedata.category(char) not in ("Cc", "Co", "Cs"))
    # Some tokenizers fold full-width brackets into the plain ones.
    return "".join(_BRACKETS.get(unicodedata.normalize("NFKC", char), char) for char in kept)


def prompt_digest(settings: Settings) -> str:
    """Changes with the text of any template in use. Refuses a folder of templates that cannot be used."""
    texts = {}
    if settings.reasoning.backend != "turn-taking":
        writer = PromptWriter(settings.reasoning)
        for task in (name for name, task in TASKS.items() if task.has_participants):
            writer(_rehearsal(task), [Player("Player0", "Ann")], frozenset({"image", "audio"}))
        texts = writer.texts
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:16]


class PromptWriter:
    def __init__(self, settings: ReasoningSettings) -> None:
        self._settings = settings
        self.texts = _read_templates(settings.templates)
        self._templates = SandboxedEnvironment(
            loader=DictLoader(self.texts), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        for name in self.texts:
            try:
                self._templates.get_template(name)
            except TemplateError as error:
                raise self._faulty(name, error) from error

    def __call__(self, question: Question, players: Sequence[Player], media: frozenset[str]) -> Prompt:
        """The prompt for a model that takes `media`, with the participants numbered as in `players`."""
        settings, given = self._settings, shown(self._settings)
        parts: list[Part] = []

        def place(part: Part) -> str:
            parts.append(part)
            return f"{_MARK}{len(parts) - 1}{_MARK}"

        enrolled = {participant.name: participant for participant in question.participants}
        images, voices = given.images and "image" in media, given.voices and "audio" in media
        scene = {
            "variant": settings.prompt,
            "depth": settings.depth,
            "nobody": settings.nobody,
            "shown": {"images": images, "voices": voices, "transcript": given.verbal, "boxes": given.nonverbal},
            "players": [
                {
                    "label": player.player,
                    "images": [place(Portrait(file)) for file in enrolled[player.participant].images if images],
                    "voices": [place(Voice(file)) for file in enrolled[player.participant].voices if voices],
                }
                for player in players
            ],
        }
        footage = _footage(question, media)
        sample = {
            **scene,
            **self._cues(question, players),
            "task": question.clip.task,
            "pronoun": defuse(question.clip.pronoun or ""),
            "clip": place(footage) if footage else "",
        }
        system = self._render("system.jinja", {name: value for name, value in scene.items() if name != "players"})
        opening = self._render("references.jinja", scene) + "\n\n"
        return Prompt(system, _split(opening, parts), _split(self._render("sample.jinja", sample), parts))

    def _cues(self, question: Question, players: Sequence[Player]) -> dict[str, object]:
        cues = shown(self._settings).cues(question.cues)
        labels: dict[str | None, str] = {player.participant: player.player for player in players}
        turns = sorted(cues.utterances, key=lambda turn: turn.start)
        people = sorted(cues.people, key=lambda person: person.box[0] + person.box[2])
        names = [player.participant for player in players if player.participant != player.player]
        spoken = {naming.spoken: labels[naming.participant] for turn in turns for naming in namings(turn.text, names)}
        return {
            "turns": [{"label": labels.get(turn.speaker, UNKNOWN), "text": defuse(turn.text)} for turn in turns],
            "boxes": [
                {"label": labels.get(person.participant, UNKNOWN), "box": ", ".join(f"{x:.3f}" for x in person.box)}
                for person in people
            ],
            "names": [{"name": defuse(name), "label": label} for name, label in spoken.items()],
        }

    def _render(self, name: str, values: Mapping[str, object]) -> str:
        try:
            return self._templates.get_template(name).render(values).strip()
        except TemplateError as error:
            raise self._faulty(name, error) from error

    def _faulty(self, name: str, error: TemplateError) -> Refusal:
        if isinstance(error, TemplateSyntaxError):
            where = f"{error.name}, line {error.lineno}"
        else:
            where = f"{name} or one that it includes"
        return Refusal(
            f"a prompt template in {self._settings.templates or _BUNDLED} is faulty ({where}): {error}. "
            "docs/prompts.md lists what a template may use."
        )


def _rehearsal(task: str) -> Question:
    """A question with every kind of input, by which a mistake in a template shows before any model is loaded."""
    cues = Cues((Utterance("Ann", 0, 1, "Ann here."),), (Person("Ann", (0, 0, 1, 1)),))
    participant = Participant("Ann", ("voice",), ("image",))
    return Question(Clip("sample", "scene", task, None, 0, 1, "she"), (participant,), cues, (Frame(0, b""),))


def _read_templates(replacements: str | None) -> dict[str, str]:
    texts = _templates_in(_BUNDLED)
    if replacements is None:
        return texts
    own = _templates_in(checkpoints.fetch(replacements, "reasoning.templates", patterns=["*.jinja"]))
    if not own.keys() & texts.keys():
        raise Refusal(f"{replacements} (reasoning.templates) must be a folder with one of {', '.join(sorted(texts))}.")
    return texts | own


def _templates_in(folder: Path) -> dict[str, str]:
    return {file.name: file.read_text(encoding="utf-8") for file in folder.glob("*.jinja")}


def _footage(question: Question, media: frozenset[str]) -> Footage | None:
    # Two requests can be met by one frame, in a still or a slow recording.
    by_time = {frame.time: frame for frame in question.frames} if media & {"image", "video"} else {}
    frames = tuple(by_time[time] for time in sorted(by_time))
    sound = question.sound if "audio" in media and question.sound and len(question.sound.samples) else None
    if not frames and sound is None:
        return None
    end = question.clip.end
    if end is None:
        end = max([*by_time, sound.end if sound else question.clip.start])
    return Footage(question.clip.start, end, frames, sound)


def _split(text: str, media: Sequence[Part]) -> tuple[Part, ...]:
    pieces = re.split(f"{_MARK}([0-9]+){_MARK}", text)
    return tuple(media[int(piece)] if index % 2 else piece for index, piece in enumerate(pieces) if piece)
