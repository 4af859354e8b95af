"""The references, checked against the code."""

import re
import typing
from pathlib import Path

import typer.main
from pydantic import BaseModel

from feedgate.cli.main import app
from feedgate.settings import Settings
from feedgate.ui.states import PROBLEM_TITLES

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
# What stands in backticks or in a block of code.
CODE = "\n".join(re.findall(r"```.*?```|`[^`]+`", "\n".join(PAGES.values()), re.DOTALL))


def settings_of(model, above=()):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        section = next(
            (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None
        )
        # Rules are part of contracts, and have their own page.
        yield from (
            settings_of(section, (*above, name))
            if section and section.__name__ != "Rule"
            else [(*above, name)]
        )


def commands_of(group, above=""):
    for name, command in group.commands.items():
        yield from (
            commands_of(command, f"{name} ") if hasattr(command, "commands") else [(above + name, command)]
        )


def test_every_setting_is_documented_beside_its_section():
    def is_documented(path):
        pages = (text.lower() for text in PAGES.values() if path[0] in text.lower())
        return any(re.search(rf"(?:[`.]|__|^){path[-1]}(?:`| =|__)", text, re.MULTILINE) for text in pages)

    assert [".".join(path) for path in settings_of(Settings) if not is_documented(path)] == []


def test_the_reference_has_exactly_the_commands_and_their_options():
    rows = re.findall(
        r"^\| `((?:contract )?[a-z]+)\b(.*?)` \| [A-Z]", PAGES[ROOT / "docs/commands.md"], re.MULTILINE
    )
    documented = {name: set(re.findall(r"--[\w-]+", usage)) for name, usage in rows}
    assert documented == {
        name: {option.opts[0] for option in command.params if option.opts[0].startswith("--")}
        - {"--store", "--json"}
        for name, command in commands_of(typer.main.get_command(app))
    }


def test_every_problem_code_is_documented():
    assert [code for code in PROBLEM_TITLES if f"`{code}`" not in CODE] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", text) for page, text in PAGES.items()}
    assert [(p.name, link) for p in links for link in links[p] if not (p.parent / link).exists()] == []
    assert {ROOT / link for link in links[ROOT / "README.md"]} >= PAGES.keys() - {ROOT / "README.md"}
