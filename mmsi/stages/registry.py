"""Finding a stage by its name: a built-in one, or one that an installed package declares."""

import re
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import entry_points

from mmsi.errors import Refusal
from mmsi.run.layout import RESERVED_NAMES
from mmsi.settings import Settings
from mmsi.stages.builtin import BUILT_IN, WORDS
from mmsi.stages.declarations import MEDIA, Cue, Stage

ENTRY_POINTS = "mmsi.stages"
_NAME = re.compile(r"[a-z][a-z0-9_]*")


def get(name: str) -> Stage:
    return BUILT_IN.get(name) or plugin(name)


def installed() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def plugin_cues(settings: Settings) -> tuple[Cue, ...]:
    return tuple(cue for name in settings.stages for cue in plugin(name).gives if isinstance(cue, Cue))


@cache
def plugin(name: str) -> Stage:
    if name in BUILT_IN:
        raise Refusal(f"--stage {name}: that stage is built in, and runs whenever a task needs it. Leave it out.")
    if name not in installed():
        raise Refusal(
            f"--stage {name}: no installed package declares it under the entry point group {ENTRY_POINTS} "
            f"(installed: {', '.join(installed()) or 'none'}). Install its package on every node."
        )
    entry = entry_points(group=ENTRY_POINTS)[name]
    source = entry.value
    try:
        stage = entry.load()
    except Exception as error:
        raise Refusal(f"--stage {name}: {source} cannot be imported ({type(error).__name__}: {error}).") from error
    if problem := _problem_with(stage, name):
        raise Refusal(f"--stage {name}: {source} {problem}. See docs/plugins.md.")
    return stage


def _problem_with(stage: object, name: str) -> str | None:
    if not isinstance(stage, Stage) or stage.name != name:
        return f"must be a Stage named {name!r}"
    if not _NAME.fullmatch(name) or name in Settings.model_fields or hasattr(Settings, name):
        return "needs a name in lower case that no setting has"
    cues = [each for each in stage.gives if isinstance(each, Cue)]
    if not cues:
        return "gives no Cue"
    for cue in cues:
        if not _NAME.fullmatch(cue.name) or cue.name in {*RESERVED_NAMES, *(each.name for each in (*MEDIA, WORDS))}:
            return f"gives the cue {cue.name!r}, which needs a name in lower case that no folder of a run has"
        if not is_dataclass(cue.record) or "sample_id" in (each.name for each in fields(cue.record)):
            return f"gives the cue {cue.name!r}, whose record must be a dataclass without a sample_id"
    return None
