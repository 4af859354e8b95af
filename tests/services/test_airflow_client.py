"""The client against real Airflow."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from pydantic import SecretStr

from feedgate.actions.runs.history import finished_runs
from feedgate.airflow_settings import DagSettings
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import ServiceError
from feedgate.services.airflow import INGEST_DAG, TICK_DAG, Health, RunState, connect
from tests.support.airflow_rest import AirflowRest
from tests.support.product import FEEDGATE
from tests.support.waiting import wait_for


@pytest.fixture
def airflow(product):
    return connect(product.airflow)


def test_a_fresh_local_airflow_is_healthy(airflow):
    assert airflow.health() == Health(ok=True, message="Airflow is running, and Feedgate's DAGs are on.")


def test_a_run_is_followed_to_its_end(airflow):
    conf = {"why": "Zoë's {{ test }}", "nothing": None}
    started = airflow.trigger(INGEST_DAG, "by-hand:1+a", conf)
    assert (started.run_id, started.state, started.conf) == ("by-hand:1+a", RunState.QUEUED, conf)
    wait_for(lambda: airflow.run(INGEST_DAG, started.run_id).finished, "the run to end", interval=0.3)
    ended = airflow.run(INGEST_DAG, started.run_id)
    assert ended.state == RunState.SUCCESS
    assert ended.queued_at <= ended.started_at <= ended.ended_at


def test_the_same_trigger_many_times_at_once_makes_one_run(airflow, product):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n: airflow.trigger(TICK_DAG, "repeated", {"click": n}), range(4)))
    assert [run.conf for run in runs] == [runs[0].conf] * 4
    assert [run["dag_run_id"] for run in AirflowRest(product.airflow).runs(TICK_DAG)].count("repeated") == 1


def test_an_unknown_run_is_none(airflow):
    assert airflow.run(INGEST_DAG, "never-made") is None


def test_a_missing_dag_is_said(product):
    airflow = connect(product.airflow.but(dags={"other": DagSettings(dag_id="elsewhere")}))
    with pytest.raises(ServiceError, match=r"^Airflow has no DAG named elsewhere\. Check its id\.$"):
        airflow.trigger("elsewhere", "one", {})


def test_a_paused_dag_is_said_and_gets_no_new_run(airflow, product):
    rest, said = AirflowRest(product.airflow), f"The DAG {TICK_DAG} is paused. Unpause it on the Runs page."
    airflow.trigger(TICK_DAG, "before-the-pause", {})
    rest.pause(TICK_DAG, True)
    try:
        assert airflow.health() == Health(ok=False, message=said)
        with pytest.raises(ServiceError, match=said):
            airflow.trigger(TICK_DAG, "during-the-pause", {})
        assert airflow.run(TICK_DAG, "during-the-pause") is None
        assert airflow.trigger(TICK_DAG, "before-the-pause", {}).run_id == "before-the-pause"
    finally:
        rest.pause(TICK_DAG, False)


@pytest.mark.parametrize("password", [SecretStr("not-the-password"), None])
def test_a_wrong_password_is_said_and_not_shown(product, password):
    health = connect(product.airflow.but(password=password)).health()
    assert not health.ok
    assert "refused the user name or password" in health.message
    assert "not-the-password" not in health.message


def test_finished_runs_are_found_by_the_time_of_their_end(airflow, product):
    airflow.trigger(INGEST_DAG, "for-history", {"private": 1})
    AirflowRest(product.airflow).finished_run(INGEST_DAG, "for-history")
    ended, moment = airflow.run(INGEST_DAG, "for-history").ended_at, timedelta(microseconds=1)
    [run] = finished_runs(product.workspace, SYSTEM, ended - moment, ended + moment).runs
    assert (run.run_id, run.state, run.conf) == ("for-history", RunState.SUCCESS, {})
    assert run.seconds > 0
    later = finished_runs(product.workspace, SYSTEM, ended + moment, ended + timedelta(hours=1))
    assert "for-history" not in [run.run_id for run in later.runs]


def test_the_doctor_finds_the_airflow_of_a_running_up(product):
    command = [*FEEDGATE, "doctor", "--json"]
    result = subprocess.run(command, cwd=product.home.parent, capture_output=True, text=True)
    found = {line["check"]: line["state"] for line in map(json.loads, result.stdout.splitlines())}
    assert [found[name] for name in ("Store", "Airflow", "DAGs")] == ["ok"] * 3
