"""Circuit breakers in real Airflow. One run has every case, so that they wait together."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from feedgate.actions import breakers
from tests.rules.support import POSITIVE, orders
from tests.support.airflow_rest import AirflowRest
from tests.support.deliveries import deliver, wait_until_in
from tests.support.desk import STEWARD, Desk
from tests.support.monte_carlo import MCD_ID, MCD_TOKEN, RUNNING, ended, monte_carlo_server
from tests.support.waiting import wait_for

DAG, EXAMPLE = "breaker_cases", "feedgate_breaker_example"
SOURCE = """
from datetime import timedelta
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from feedgate.orchestration.breaker import CircuitBreakerOperator

with DAG({dag!r}, max_active_tasks=4, default_args={{"retry_delay": timedelta(0)}}):
    for name, options in {cases!r}.items():
        after = EmptyOperator(task_id=name + "_after", trigger_rule="none_failed")
        CircuitBreakerOperator(task_id=name, **options) >> after
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n WHERE i < 0"
GOES_ON, STOPS, SKIPS = ("success", "success"), ("failed", "upstream_failed"), ("skipped", "success")
EXPECTED = {
    "pass": GOES_ON,
    "pass_open": GOES_ON,
    "breach": STOPS,
    "breach_open": STOPS,
    "error": STOPS,
    "error_open": SKIPS,
    "timeout": STOPS,
    "timeout_open": SKIPS,
    "sql_breach_open": STOPS,
    "mc_pass": GOES_ON,
    "mc_breach_open": STOPS,
    "mc_error": STOPS,
    "mc_timeout_open": SKIPS,
}


@pytest.fixture(scope="module")
def rest(product):
    return AirflowRest(product.airflow)


@pytest.fixture(scope="module")
def ran(product, rest, tmp_path_factory):
    """The finished run's tasks, by id."""
    for name, amount in (("good", 1), ("bad", -1)):
        deliver(product.workspace, f"breaker_{name}_20260101.csv", orders((1, amount)).encode())
    for name in ("good", "bad"):
        wait_until_in(product.workspace, "processed", f"breaker_{name}_20260101.csv")
        Desk(product.settings).edit(f"breaker.{name}", rules=(POSITIVE,))
    with closing(sqlite3.connect(database := tmp_path_factory.mktemp("breakers") / "sales.db")) as connection:
        connection.executescript("CREATE TABLE sales AS SELECT 'a private cell' AS note, 1 AS amount")
    with monte_carlo_server() as server:
        keys = {"extra": json.dumps({"mcd_id": MCD_ID}), "password": MCD_TOKEN}
        for connection in (
            {"connection_id": "sales", "conn_type": "sqlite", "host": str(database)},
            {"connection_id": "mc", "conn_type": "http", "host": server.url, **keys},
        ):
            rest.send("POST", "/connections", connection)

        def monte_carlo(*states):
            return {"mcd_session_conn_id": "mc", "rule_uuid": server.rule(states)}

        checks = {
            "pass": {"feed": "breaker.good"},
            "breach": {"feed": "breaker.bad", "rule": "Positive", "retries": 2},
            "error": {"conn_id": "sales", "sql": "SELECT * FROM gone"},
            "timeout": {"conn_id": "sales", "sql": ENDLESS, "timeout_in_minutes": 0.02},
            "sql_breach": {"conn_id": "sales", "sql": "SELECT * FROM sales WHERE amount > 0"},
            "mc_pass": monte_carlo(RUNNING, ended(breach_count=0)),
            "mc_breach": monte_carlo(ended(breach_count=4)),
            "mc_error": monte_carlo(ended(error="a private cell")),
            "mc_timeout": monte_carlo(RUNNING) | {"timeout_in_minutes": 0.1},
        }
        cases = {
            n: checks[n.removesuffix("_open")] | ({"fail_open": True} if "_open" in n else {})
            for n in EXPECTED
        }
        (file := product.home / "dags" / f"{DAG}.py").write_text(SOURCE.format(dag=DAG, cases=cases))
        wait_for(lambda: rest.send("GET", f"/dags?dag_id_pattern={DAG}")["dags"], "the DAG", interval=1)
        for dag, conf in ((DAG, {}), (EXAMPLE, {"feed": "breaker.bad"})):
            rest.send(
                "POST", f"/dags/{dag}/dagRuns", {"dag_run_id": "cases", "logical_date": None, "conf": conf}
            )
        rest.finished_run(DAG, "cases", timeout=280)
    yield {task["task_id"]: task for task in rest.tasks(DAG, "cases")}
    file.unlink()
    rest.send("DELETE", f"/dags/{DAG}")
    for breaker, _ in breakers.open_breakers(product.workspace, STEWARD):
        breakers.forget(product.workspace, STEWARD, breaker.id)


@pytest.mark.timeout(600)
def test_each_outcome_gives_the_right_states_with_fail_open_on_and_off(ran):
    assert {name: (ran[name]["state"], ran[f"{name}_after"]["state"]) for name in EXPECTED} == EXPECTED
    assert ran["breach"]["try_number"] == ran["breach_open"]["try_number"] == 1


def test_the_overview_is_told_what_is_blocked_and_why(product, ran):
    found = {b.task_id: b for b, _ in breakers.open_breakers(product.workspace, STEWARD) if b.dag_id == DAG}
    outcomes = {"breach": "breach", "error": "error", "timeout": "timed_out"}
    assert {name: (b.finding.outcome, b.failed_open, b.blocks) for name, b in found.items()} == {
        name: (outcome, states == SKIPS, (f"{name}_after",))
        for name, states in EXPECTED.items()
        for word, outcome in outcomes.items()
        if word in name
    }
    assert found["mc_breach_open"].finding.reasons == ("Monte Carlo found 4 breaches.",)


def test_the_wait_for_monte_carlo_is_deferred_and_no_log_has_a_cell_or_the_token(product, ran):
    folder = product.home / "airflow" / "logs" / f"dag_id={DAG}" / "run_id=cases"
    assert "DEFERRED" in "".join(log.read_text() for log in folder.glob("task_id=mc_pass/*.log"))
    logs = "".join(log.read_text() for log in folder.rglob("*.log"))
    assert "a private cell" not in logs
    assert MCD_TOKEN not in logs


def test_an_override_lets_the_stopped_run_of_the_example_go_on(product, rest, ran):
    def states():
        rest.finished_run(EXAMPLE, "cases")
        return {task["task_id"]: task["state"] for task in rest.tasks(EXAMPLE, "cases")}

    assert states() == {"prepare": "success", "feed_is_sound": "failed", "build_report": "upstream_failed"}
    [breaker] = [b for b, _ in breakers.open_breakers(product.workspace, STEWARD) if b.dag_id == EXAMPLE]
    assert "goes on" in breakers.override(
        product.workspace, STEWARD, breaker.id, timedelta(hours=1), "Month end"
    )
    assert set(states().values()) == {"success"}
    assert rest.xcom(EXAMPLE, "cases", "feed_is_sound", "return_value")["overridden"]
