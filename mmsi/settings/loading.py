"""Settings from a profile and `--set` overrides."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

import yaml
from pydantic import Field, ValidationError, create_model

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.settings.releases import defaults_of_run
from mmsi.stages import registry

PROFILES = ("paper", "portable")
Overrides = Mapping[str, Any]
"""Values by dotted name, such as `asr.model`."""


def load(
    profile: str,
    overrides: Overrides | None = None,
    stored: Mapping[str, Any] | None = None,
    defaults: Overrides | None = None,
) -> Settings:
    """`profile` is a built-in name or a YAML file, which may start from a built-in one with `extends: NAME`.

    `stored` are the settings of a run to continue, which keeps the defaults of its release. `defaults` are a
    command's own, and replace a built-in profile's values.
    """
    values = _profile_values(profile, {**(defaults or {}), **(defaults_of_run(flatten(stored)) if stored else {})})
    sources = dict.fromkeys(values, storage.redact(profile)) | dict.fromkeys(overrides or {}, "--set")
    return _validated({**values, **(overrides or {})}, sources)


def changed(settings: Settings, overrides: Overrides) -> Settings:
    return _validated({**flatten(settings.model_dump(exclude_unset=True)), **overrides}, {})


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """Values stay text, for each setting's own type to read: YAML would take the language `no` for false."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise Refusal(f"--set {assignment}: write it as KEY=VALUE, such as asr.model=openai/whisper-small")
        if value.startswith(("[", "{")):
            overrides |= flatten({key: _parse_yaml(value, f"--set {key}")})
        else:
            overrides[key] = None if value == "null" else value
    return overrides


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


class _TextLoader(yaml.SafeLoader):
    """Leaves words such as `no` and `off` as text; a setting that is a switch still reads them as one."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Joins a section that is given twice. PyYAML would silently drop the first."""
        node = super().compose_mapping_node(anchor)
        sections: dict[str, list[Any]] = {}
        for index, (key, value) in enumerate(node.value):
            if isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.MappingNode):
                sections[key.value] = sections.get(key.value, []) + value.value
                node.value[index] = key, yaml.MappingNode(value.tag, sections[key.value])
        return node


_TextLoader.add_constructor("tag:yaml.org,2002:bool", _TextLoader.construct_scalar)  # type: ignore[type-var]


def _parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise Refusal(f"{source} is not valid YAML (save it as UTF-8, indented with spaces): {error}") from error


def _profile_values(profile: str, defaults: Overrides) -> dict[str, Any]:
    if profile in PROFILES:
        text = resources.files("mmsi").joinpath("profiles", f"{profile}.yaml").read_bytes()
    else:
        try:
            text = storage.read(storage.absolute(profile))
        except Exception as error:  # Each store's library has errors of its own.
            known = " nor ".join(PROFILES)
            raise Refusal(f"--profile {profile} is neither {known} nor a readable file ({error})") from error
    values = _parse_yaml(text, profile)
    if not isinstance(values, dict):
        raise Refusal(f"{profile} must hold settings by name, such as `asr: {{model: openai/whisper-small}}`")
    if values.get("extends", PROFILES[0]) not in PROFILES:
        raise Refusal(f"{profile}: `extends` must be {' or '.join(PROFILES)}, not {values['extends']!r}")
    base = values.pop("extends", None)
    sections = {name for name, value in Settings().model_dump().items() if isinstance(value, dict)}
    given = {key: value for key, value in flatten(values).items() if not (key in sections and value is None)}
    if profile in PROFILES:
        return {**given, **defaults}
    return {**(_profile_values(base, {}) if base else {}), **defaults, **given}


def _validated(values: Overrides, sources: Mapping[str, str]) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *path, leaf = key.split(".")
        section = nested
        for name in path:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[leaf] = value
    model = Settings
    try:
        stages = tuple(dict.fromkeys(model.model_validate({"stages": nested.get("stages", ())}).stages))
        model = _with_sections(stages) if stages else Settings
        return model.model_validate(nested | ({"stages": stages} if stages else {}))
    except ValidationError as error:
        problems = [_explain(problem, sources, model) for problem in error.errors()]
        raise Refusal("\n  ".join(["the settings cannot be used:", *problems])) from error


@cache
def _with_sections(stages: tuple[str, ...]) -> type[Settings]:
    """The settings, with a section for each of these plug-ins."""
    sections: dict[str, Any] = {name: registry.plugin(name).settings for name in stages}
    fields: dict[str, Any] = {name: (kind, Field(default={}, validate_default=True)) for name, kind in sections.items()}
    return create_model("Settings", __base__=_WithPlugins, **fields)


class _WithPlugins(Settings):
    def __reduce__(self) -> tuple[Any, ...]:
        """Its class is made at run time, so another process must rebuild it."""
        return _blank, (self.stages,), self.__getstate__()


def _blank(stages: tuple[str, ...]) -> Settings:
    return object.__new__(_with_sections(stages))


def _explain(problem: Mapping[str, Any], sources: Mapping[str, str], model: type[Settings]) -> str:
    key = ".".join(map(str, problem["loc"]))
    key = next((given for given in sources if f"{given}.".startswith(f"{key}.")), key) if key not in sources else key
    where = f"{sources[key]}: " if key in sources else ""
    if problem["type"] != "extra_forbidden":
        value = "" if isinstance(problem["input"], dict) else f"={problem['input']}"
        return f"{where}{key}{value}: {problem['msg']}"
    section = key.partition(".")[0]
    if section not in model.model_fields and section in registry.installed():
        return f"{where}{key} belongs to a plug-in. Add --stage {section}."
    known = flatten(Settings().model_dump())
    if section in model.model_fields.keys() - Settings.model_fields.keys():
        known = {f"{section}.{name}": None for name in registry.plugin(section).settings.model_fields}
    near = difflib.get_close_matches(key, known, n=1)
    return f"{where}unknown setting {key}. " + (
        f"Did you mean {near[0]}?" if near else "See docs/reference/settings.md."
    )
