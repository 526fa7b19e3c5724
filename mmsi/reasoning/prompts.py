"""Turning a question into a prompt, by templates that a user can replace. Inference and training share this."""

import hashlib
from collections.abc import Collection, Sequence

from mmsi.chunking.chunk import Question
from mmsi.faces.looks import in_words
from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Photo, Prompt, Voice
from mmsi.reasoning.names import name_uses
from mmsi.reasoning.templating import Placeholders, Templates, sanitise
from mmsi.reasoning.temporal_prompts import Description, DetectedObject, TemporalPrompts
from mmsi.records import Clip, Cues, Participant, Person, Player, Utterance
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.settings.temporal import TemporalSettings
from mmsi.stages import registry
from mmsi.stages.cue_rows import from_rows
from mmsi.stages.declarations import Cue
from mmsi.stages.reasoner_inputs import shown
from mmsi.tasks import PCR, STI, TASKS, temporal_tasks
from mmsi.temporal.instructions import FORMS, task_text

UNKNOWN = "Unknown"


def prompt_digest(settings: Settings, tasks: Collection[str] = TASKS.keys()) -> str:
    """Changes with the text of any template that these tasks use. Refuses a folder of templates that cannot be used."""
    if settings.reasoning.backend == "turn-taking":
        return _digest([])
    # Always includes STI and PCR, as the digests in stored runs do.
    asked = [name for name, task in TASKS.items() if task.has_participants and (name in tasks or task in (STI, PCR))]
    writer = PromptWriter(settings.reasoning)
    for task in asked:
        writer(_example_question(task), [Player("Player0", "Ann")], frozenset({"image", "audio"}))
    unused = {f"{task}.jinja" for task in TASKS if task not in asked}
    return _digest(sorted((name, text) for name, text in writer.texts.items() if name not in unused))


def temporal_prompt_digest(settings: Settings, tasks: Collection[str] = TASKS.keys()) -> str:
    """The same for the templates and wordings of the temporal ones among them."""
    templates, asked = Templates(settings.reasoning.templates), sorted(temporal_tasks(tasks))
    prompts = TemporalPrompts(templates, TemporalSettings(transcript=True))
    media = frozenset({"image", "video"})
    for question in map(_example_question, asked):
        prompts.with_video(question, _clip_media(question, media), media)
        prompts.describing(question.frames[0])
        prompts.reading(question, [Description(0, "A cup.", (DetectedObject("cup", (0, 0, 1, 1)),))])
    return _digest((sorted(templates.temporal_texts.items()), [task_text(task) for task in asked], FORMS))


class PromptWriter:
    def __init__(
        self,
        settings: ReasoningSettings,
        temporal: TemporalSettings | None = None,
        plugin_cues: Sequence[Cue] = (),
        *,
        looks: bool = False,
    ) -> None:
        self._settings, self._plugin_cues, self._looks = settings, plugin_cues, looks
        self._templates = Templates(settings.templates)
        self.texts = self._templates.participant_texts
        self.temporal = TemporalPrompts(self._templates, temporal or TemporalSettings())

    @classmethod
    def of(cls, settings: Settings) -> "PromptWriter":
        looks = settings.faces.looks_in_prompt and shown(settings.reasoning).nonverbal
        return cls(settings.reasoning, settings.temporal, registry.plugin_cues(settings), looks=looks)

    def __call__(self, question: Question, players: Sequence[Player], media: frozenset[str]) -> Prompt:
        """The prompt for a model that takes `media`, with the participants, if any, numbered as in `players`."""
        if TASKS[question.clip.task].has_participants:
            return self._about_players(question, players, media)
        return self.temporal.with_video(question, _clip_media(question, media), media)

    def _about_players(self, question: Question, players: Sequence[Player], media: frozenset[str]) -> Prompt:
        settings, given = self._settings, shown(self._settings)
        placeholders, render = Placeholders(), self._templates.render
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
                    "images": [placeholders.add(Photo(file)) for file in enrolled[player.participant].images if images],
                    "voices": [placeholders.add(Voice(file)) for file in enrolled[player.participant].voices if voices],
                }
                for player in players
            ],
        }
        footage = _clip_media(question, media)
        sample = {
            **scene,
            **self._cues(question, players),
            "task": question.clip.task,
            "pronoun": sanitise(question.clip.pronoun or ""),
            "clip": placeholders.add(footage) if footage else "",
        }
        system = render("system.jinja", {name: value for name, value in scene.items() if name != "players"})
        opening = render("references.jinja", scene) + "\n\n"
        text = self._plugin_lines(question.cues, players) + render("sample.jinja", sample)
        return Prompt(system, placeholders.split(opening), placeholders.split(text))

    def _plugin_lines(self, cues: Cues, players: Sequence[Player]) -> str:
        """Added outside the templates, so that custom templates get them too."""
        labels = {player.participant: player.player for player in players}
        formatters = ((cue.prompt, from_rows(cue, cues.extra.get(cue.name, ()))) for cue in self._plugin_cues)
        lines = [format_line(records, labels) for format_line, records in formatters if format_line and records]
        lines += [in_words(cues.looks, labels)] if self._looks else []
        return "".join(f"{sanitise(line)}\n" for line in lines if line)

    def _cues(self, question: Question, players: Sequence[Player]) -> dict[str, object]:
        cues = shown(self._settings).cues(question.cues)
        labels: dict[str | None, str] = {player.participant: player.player for player in players}
        turns = sorted(cues.utterances, key=lambda turn: turn.start)
        people = sorted(cues.people, key=lambda person: person.box[0] + person.box[2])
        names = [player.participant for player in players if player.participant != player.player]
        spoken = {use.spoken: labels[use.participant] for turn in turns for use in name_uses(turn.text, names)}
        return {
            "turns": [{"label": labels.get(turn.speaker, UNKNOWN), "text": sanitise(turn.text)} for turn in turns],
            "boxes": [
                {"label": labels.get(person.participant, UNKNOWN), "box": ", ".join(f"{x:.3f}" for x in person.box)}
                for person in people
            ],
            "names": [{"name": sanitise(name), "label": label} for name, label in spoken.items()],
        }


def _digest(texts: object) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def _example_question(task: str) -> Question:
    """A question with every kind of input, to find template errors before a model is loaded."""
    cues = Cues((Utterance("Ann", 0, 1, "Ann here."),), (Person("Ann", (0, 0, 1, 1)),))
    participant = Participant("Ann", ("voice",), ("image",))
    clip = Clip("sample", "scene", task, None, 0, 1, "she", query="a cup")
    return Question(clip, (participant,), cues, (Frame(0, b""),))


def _clip_media(question: Question, media: frozenset[str]) -> Footage | None:
    # At a low frame rate, two requests can return the same frame.
    by_time = {frame.time: frame for frame in question.frames} if media & {"image", "video"} else {}
    frames = tuple(by_time[time] for time in sorted(by_time))
    sound = question.sound if "audio" in media and question.sound and len(question.sound.samples) else None
    if not frames and sound is None:
        return None
    end = question.clip.end
    if end is None:
        end = max([*by_time, sound.end if sound else question.clip.start])
    return Footage(question.clip.start, end, frames, sound)
