"""The last failed run of each of our DAGs, kept in the store so that Overview can show it."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from pydantic import ValidationError

from feedgate.core.actor import Actor, Role
from feedgate.core.record import Record
from feedgate.intake.workspace import Workspace
from feedgate.monitoring.alerts import run_alert
from feedgate.monitoring.routing import raise_alert
from feedgate.store import layout


class RunFailure(Record):
    dag_id: str
    run_id: str
    task_id: str
    message: str
    at: datetime


def record_run_failure(
    workspace: Workspace, actor: Actor, dag_id: str, run_id: str, task_id: str, message: str
) -> None:
    actor.require(Role.ADMIN, "record a failed run")
    failure = RunFailure(dag_id=dag_id, run_id=run_id, task_id=task_id, message=message, at=workspace.now())
    workspace.store.write(_key(dag_id), failure.model_dump_json().encode())
    raise_alert(workspace.settings, workspace.store, run_alert(dag_id, message, "", failure.at))


def run_failures(workspace: Workspace, actor: Actor) -> list[RunFailure]:
    actor.require(Role.VIEWER, "see failed runs")
    failures = []
    for item in workspace.store.list(layout.RUN_FAILURES):
        with suppress(ValidationError):
            if blob := workspace.store.read(item.key):
                failures.append(RunFailure.model_validate_json(blob.data))
    return failures


def acknowledge_run_failure(workspace: Workspace, actor: Actor, dag_id: str) -> None:
    actor.require(Role.STEWARD, "clear a failed run")
    workspace.store.delete(_key(dag_id))


def _key(dag_id: str) -> str:
    return f"{layout.RUN_FAILURES}{quote(dag_id, safe='')}.json"
