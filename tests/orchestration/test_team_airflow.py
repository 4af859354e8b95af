"""A team's own Airflow, which has the one-file DAG's variable and connection, and no store in our settings."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from feedgate.actions.accepted import accepted_clean_file
from feedgate.actions.failures import clear_overcome_failures, run_failures
from feedgate.actions.runs import browsing, control
from feedgate.actions.runs.access import airflow_of
from feedgate.actions.workspace import open_workspace
from feedgate.cli.launcher.local_airflow import LocalAirflow
from feedgate.cli.launcher.processes import Processes
from feedgate.core.actor import SYSTEM
from feedgate.core.installation import app_folder
from feedgate.services.airflow import INGEST_DAG, OUR_DAGS, REPORT_DAG, connect
from feedgate.settings import S3Settings, Settings
from feedgate.store.layout import clean_key
from tests.support.airflow_rest import AirflowRest
from tests.support.deliveries import deliver, wait_until_in
from tests.support.product import running_product
from tests.support.runs import with_dags
from tests.support.servers import free_ports, new_bucket
from tests.support.waiting import wait_for

THEIR_DAG = f"from airflow.sdk import DAG\ndag = DAG({INGEST_DAG!r})\n"

DOWNSTREAM = """
from airflow.sdk import DAG
from feedgate.orchestration.sensors import DeliverySensor

with DAG("downstream"):
    DeliverySensor(task_id="wait", feed="shop.sales", data_date="{{ '2026-01-15' }}", poke_interval=1)
"""
SENSORS = """
[airflow.dags]
summary = "feedgate_report"

[airflow.sensors]
marker = {key = "s3://BUCKET/exports/*.done", wildcard = true, poke_seconds = 1, callable = "json:dumps"}
export = {bucket = "BUCKET", key = "ready", poke_seconds = 1, dag = "summary", conf = {days = 3}}
late = {key = "s3://BUCKET/never", timeout_seconds = 1, callable = "json:dumps"}
optional = {key = "s3://BUCKET/never", timeout_seconds = 1, soft_fail = true, callable = "json:dumps"}
"""
WAITING = ["downstream", *(f"feedgate_sensor_{name}" for name in ("marker", "export", "late", "optional"))]


@contextmanager
def team_airflow(home, dags):
    airflow = LocalAirflow(home, free_ports(1)[0])
    keyless = {name: value for name, value in os.environ.items() if "_ACCESS_KEY" not in name}
    theirs = {
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "FEEDGATE_CONFIG": str(home / "feedgate.toml"),
        "FEEDGATE_AIRFLOW__URL": airflow.settings.url,
        "FEEDGATE_AIRFLOW__USERNAME": airflow.settings.username,
        "FEEDGATE_AIRFLOW__PASSWORD": airflow.settings.password.get_secret_value(),
        "AIRFLOW__SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": "1",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "2",
        "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    }
    airflow.note_starting()
    with (home / "lock").open("w") as lock:
        processes = Processes(home, lock.fileno(), print)
        try:
            processes.start(migration := airflow.migration(keyless))
            wait_for(lambda: processes.tend() or not processes.is_running(migration), "the migration")
            for component in airflow.components(keyless):
                processes.start(replace(component, environment={**component.environment, **theirs}))
            wait_for(airflow.takes_tasks, "the API that tasks report to", 240, interval=0.5)
            yield airflow.settings.but(retry_seconds=60)
        finally:
            processes.stop()


@pytest.fixture(scope="module")
def team(tmp_path_factory, seaweedfs):
    """Once Feedgate's files have replaced their DAG. `before` is what Feedgate said until then."""
    home, bucket = tmp_path_factory.mktemp("team"), new_bucket(seaweedfs)
    dags = home / "their dags"
    dags.mkdir()
    (dags / "theirs.py").write_text(THEIR_DAG)
    (home / "feedgate.toml").write_text(SENSORS.replace("BUCKET", bucket))
    with team_airflow(home, dags) as settings:
        airflow = connect(settings)
        wait_for(
            lambda: airflow.server_health().ok and not airflow.dag(INGEST_DAG).is_missing,
            "their DAG",
            interval=1,
        )
        before = airflow.health().message

        rest = AirflowRest(settings)
        rest.send("POST", "/variables", {"key": "AWS_S3_BUCKET", "value": bucket})
        keys = {"login": os.environ["AWS_ACCESS_KEY_ID"], "password": os.environ["AWS_SECRET_ACCESS_KEY"]}
        extra = json.dumps({"endpoint_url": seaweedfs})
        rest.send(
            "POST",
            "/connections",
            {"connection_id": "aws_default", "conn_type": "aws", "extra": extra, **keys},
        )
        (dags / "theirs.py").unlink()
        shutil.copytree(app_folder() / "dags", dags, dirs_exist_ok=True)
        (dags / "downstream.py").write_text(DOWNSTREAM)
        for name in ("team_broken.py", "unrelated.py"):
            (dags / name).write_text("from airflow.sdk import DAG\nimport no_such_module\n")
        allowed = {"downstream": {"dag_id": "downstream", "result_task": "wait"}, "broken": "team_broken"}
        store = Settings(
            store=f"s3://{bucket}",
            s3=S3Settings(endpoint_url=seaweedfs),
            airflow=with_dags(settings, dags=allowed),
        )
        workspace = open_workspace(store)

        def has_everything():
            found = {dag.dag_id for dag in airflow_of(workspace).dags() if not dag.defect}
            return found >= {*OUR_DAGS, REPORT_DAG, *WAITING} and len(airflow.broken_files()) == 2

        wait_for(has_everything, "our DAGs to be noticed", 200, interval=1)
        for dag_id in WAITING:  # Together, so that their waits overlap.
            airflow_of(workspace).trigger(dag_id, "once", {})
        yield SimpleNamespace(settings=settings, before=before, workspace=workspace, rest=rest, bucket=bucket)


def wait_until_deferred(team, dag_id):
    airflow = airflow_of(team.workspace)
    wait_for(
        lambda: airflow.tasks(dag_id, "once")[0].state == "deferred", f"{dag_id} to defer", 200, interval=0.5
    )


def test_feedgate_takes_over_from_the_one_file_dag(team, tmp_path, seaweedfs):
    assert "is not Feedgate's" in team.before
    variables = {
        "FEEDGATE_AIRFLOW__URL": team.settings.url,
        "FEEDGATE_AIRFLOW__USERNAME": team.settings.username,
        "FEEDGATE_AIRFLOW__PASSWORD": team.settings.password.get_secret_value(),
    }
    with running_product(
        tmp_path / "up", f"s3://{team.bucket}", endpoint=seaweedfs, variables=variables
    ) as product:
        assert f"{team.settings.url}: Airflow is running" in product.output
        assert not (product.home / "airflow").exists()

        def is_judged_by_a_watchers_run(day):
            deliver(product.workspace, f"crm_orders_202601{day}.csv")
            delivery = wait_until_in(product.workspace, "processed", f"crm_orders_202601{day}.csv")
            return delivery.last.by.run.startswith("asset_triggered")

        assert any(map(is_judged_by_a_watchers_run, (15, 16, 17)))  # Sweeps may take the first ones.


def test_a_sensor_holds_no_worker_and_runs_its_callable_or_its_dag_when_the_key_comes(team):
    wait_until_deferred(team, "feedgate_sensor_marker")
    for key in ("exports/b.done", "exports/a.csv", "ready"):
        team.workspace.store.write(key, b"")
    for name in ("marker", "export"):
        assert team.rest.finished_run(f"feedgate_sensor_{name}", "once")["state"] == "success"
    told = team.rest.xcom("feedgate_sensor_marker", "once", "act", "return_value")
    assert json.loads(told) == [f"s3://{team.bucket}/exports/b.done"]
    started = team.rest.xcom("feedgate_sensor_export", "once", "act", "return_value")
    event = control.wait(team.workspace, SYSTEM, REPORT_DAG, started, 200)
    assert event.conf["days"] == 3
    assert team.workspace.store.read(event.result.removeprefix(f"s3://{team.bucket}/")).data.startswith(
        b"feed,file"
    )


@pytest.mark.parametrize(("name", "state"), [("late", "failed"), ("optional", "success")])
def test_a_timeout_reaches_overview_even_where_it_is_no_failure(team, name, state):
    dag_id = f"feedgate_sensor_{name}"
    assert team.rest.finished_run(dag_id, "once")["state"] == state
    clear_overcome_failures(team.workspace, SYSTEM)
    [failure] = wait_for(
        lambda: [f for f in run_failures(team.workspace, SYSTEM) if f.dag_id == dag_id], "the card"
    )
    assert (failure.is_timeout, failure.message) == (
        True,
        f"s3://{team.bucket}/never did not appear within 1 second.",
    )


def test_a_delivery_sensor_waits_for_an_accepted_file_of_its_day_and_gives_the_clean_one(team):
    wait_until_deferred(team, "downstream")
    workspace = team.workspace
    deliver(workspace, "shop_sales_20260114.csv")
    deliver(workspace, "shop_sales_20260115.csv", b'order_id,amount\n1,"cut')
    wait_until_in(workspace, "failed", "shop_sales_20260115.csv")
    assert accepted_clean_file(workspace, SYSTEM, "shop.sales", "2026-01-15") is None
    deliver(workspace, "shop_sales_20260115_corrected.csv", b"order_id,amount\n3,1.50\n")
    delivery = wait_until_in(workspace, "processed", "shop_sales_20260115_corrected.csv")
    event = control.wait(workspace, SYSTEM, "downstream", "once", 200)
    assert event.result == workspace.store.url(clean_key("shop.sales", delivery.id))


def test_only_the_import_errors_of_allowed_dags_are_shown(team):
    [broken] = browsing.broken_files(team.workspace, SYSTEM, browsing.dags(team.workspace, SYSTEM))
    assert (broken.file, broken.error) == (
        "team_broken.py",
        "ModuleNotFoundError: No module named 'no_such_module'",
    )
