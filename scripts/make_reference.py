"""Writes docs/reference/ from the commands' parsers, the settings' classes and the tables' schemas: `make docs`."""

import argparse
import importlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from unittest import mock

import pyarrow as pa

from jobs import cli, exports
from mmsi import importers
from mmsi.labelling import tables as labelling_tables
from mmsi.metrics import table as scores
from mmsi.run import meanings
from mmsi.run import tables as run_tables
from mmsi.settings import listing, loading
from mmsi.settings.base import StageSettings
from mmsi.traces import tables as trace_tables

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_NOTICE = "<!-- Written by `make docs` from the code. Change the code, not this page. -->"
_SHARED_BY = 4  # An option of so many commands is described once.
Option = tuple[str, str]  # As it is typed, and its help.


def pages() -> dict[Path, str]:
    blocks = {"commands": _commands(), "settings": _settings(), "tables": _tables()}
    return {FOLDER / f"{name}.md": "\n\n".join([_NOTICE, *filter(None, own)]) + "\n" for name, own in blocks.items()}


def _commands() -> Iterator[str]:
    parsers = {name: _parser(name) for name in cli.COMMANDS}
    uses = Counter(option for parser in parsers.values() for option in _options(parser))
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]
    yield "# Commands"
    yield "`mmsi COMMAND --help` says the same. [Runs](../runs.md#exit-codes) explains the exit codes."
    yield "## Shared options"
    yield _option_table(shared)
    for name, parser in parsers.items():
        options = _options(parser)
        yield f"## mmsi {name}"
        yield f"{parser.description}\n\n```sh\nmmsi {name} {cli.EXAMPLES[name]}\n```"
        yield _option_table(option for option in options if option not in shared)
        if also := [f"`{option[0].split()[0]}`" for option in options if option in shared]:
            yield f"[Shared](#shared-options): {', '.join(also)}."
        if name == "export":
            yield from _formats(exports.FORMATS, partial(_parser, name, "--format"), options)
        elif name == "import":
            yield from _formats(importers.FORMATS, partial(_subparser, name), options)


def _formats(
    formats: Mapping[str, tuple[str, str]], parser_of: Callable[[str], argparse.ArgumentParser], known: Sequence[Option]
) -> Iterator[str]:
    takers: dict[Option, list[str]] = {}
    for name in formats:
        for option in _options(parser_of(name)):
            if option not in known:
                takers.setdefault(option, []).append(name)
    yield _table(("format", "is"), ((f"`{name}`", purpose) for name, (_, purpose) in formats.items()))
    rows = (
        (f"`{typed}`", "all" if len(names) == len(formats) else ", ".join(names), meaning)
        for (typed, meaning), names in takers.items()
    )
    yield _table(("option", "formats", "meaning"), rows)


class _Built(Exception):
    """Ends a command at the moment when it would read its arguments."""


def _parser(command: str, *arguments: str) -> argparse.ArgumentParser:
    def stop(parser: argparse.ArgumentParser, *_: object) -> None:
        raise _Built(parser)

    job = importlib.import_module(f"jobs.{cli.COMMANDS[command][0]}")
    with mock.patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop):
        try:
            job.main(arguments)
        except _Built as built:
            return built.args[0]
    raise ValueError(f"mmsi {command} did not parse its arguments")


def _subparser(command: str, name: str) -> argparse.ArgumentParser:
    actions = _parser(command, name)._actions
    return next(action for action in actions if isinstance(action, argparse._SubParsersAction)).choices[name]


def _options(parser: argparse.ArgumentParser) -> list[Option]:
    options = []
    for action in parser._actions:
        if action.help == argparse.SUPPRESS or isinstance(action, argparse._HelpAction | argparse._SubParsersAction):
            continue
        value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
        typed = f"{', '.join(action.option_strings)} {'' if action.nargs == 0 else value}".strip()
        if not action.help:
            raise ValueError(f"{parser.prog} {typed} has no help")
        options.append((typed, action.help % vars(action)))
    return options


def _option_table(options: Iterable[Option]) -> str:
    return _table(("option", "meaning"), ((f"`{typed}`", meaning) for typed, meaning in options))


def _settings() -> Iterator[str]:
    portable = loading.load("portable", {})
    paper = {each.name: each.value for each in listing.described(loading.load("paper", {}))}
    pool = list(listing.described(StageSettings()))
    stages = [name for name, section in portable if isinstance(section, StageSettings)]
    listed = {(f"{stage}.{each.name}", each.value, each.meaning) for stage in stages for each in pool}

    def table(settings: Iterable[listing.Described]) -> str:
        rows = []
        for each in settings:
            other = paper.get(each.name, each.value)
            value = f"`{each.value}`" + (f"; `paper`: `{other}`" if other != each.value else "")
            rows.append((f"`{each.name}`", value, each.meaning))
        return _table(("setting", "default", "meaning"), rows)

    yield "# Settings"
    yield (
        "Give one as `--set NAME=VALUE`, or in a [profile](../runs.md#profiles-and-settings). `mmsi settings WORD` "
        "searches them. The defaults are the `portable` profile."
    )
    yield "## Pools"
    yield (
        f"Each stage ({', '.join(f'`{name}`' for name in stages)}) takes these, as in `--set reasoning.actors=6`. "
        "One that is null is [sized from the cluster](../deploying.md#sizing). Only `dtype` can change a result."
    )
    yield table(pool)
    own = (each for each in listing.described(portable) if (each.name, each.value, each.meaning) not in listed)
    for section, settings in groupby(own, lambda each: each.name.rpartition(".")[0]):
        yield f"## {section or 'General'}"
        yield table(settings)


def _tables() -> Iterator[str]:
    schemas = run_tables.SCHEMAS | {scores.FOLDER: scores.SCHEMA}
    schemas |= {"recordings": labelling_tables.RECORDINGS, "transcripts": labelling_tables.TRANSCRIPTS}
    yield "# Tables"
    yield "Each is a folder of Parquet files in a [run](../runs.md). These columns mean the same in all that have them:"
    yield _table(("column", "meaning"), ((f"`{name}`", meaning) for name, meaning in meanings.COMMON.items()))
    yield "A `?` marks a type that may be null."
    for name, schema in (schemas | trace_tables.SCHEMAS).items():
        yield f"## {name}"
        yield f"One row for each {meanings.ROWS[name]}."
        common, own = [], []
        for column in schema:
            kind, meaning = _type(column.type) + "?" * column.nullable, meanings.of_column(name, column.name)
            if meaning == meanings.COMMON.get(column.name):
                common.append(f"`{column.name}` ({kind})")
            else:
                own.append((f"`{column.name}`", kind, meaning))
        yield ", ".join(common) + (", and:" if own else ".")
        yield _table(("column", "type", "meaning"), own)


def _type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map to {_type(kind.item_type)}"
    if pa.types.is_list(kind):
        return f"list of {_type(kind.value_type)}"
    if pa.types.is_struct(kind):
        return "{" + ", ".join(field.name for field in kind) + "}"
    return str(kind)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty without rows."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if lines[1:] else ""


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
