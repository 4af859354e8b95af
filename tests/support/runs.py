"""A store of a test's own beside a real Airflow that has a team's DAGs: only the test ticks for it."""

import os

import pytest

from feedgate.actions.workspace import open_workspace
from feedgate.airflow_settings import AirflowSettings
from feedgate.services.airflow import connect_any
from feedgate.settings import Settings
from tests.support.airflow2 import running_airflow2
from tests.support.waiting import wait_for

TEAM_DAGS = {"export": {"dag_id": "team_export", "result_task": "export"}, "paused": "team_paused"}


@pytest.fixture(scope="session")
def real_airflow(request, tmp_path_factory):
    """The settings of the product's Airflow or, under `make test-airflow2`, of an Airflow 2."""
    if environment := os.environ.get("TEST_AIRFLOW2"):
        with running_airflow2(environment, tmp_path_factory.mktemp("airflow2")) as settings:
            yield _once_it_has_the_dags(settings)
    else:
        yield _once_it_has_the_dags(request.getfixturevalue("product").airflow)


def _once_it_has_the_dags(settings):
    airflow = connect_any(with_dags(settings))
    wait_for(lambda: not any(dag.defect for dag in airflow.dags()), "the team's DAGs", interval=0.5)
    return settings


def variables_for(airflow):
    values = {
        "URL": airflow.url,
        "USERNAME": airflow.username,
        "PASSWORD": airflow.password.get_secret_value(),
    }
    return {f"FEEDGATE_AIRFLOW__{name}": value for name, value in values.items()}


def with_dags(airflow, **more):
    return AirflowSettings(**{**dict(airflow), "dags": TEAM_DAGS, **more})


def workspace_beside(airflow, store, **more):
    return open_workspace(Settings(store=str(store), airflow=with_dags(airflow, **more)))
