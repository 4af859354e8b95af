"""Runs the shipped workflow's own steps with real git, `feedgate map` and dbt. Only `gh` is a stand-in."""

import json
import os
import re
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import pytest
import yaml

from feedgate.mapping.dispatch_input import dispatch_inputs
from tests.mapping.support import BIN, dbt, document, warehouse, write_clean
from tests.support.programs import MissingProgramError, find_workflow_linters

ROOT = Path(__file__).parents[2]
WORKFLOW_FILE = ROOT / "deploy/github/schema-mapping.yml"
WORKFLOW = yaml.safe_load(WORKFLOW_FILE.read_text())
JOB = WORKFLOW["jobs"]["map"]
BRANCH = "feedgate/crm.orders"
GH = """
import json, os, pathlib, sys

state = pathlib.Path(os.environ["PULL_REQUESTS"])
pulls, verb = json.loads(state.read_text()), sys.argv[2]
option = lambda name: sys.argv[sys.argv.index(name) + 1]
assert os.environ["GH_TOKEN"]
if verb == "comment":
    pulls[int(sys.argv[3])]["texts"].append(pathlib.Path(option("--body-file")).read_text())
else:
    found = [n for n, pull in enumerate(pulls) if pull["open"] and pull["head"] == option("--head")]
    if verb == "list":
        print(*found)
    else:
        assert not found and option("--base") == "main"
        text = pathlib.Path(option("--body-file")).read_text()
        pulls.append({"head": option("--head"), "open": True, "texts": [text]})
state.write_text(json.dumps(pulls))
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


class Repository:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "pulls.json"
        self.state.write_text("[]")
        (folder / "gh").write_text(f"#!{sys.executable}\n{GH}")
        (folder / "gh").chmod(0o755)
        git(folder, "init", "-q", "--bare", "-b", "main", "origin")
        git(folder, "init", "-q", "-b", "main", "first")
        git(folder / "first", "commit", "-q", "--allow-empty", "-m", "Start")
        git(folder / "first", "push", "-q", "../origin", "main")

    @property
    def pulls(self):
        return json.loads(self.state.read_text())

    def clone(self, branch):
        clone = Path(tempfile.mkdtemp(dir=self.folder))
        git(self.folder, "clone", "-q", "--depth=1", "-b", branch, (self.folder / "origin").as_uri(), clone)
        return clone

    def dispatch(self, schema):
        inputs = dispatch_inputs(schema, "abc123", location="unused")
        assert (
            inputs.keys() == WORKFLOW[True]["workflow_dispatch"]["inputs"].keys()
        )  # YAML 1.1 reads `on` so.
        context = {f"inputs.{name}": value for name, value in inputs.items()} | {"github.token": "token"}

        def evaluate(variables):
            def value(match):
                return context.get(match[1], match[2] or "")

            expression = r"\$\{\{ ([\w.]+)(?: \|\| '(.*?)')? \}\}"
            return {name: re.sub(expression, value, text) for name, text in variables.items()}

        checkout, temp = self.clone("main"), Path(tempfile.mkdtemp(dir=self.folder))
        (temp / "env").touch()
        runner = {
            "PATH": os.pathsep.join([str(self.folder), str(BIN), os.environ["PATH"]]),
            "PULL_REQUESTS": str(self.state),
            "RUNNER_TEMP": str(temp),
            "GITHUB_ENV": str(temp / "env"),
            "GITHUB_REF_NAME": "main",
        }
        for step in JOB["steps"]:
            if "run" in step and step["name"] != "Install Feedgate":
                carried = dict(line.split("=", 1) for line in (temp / "env").read_text().splitlines())
                env = os.environ | runner | evaluate(JOB["env"] | step["env"]) | carried
                subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=checkout, env=env, check=True
                )


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Repository(tmp_path)


def test_dispatches_keep_one_pull_request_whose_project_builds(repository, tmp_path):
    clean = tmp_path / "clean/crm.orders"
    write_clean(clean / "1.parquet", orderid=[1], name=["a"])
    write_clean(clean / "2.parquet", orderid=[2], name=["b"], day=[date(2026, 1, 2)])
    columns = [("OrderID", {"type": "integer", "null_count": 0}), "Name"]
    fields = {"clean_location": str(clean), "file_path": "s3://b/$(date) `date` it's\n@team.csv"}

    repository.dispatch(document(*columns, **fields))
    first = git(tmp_path / "origin", "rev-parse", BRANCH)
    repository.dispatch(document(*columns, **fields, delivery_id="another"))
    assert git(tmp_path / "origin", "rev-parse", BRANCH) == first

    review = repository.clone(BRANCH)
    mapping = review / "mappings/crm/orders_mapping.json"
    mapping.write_text(mapping.read_text().replace('"target_column": "name"', '"target_column": "buyer"'))
    git(review, "commit", "-qam", "Name the buyer")
    git(review, "push", "-q")
    repository.dispatch(document(*columns, ("Day", {"type": "date"}), **fields, contract_version=2))

    [pull] = repository.pulls
    assert len(pull["texts"]) == 2
    assert "\n    File: s3://b/$(date) `date` it's\n    @team.csv\n" in pull["texts"][0]
    project = repository.clone(BRANCH)
    dbt(project, "build")
    with warehouse(project) as connection:
        rows = connection.execute("select order_id, buyer, day from stg_crm__orders order by 1").fetchall()
    assert rows == [(1, "a", None), (2, "b", date(2026, 1, 2))]


def test_a_closed_pull_request_is_followed_by_a_new_one_whatever_the_feed_is_called(repository):
    repository.dispatch(document("a", table="my orders?", file_path="a.csv"))
    repository.state.write_text(json.dumps([repository.pulls[0] | {"open": False}]))
    repository.dispatch(document("a", "b", table="my orders?", file_path="b.csv"))
    closed, opened = repository.pulls
    assert opened["head"] == closed["head"]
    assert git(repository.folder / "origin", "rev-list", "--count", opened["head"]) == "2"


def test_inputs_reach_scripts_only_through_the_environment():
    assert not any("${{" in step.get("run", "") for step in JOB["steps"])
    assert "fromJSON(inputs.schema_json).correlation_id" in WORKFLOW["run-name"]


def test_the_workflow_passes_actionlint():
    try:
        actionlint, shellcheck = find_workflow_linters()
    except MissingProgramError as error:
        pytest.skip(str(error))
    subprocess.run([actionlint, "-shellcheck", shellcheck, WORKFLOW_FILE], check=True)
