"""Runs of a team's DAGs in real Airflow. `make test-airflow2` runs this file against Airflow 2.11 too."""

import json
import logging
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from feedgate.actions.failures import clear_overcome_failures, record_run_failure, run_failures
from feedgate.actions.runs import browsing, control, events
from feedgate.actions.runs.access import airflow_of
from feedgate.actions.runs.history import finished_runs
from feedgate.actions.tick import tick
from feedgate.actions.workspace import open_workspace
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import InvalidRequestError, ServiceError
from feedgate.runs import Runs
from feedgate.services.airflow import DagPausedError, RunState, connect_any
from feedgate.store import layout
from tests.support.desk import STEWARD
from tests.support.product import FEEDGATE
from tests.support.receiver import Receiver, serving
from tests.support.runs import TEAM_DAGS, with_dags, workspace_beside
from tests.support.waiting import wait_for

DAG = "team_export"


@pytest.fixture
def workspace(real_airflow, tmp_path):
    return workspace_beside(real_airflow, tmp_path / "store")


def ended(workspace, run):
    airflow = airflow_of(workspace)
    wait_for(lambda: airflow.run(DAG, run.run_id).finished, "the run to end", 200, interval=0.5)
    return airflow.run(DAG, run.run_id)


@pytest.fixture(scope="module")
def batch(real_airflow, tmp_path_factory):
    """Runs that were started together, each with a store of its own, and that have ended unobserved."""
    patient = {"export": TEAM_DAGS["export"] | {"retries": 1}}
    cases = {
        "good": ({"region": "south", "note": "Zoë's"}, TEAM_DAGS),
        "bad": ({"failures": 1}, TEAM_DAGS),
        "flaky": ({"failures": 1}, patient),
        "hopeless": ({"failures": 9}, patient),
    }
    with serving(Receiver()) as receiver:
        made = {}
        for name, (conf, dags) in cases.items():
            handlers = {"hook": {"url": receiver.url}}
            workspace = workspace_beside(
                real_airflow, tmp_path_factory.mktemp(name), dags=dags, handlers=handlers
            )
            made[name] = workspace, control.trigger(workspace, STEWARD, "export", conf).run
        yield SimpleNamespace(
            **{name: (workspace, ended(workspace, run)) for name, (workspace, run) in made.items()},
            heard=lambda run: [body for body in receiver.bodies if body["run_id"] == run.run_id],
        )


def test_a_run_that_ends_while_nothing_looks_gives_one_event_after_a_restart(batch):
    workspace, run = batch.good
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: tick(open_workspace(workspace.settings), SYSTEM), range(3)))
    tick(workspace, SYSTEM)
    [event] = batch.heard(run)
    assert (event["name"], event["state"], event["started_by"]) == ("export", "success", "steward")
    assert event["conf"].items() >= {"region": "south", "note": "Zoë's"}.items()
    assert event["result"] == {"file": "export_south.csv"}
    assert event["seconds"] == run.seconds > 0
    assert (events.watches(workspace), len(events.recent_event_keys(workspace))) == ([], 1)


def test_a_failure_is_explained_then_retried_and_leaves_overview(batch):
    workspace, run = batch.bad
    [task] = browsing.run_view(workspace, STEWARD, DAG, run.run_id).tasks
    log = browsing.task_log(workspace, STEWARD, run, task)
    assert (task.state, log.error) == ("failed", "ValueError: the warehouse is closed")
    assert "team_dags.py" in log.tail
    tick(workspace, SYSTEM)
    assert [failure.run_id for failure in run_failures(workspace, STEWARD)] == [run.run_id]

    assert control.retry(workspace, STEWARD, DAG, run.run_id)
    assert not control.retry(workspace, STEWARD, DAG, run.run_id)
    assert control.wait(workspace, STEWARD, DAG, run.run_id, 200).result == {"file": "export_north.csv"}
    tick(workspace, SYSTEM)
    assert [event["state"] for event in batch.heard(run)] == ["failed", "success"]
    assert run_failures(workspace, STEWARD) == []


def test_a_failed_run_is_retried_by_itself_as_often_as_set_and_gives_one_event(batch):
    for workspace, _ in (batch.flaky, batch.hopeless):
        tick(workspace, SYSTEM)
    for (workspace, run), state in ((batch.flaky, "success"), (batch.hopeless, "failed")):
        control.wait(workspace, STEWARD, DAG, run.run_id, 200)
        tick(workspace, SYSTEM)
        assert [(event["state"], event["retries"]) for event in batch.heard(run)] == [(state, 1)]
        assert [task.tries for task in airflow_of(workspace).tasks(DAG, run.run_id)] == [2]


def test_a_failure_stays_on_overview_while_only_earlier_runs_have_succeeded(batch, workspace):
    record_run_failure(workspace, SYSTEM, DAG, "latest", "export", "It failed.")
    clear_overcome_failures(workspace, SYSTEM)
    assert len(run_failures(workspace, SYSTEM)) == 1


def test_runs_are_filtered_and_paged_by_airflow(batch, workspace):
    airflow, good = airflow_of(workspace), batch.good[1]
    everything = airflow.runs([DAG])
    assert airflow.runs([DAG], limit=2, offset=1).runs == everything.runs[1:3]
    assert {run.state for run in airflow.runs([DAG], [RunState.SUCCESS]).runs} == {RunState.SUCCESS}
    assert airflow.runs(["team_paused"], [RunState.FAILED], ended=(good.ended_at,) * 2).total == 0
    found = finished_runs(workspace, STEWARD, good.ended_at, good.ended_at).runs
    assert [run.run_id for run in found] == [good.run_id]


def test_a_delayed_run_is_made_once_however_often_asked_and_can_be_cancelled_and_retried(
    real_airflow, tmp_path
):
    dags = {"export": TEAM_DAGS["export"] | {"retries": 3}}
    workspace, hour = workspace_beside(real_airflow, tmp_path / "store", dags=dags), timedelta(hours=1)
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda _: control.trigger(workspace, STEWARD, "export", delay=hour).run, range(4))
        )
    later = replace(workspace, now=lambda: datetime.now(UTC) + timedelta(minutes=5))
    run, is_new = control.trigger(later, STEWARD, "export", delay=hour)
    assert ({each.run_id for each in runs}, is_new, run.state) == ({run.run_id}, False, RunState.QUEUED)
    assert run.due_at > datetime.now(UTC) + hour / 2
    with pytest.raises(control.WaitTimeoutError):
        control.wait(workspace, STEWARD, DAG, run.run_id, 0.2)

    assert control.cancel(workspace, STEWARD, DAG, run.run_id)
    event = control.wait(workspace, STEWARD, DAG, run.run_id, 60)
    assert (event.state, event.cancelled_by, event.retries) == ("failed", "steward", 0)
    assert not control.cancel(workspace, STEWARD, DAG, run.run_id)
    again, is_new = control.trigger(later, STEWARD, "export", delay=hour)
    assert (is_new, again.run_id != run.run_id) == (True, True)

    assert control.retry(workspace, STEWARD, DAG, run.run_id)
    view = browsing.run_view(workspace, STEWARD, DAG, run.run_id)
    assert (view.run.state, [task.state for task in view.tasks]) == (RunState.QUEUED, [None])
    for each in (run, again):
        control.cancel(workspace, STEWARD, DAG, each.run_id)
    deeds = [json.loads(workspace.store.read(item.key).data) for item in workspace.store.list(layout.JOURNAL)]
    assert {deed["action"] for deed in deeds} == {"Started a DAG", "Cancelled a run", "Retried a run"}


@pytest.mark.parametrize(
    ("conf", "words"),
    [
        ({"region": "west"}, "region must be one of north or south"),
        ({"failures": -1, "seconds": "long"}, "failures must be at least 0"),
        ({"region": None}, "region is needed"),
    ],
)
def test_a_conf_that_breaks_the_dags_params_is_not_sent(workspace, conf, words):
    with pytest.raises(InvalidRequestError, match=words):
        control.trigger(workspace, STEWARD, "export", conf)
    assert events.watches(workspace) == []


def test_a_paused_dag_is_said_and_can_be_unpaused(workspace):
    airflow = airflow_of(workspace)
    with pytest.raises(DagPausedError):
        control.trigger(workspace, STEWARD, "paused")
    assert events.watches(workspace) == []
    control.set_paused(workspace, STEWARD, "paused", False)
    assert not airflow.dag("team_paused").is_paused
    control.set_paused(workspace, STEWARD, "paused", True)
    assert [(dag.description, dag.is_paused) for dag in airflow.dags()[:2]] == [
        ("Exports a region", False),
        ("", True),
    ]
    assert airflow.broken_files() == []


def test_a_wrong_password_is_said(real_airflow):
    airflow = connect_any(with_dags(real_airflow, password="wrong"))
    with pytest.raises(ServiceError, match="refused the user name or password"):
        airflow.dag(DAG)


def test_the_python_api_triggers_waits_and_tells_subscribers_and_logs_no_secret(workspace, caplog):
    runs, heard = Runs(workspace.settings), []
    with caplog.at_level(logging.DEBUG), runs.subscribe(heard.append):
        run = runs.trigger("export", {"token": "a-secret-conf"}, key=str(workspace.store.url()))
        event = runs.wait(run, timeout=200)
    assert event.succeeded
    assert heard == [event]
    assert runs.trigger("export", {"token": "a-secret-conf"}, key=workspace.store.url()).run_id == run.run_id
    for other in ({"token": "other"}, {"token": "a-secret-conf", "more": 1}, {}):
        with pytest.raises(InvalidRequestError, match="another conf"):
            runs.trigger("export", other, key=workspace.store.url())
    assert f"POST /dags/{DAG}/dagRuns: 200" in caplog.text
    password = workspace.settings.airflow.password.get_secret_value()
    assert not any(secret in caplog.text for secret in ("a-secret-conf", password, "Bearer", "Basic"))


def test_the_commands_exit_status_follows_the_run(real_airflow, tmp_path):
    (tmp_path / "feedgate.toml").write_text(
        f'[airflow]\nurl = "{real_airflow.url}"\nversion = {real_airflow.version}\nusername = "admin"\n'
        '[airflow.dags]\nexport = {dag_id = "team_export", result_task = "export"}\npaused = "team_paused"\n'
    )
    environment = {**os.environ, "FEEDGATE_AIRFLOW__PASSWORD": real_airflow.password.get_secret_value()}

    def trigger(arguments):
        return subprocess.run(
            [*FEEDGATE, "trigger", *arguments], env=environment, capture_output=True, text=True
        )

    cases = (
        ["export", "--wait", "--json"],
        ["export", "--conf", '{"failures": 1}', "--timeout=200"],
        ["paused"],
    )
    with ThreadPoolExecutor(3) as pool:
        good, bad, paused = pool.map(trigger, cases)
    assert (good.returncode, json.loads(good.stdout)["result"]) == (0, {"file": "export_north.csv"})
    assert (bad.returncode, "Failed after" in bad.stdout) == (1, True)
    assert (paused.returncode, "--unpause" in paused.stderr) == (2, True)
