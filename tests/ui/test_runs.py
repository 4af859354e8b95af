"""The Runs page, over real Airflow."""

import json
import re
from urllib.parse import parse_qsl

import pytest

from feedgate.actions.failures import record_run_failure
from feedgate.actions.runs import control
from feedgate.actions.runs.access import airflow_of
from feedgate.core.actor import SYSTEM
from tests.support.dashboard import click, labelled, words_on
from tests.support.deliveries import deliver, wait_until_in
from tests.support.runs import TEAM_DAGS, variables_for, workspace_beside


@pytest.fixture
def workspace(desk, real_airflow, monkeypatch):
    for name, value in variables_for(real_airflow).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("FEEDGATE_AIRFLOW__DAGS", json.dumps(TEAM_DAGS))
    return workspace_beside(real_airflow, desk.workspace.settings.store)


def test_without_airflow_the_page_says_how_to_get_one(draw):
    assert "airflow.url" in words_on(draw("runs"))


def test_a_stopped_airflow_is_one_sentence(draw, monkeypatch):
    monkeypatch.setenv("FEEDGATE_AIRFLOW__URL", "http://127.0.0.1:1")
    [error] = draw("runs").error
    assert "Airflow does not answer" in error.value


def test_overview_leads_to_a_failed_run(draw, desk):
    record_run_failure(desk.workspace, SYSTEM, "feedgate_tick", "one", "tick", "It broke.")
    app = click(draw("overview"), "Open the run")
    assert (app.query_params["dag"], app.query_params["id"]) == ("feedgate_tick", "one")


def test_a_link_to_a_dag_outside_the_allow_list_is_refused(draw, workspace):
    assert "not a DAG that Feedgate may run" in words_on(draw("runs", dag="other", id="one"))


def test_the_form_checks_starts_and_leads_to_the_run_whose_failure_can_be_retried(draw, workspace):
    app = draw("runs")
    assert "Exports a region" in words_on(app)
    app.button(key="start export").click().run()
    labelled(app.selectbox, "Region").set_value("south")
    labelled(app.number_input, "Failures").set_value(-1)
    assert "failures must be at least 0" in words_on(app.button(key="confirm start").click().run())
    labelled(app.number_input, "Failures").set_value(1)
    app.button(key="confirm start").click().run()
    run_id = app.query_params["id"]

    assert not control.wait(workspace, SYSTEM, "team_export", run_id, 200).succeeded
    app = draw("runs", dag="team_export", id=run_id)
    assert "The task export failed.** ValueError: the warehouse is closed" in words_on(app)
    app = draw("runs", state="Failed", of="team_export")
    app.session_state["runs chosen"] = [f"team_export {run_id}"]
    click(app.run(), "Retry 1 run")
    assert control.wait(workspace, SYSTEM, "team_export", run_id, 200).succeeded
    assert "file: export_south.csv" in words_on(draw("runs", dag="team_export", id=run_id))


def test_a_paused_dag_is_offered_to_be_unpaused_and_its_run_can_be_cancelled(draw, workspace):
    app = draw("runs")
    assert "This DAG is paused" in words_on(app.button(key="start paused").click().run())
    labelled(app.number_input, "Minutes").set_value(60)
    try:
        run_id = click(app, "Unpause and start").query_params["id"]
        assert not airflow_of(workspace).dag("team_paused").is_paused
        app = click(click(draw("runs", dag="team_paused", id=run_id), "Cancel"), "Cancel 1 run")
        assert "cancelled by" in words_on(app)
    finally:
        control.set_paused(workspace, SYSTEM, "paused", True)


def test_a_files_history_leads_to_the_run_that_judged_it(product, draw, monkeypatch):
    for name, value in {"FEEDGATE_STORE": product.store, **variables_for(product.airflow)}.items():
        monkeypatch.setenv(name, value)
    deliver(product.workspace, "linked_orders_20260115.csv")
    delivery = wait_until_in(product.workspace, "processed", "linked_orders_20260115.csv")
    history = words_on(draw("files", file=delivery.id, tab="History"))
    link = re.search(r"\(runs\?(.*?)\)", history)[1]
    assert "linked_orders_20260115.csv" in words_on(draw("runs", **dict(parse_qsl(link))))
