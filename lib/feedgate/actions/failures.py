"""The last failed run of each DAG, kept in the store so that Overview can show it."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from feedgate.actions.runs.access import may_read, require_run
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import ServiceUnavailableError
from feedgate.core.record import Record
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.monitoring.alerts import run_alert
from feedgate.monitoring.routing import raise_alert
from feedgate.services.airflow import AllowList, RunState, connect_any
from feedgate.store import layout
from feedgate.store.records import DamagedRecordError, read_record, record_keys, write_record


class RunFailure(Record):
    dag_id: str
    run_id: str
    task_id: str
    message: str
    at: datetime
    is_timeout: bool = False  # Of a sensor.


def record_run_failure(
    workspace: Workspace,
    actor: Actor,
    dag_id: str,
    run_id: str,
    task_id: str,
    message: str,
    at: datetime | None = None,
    *,
    is_timeout: bool = False,
) -> None:
    actor.require(Role.ADMIN, "record a failed run")
    failure = RunFailure(
        dag_id=dag_id,
        run_id=run_id,
        task_id=task_id,
        message=message,
        at=at or workspace.now(),
        is_timeout=is_timeout,
    )
    write_record(workspace.store, _key(dag_id), failure)
    raise_alert(workspace.settings, workspace.store, run_alert(dag_id, message, "", failure.at))


def run_failures(workspace: Workspace, actor: Actor) -> list[RunFailure]:
    actor.require(Role.VIEWER, "see failed runs")
    failures = []
    for key in record_keys(workspace.store, layout.RUN_FAILURES):
        with suppress(DamagedRecordError):
            if failure := read_record(workspace.store, RunFailure, key):
                failures.append(failure)
    allowed = AllowList(workspace.settings.airflow)
    return [
        failure
        for failure in failures
        if actor.covers("*") or (failure.dag_id in allowed and may_read(actor, allowed.by_id(failure.dag_id)))
    ]


def clear_overcome_failures(workspace: Workspace, actor: Actor) -> None:
    """Those after which a run has started and succeeded. A retry starts its run anew, and so counts too."""
    if (airflow := connect_any(workspace.settings.airflow)) is None:
        return
    with suppress(ServiceUnavailableError):
        for failure in run_failures(workspace, actor):
            if failure.dag_id not in airflow.allowed:
                continue
            since = (failure.at, workspace.now())
            good = airflow.impatient.runs([failure.dag_id], [RunState.SUCCESS], ended=since).runs
            is_overcome = any(run.started_at and run.started_at > failure.at for run in good)
            if is_overcome and failure in run_failures(workspace, actor):  # Not a newer one in its place.
                workspace.store.delete(_key(failure.dag_id))


def acknowledge_run_failure(workspace: Workspace, actor: Actor, dag_id: str) -> None:
    actor.require(Role.STEWARD, "clear a failed run")
    allowed = AllowList(workspace.settings.airflow)
    if actor.is_limited:
        require_run(actor, allowed.by_id(dag_id), "clear a failed run of")
    feed = allowed.by_id(dag_id).feed if dag_id in allowed else None
    deed = Deed(by=workspace.author(actor), action="Marked a failed run as seen", subject=dag_id, feed=feed)
    record_deed(workspace.store, deed)
    workspace.store.delete(_key(dag_id))


def _key(dag_id: str) -> str:
    return f"{layout.RUN_FAILURES}{quote(dag_id, safe='')}.json"
