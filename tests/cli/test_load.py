import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feedgate.actions.load_checks import check_databases
from feedgate.actions.workspace import open_workspace
from feedgate.cli.main import app
from feedgate.core.errors import NotFoundError, SettingsError
from feedgate.settings import load_settings

SETTINGS = """
[loads.sources.erp]
url = "sqlite:///erp.db"

[loads.tables.items]
source = "erp"
query = "SELECT * FROM items"

[loads.tables.keyed]
source = "erp"
query = "SELECT * FROM items"
mode = "merge"
key = ["id"]

[loads.tables.gone]
source = "erp"
query = "SELECT * FROM nowhere"
"""


@pytest.fixture(autouse=True)
def settings_file(_own_working_folder):
    Path("feedgate.toml").write_text(SETTINGS)
    with closing(sqlite3.connect("erp.db")) as source:
        source.execute("CREATE TABLE items AS SELECT 1 AS id UNION ALL SELECT 1")


def load(*arguments):
    return CliRunner().invoke(app, ["load", *arguments])


def test_the_exit_status_tells_bad_rows_from_a_load_that_could_not_run():
    fine, bad_rows, everything = load("items"), load("keyed"), load("--json")
    assert (fine.exit_code, fine.stdout) == (0, "items: 2 rows staged; warehouse.items has 2.\n")
    assert (bad_rows.exit_code, everything.exit_code) == (1, 2)
    records = {record["load"]: record for record in map(json.loads, everything.stdout.splitlines())}
    assert {name: (r["state"], r["stage"], r["row_count"]) for name, r in records.items()} == {
        "items": ("loaded", "publish", 2),
        "keyed": ("failed", "publish", None),
        "gone": ("failed", "freeze", None),
    }
    assert "no such table: nowhere" in records["gone"]["error"]
    assert isinstance(load("typo").exception, NotFoundError)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sqlite:///erp.db", "postgresql://me:hunter2@db/erp", "leave the password out"),
        ('erp.db"', 'erp.db"\npassword = "hunter2"', "FEEDGATE_LOADS__SOURCES__ERP__PASSWORD"),
        ('key = ["id"]', "", "go together"),
        ("sources.erp", "sources.other", "tables.items.source"),
    ],
)
def test_a_wrong_setting_is_named(old, new, words):
    Path("feedgate.toml").write_text(SETTINGS.replace(old, new))
    with pytest.raises(SettingsError, match=words) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_a_password_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("FEEDGATE_LOADS__SOURCES__ERP__PASSWORD", "12345")
    source = load_settings().loads.sources["erp"]
    assert (source.url, source.password.get_secret_value()) == ("sqlite:///erp.db", "12345")


def test_the_doctor_tries_each_source():
    workspace = open_workspace(load_settings())
    assert check_databases(workspace).state == "ok"
    Path("erp.db").unlink()
    assert check_databases(workspace).message == "The file of the source erp, erp.db, does not exist."
