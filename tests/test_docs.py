"""The references, checked against the code."""

import inspect
import json
import re
import tomllib
import typing
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import typer.main
from pydantic import BaseModel

from feedgate.cli.main import app
from feedgate.contracts.model import Column, Contract, Policy
from feedgate.runs import Completion, Runs
from feedgate.settings import Settings, load_settings
from feedgate.ui.states import PROBLEM_TITLES
from tests.mapping.support import import_contract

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
    reference = PAGES[ROOT / "docs/commands.md"].partition("## JSON")[0]
    rows = re.findall(r"^\| `((?:contract )?[a-z]+)\b(.*?)` \| [A-Z]", reference, re.MULTILINE)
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


def examples(language):
    return [
        (page.name, example)
        for page, text in PAGES.items()
        for example in re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


def table_after(page, heading):
    """The cells of each row of the first table below that text."""
    text = PAGES[ROOT / "docs" / page].partition(heading)[2]
    _, _, *rows = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0].splitlines()
    return [[cell.strip() for cell in row.strip("|").split(" | ")] for row in rows]


def names_in(rows):
    return {name for first, *_ in rows for name in re.findall(r"`(\w+)", first)}


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", PAGES[page], re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    assert [
        (page.name, anchor)
        for page, text in PAGES.items()
        for name, anchor in re.findall(r"\]\(((?!https?:)[^)#]*)#([^)]+)\)", text)
        if anchor not in anchors((page.parent / name).resolve() if name else page)
    ] == []


def test_each_setting_in_a_table_exists_and_has_the_default_that_stands_beside_it():
    known, defaults = set(settings_of(Settings)), Settings().model_dump(mode="json")
    sections = "|".join({path[0] for path in known if path[1:]})
    pattern = rf"^\| `((?:{sections})\.[\w.]+)` \|(?: `?([^|`]*)`? \|)?"
    rows = [row for text in PAGES.values() for row in re.findall(pattern, text, re.MULTILINE)]
    assert len(rows) > 20
    for name, stated in rows:
        assert any(path[: name.count(".") + 1] == tuple(name.split(".")) for path in known), name
        actual = reduce(getitem, name.split("."), defaults)
        if isinstance(actual, str):
            assert stated == actual, name
        elif isinstance(actual, int | float):
            assert json.loads(stated) == actual, name


@pytest.mark.parametrize(("page", "example"), examples("toml"), ids=lambda value: value[:20])
def test_each_example_of_settings_loads(page, example, tmp_path, monkeypatch):
    (tmp_path / "feedgate.toml").write_text(example)
    monkeypatch.setenv("FEEDGATE_CONFIG", str(tmp_path / "feedgate.toml"))
    if "oidc" in example:
        for name in ("CLIENT_SECRET", "COOKIE_SECRET"):
            monkeypatch.setenv(f"FEEDGATE_ACCESS__OIDC__{name}", "x" * 32)
    assert load_settings().model_fields_set >= tomllib.loads(example).keys()


def test_each_example_of_a_command_has_only_its_own_options():
    commands = dict(commands_of(typer.main.get_command(app)))
    used = re.findall(r"(?:^|`)feedgate ((?:contract )?[a-z]+)([^`#\n]*)", CODE, re.MULTILINE)
    assert len(used) > 25
    for name, rest in used:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= options, name


def test_each_documented_code_of_a_verdict_exists():
    assert names_in(table_after("deliveries.md", "These findings come from")) <= PROBLEM_TITLES.keys()


def test_the_reference_of_runs_has_exactly_its_calls_and_the_fields_of_an_event():
    def call(name):
        _, *parameters = inspect.signature(getattr(Runs, name)).parameters.values()
        return f"`{name}({', '.join(str(each.replace(annotation=each.empty)) for each in parameters)})`"

    documented = {row[0].replace("*, ", "") for row in table_after("runs.md", "## From Python")}
    assert documented == {call(name) for name in vars(Runs) if not name.startswith("_")}
    assert names_in(table_after("runs.md", "## Completion events")) == Completion.model_fields.keys()


def test_the_examples_of_reading_and_of_rules_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("id,amount\n1,5\n2,-1\n3,NA\n")
    python = dict(examples("python"))
    for page in ("reading.md", "rules.md"):
        exec(python[page], {})
    assert capsys.readouterr().out == "No negative amounts breached 1 3\n"


def test_the_example_contracts_are_valid():
    written = dict(examples("yaml"))
    contract = import_contract(written["contract-formats.md"] + written["monitoring.md"])
    assert (contract.read.null_words, contract.deadline.days_behind) == (("NULL", "n/a"), 1)


def test_the_iam_policy_has_every_call_to_cloudwatch_and_sqs():
    for service, client in (("cloudwatch", "_client"), ("sqs", r"client(?:\(s3, None\))?")):
        source = (ROOT / "lib/feedgate/services" / f"{service}.py").read_text()
        calls = re.findall(rf'{client}\.(?:get_paginator\(")?(\w+)', source)
        needed = {call.removesuffix("_batch").title().replace("_", "") for call in calls}
        assert needed == set(re.findall(rf"`{service}:(\w+)`", PAGES[ROOT / "docs/security.md"]))


def test_every_field_of_a_contract_is_documented_and_each_policy_with_its_values():
    assert names_in(table_after("contract-formats.md", "the file may lack")) | {"feed"} == {
        *Contract.model_fields
    }
    assert names_in(table_after("contract-formats.md", "| `columns` | Below |\n")) == {*Column.model_fields}
    documented = {
        name: re.findall(r"`(\w+)`", row[1])
        for row in table_after("deliveries.md", "## The policy")
        for name in names_in([row])
    }
    assert documented == {
        name: list(typing.get_args(field.annotation)) or ["false", "true"]
        for name, field in Policy.model_fields.items()
    }
