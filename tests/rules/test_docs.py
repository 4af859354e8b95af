import re
from pathlib import Path
from typing import get_args

from feedgate.contracts.rules.model import Kind, Rule
from feedgate.mapping.documents import parse
from feedgate.settings import RuleSettings
from tests.rules.support import ruled
from tests.support.desk import FEED

ROOT = Path(__file__).parents[2]
RULES, BREAKERS = ((ROOT / "docs" / name).read_text() for name in ("rules.md", "breakers.md"))


def test_every_kind_field_and_setting_is_documented_and_the_example_is_valid():
    names = [
        *get_args(Kind),
        *Rule.model_fields.keys() - {"name"},
        *(f"rules.{n}" for n in RuleSettings.model_fields),
    ]
    assert [name for name in names if f"`{name}" not in RULES] == []
    [example] = re.findall(r"```yaml\n(.*?)```", RULES, re.S)
    assert [Rule(**fields).kind for fields in parse(example, "The example")["rules"]] == [
        "unique",
        "reference",
    ]


def test_the_example_dag_is_the_shipped_one_and_the_example_operator_works(desk, monkeypatch):
    dag, operator = re.findall(r"```python\n(.*?)```", BREAKERS, re.S)
    assert dag == (ROOT / "dags" / "feedgate_breaker_example.py").read_text()
    ruled(desk)
    monkeypatch.setenv("AIRFLOW_CONN_GATE", f"generic://?store={desk.workspace.settings.store}")
    exec(operator, names := {"__name__": "example"})
    assert names["CountRowsOperator"](task_id="count", feed=FEED, feedgate_conn_id="gate").execute({}) == 2
