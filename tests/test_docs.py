import re
from pathlib import Path

import click
import pytest

from twmonitor.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_file_that_the_architecture_names_exists():
    paths = re.findall(
        r"`((?:twmonitor|windows|monitoring|templates|static|tests)/[\w/.]*)`", prose(DOCS / "architecture.md")
    )
    assert "windows/engine/transitions.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_command_and_option_is_in_the_reference():
    reference = (DOCS / "commands.md").read_text()
    found = dict(commands(main))
    options = {each.opts[0] for command in found.values() for each in command.params if isinstance(each, click.Option)}
    assert "batch cancel" in found
    assert [name for name in found if not re.search(f"`{name}[ `]", reference)] == []
    assert options - set(re.findall(r"--[a-z-]+", reference)) == set()


def test_every_variable_is_in_the_settings_reference():
    packages = ("twmonitor", "monitoring", "windows")
    source = "".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))
    read = set(re.findall(r'(?:"TWMONITOR_|\b(?:text|number)\(")([A-Z_]*[A-Z])"', source))
    documented = set(re.findall(r"TWMONITOR_([A-Z_]+)", (DOCS / "settings.md").read_text()))
    assert "LEASE_SECONDS" in read
    assert read - documented == set()
