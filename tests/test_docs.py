"""The docs' links lead somewhere, what they name exists, and the reference is up to date."""

import re
from pathlib import Path

import pytest

from mmsi.settings import Settings
from mmsi.settings.loading import flatten
from mmsi.tasks import TASKS
from scripts import make_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "cluster" / "README.md"]
DEFAULTS = Settings().model_dump()
SECTIONS = [name for name, value in DEFAULTS.items() if isinstance(value, dict)]
SETTINGS = {
    *flatten(DEFAULTS),
    *(f"{section}.{name}" for section in SECTIONS for name in DEFAULTS[section]),
    *(f"reasoning.adapters.{task}" for task in (*TASKS, "TASK")),
}
FOLDERS = ("jobs", "operators", "mmsi", "benchmarks", "scripts", "examples", "cluster", "tests")
FILE_NAME = re.compile(r".*\.(py|md|csv|json|jsonl|html|png|parquet|yaml|jinja)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []


@each_page
def test_named_settings_exist(page):
    text = page.read_text()
    quoted = re.findall(rf"`((?:{'|'.join(SECTIONS)})(?:\.\w+)+)[`=:]", text)
    assigned = re.findall(r"--set\s+['\"]?([a-z][\w.]*)=", text)
    assert [name for name in quoted + assigned if name not in SETTINGS and not FILE_NAME.fullmatch(name)] == []


@each_page
def test_named_files_exist(page):
    named = re.findall(rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)})/[\w/.-]*\w", page.read_text())
    assert [path for path in named if "NAME" not in path and not (ROOT / path).exists()] == []


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_pages_that_source_files_name_exist(folder):
    suffixes = ("", ".py", ".md", ".yaml", ".sh", ".toml", ".jinja", ".js", ".html")
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in suffixes and file.is_file()]
    named = [
        (str(file.relative_to(ROOT)), link)
        for file in files
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
    ]
    assert [(file, link) for file, link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_reference_is_what_the_code_gives():
    stored = {page: page.read_text(encoding="utf-8") for page in make_reference.FOLDER.iterdir()}
    assert stored == make_reference.pages(), "run `make docs`"
