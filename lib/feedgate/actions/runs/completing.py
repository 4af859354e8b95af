"""Notices that a watched run has ended: retries it, or records its event and owes that to the handlers."""

from datetime import timedelta

from feedgate.actions.failures import record_run_failure
from feedgate.actions.runs import events
from feedgate.actions.runs.events import Completion, Watch
from feedgate.actions.runs.handlers import owe_to_handlers
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import FeedgateError, InvalidRequestError, ServiceError, ServiceUnavailableError
from feedgate.intake.workspace import Workspace
from feedgate.services.airflow import Airflow, Run, RunState, connect_any, is_ours

_NEVER_MADE_AFTER = timedelta(hours=2)  # Longer than any trigger may wait out an outage.


def record_finished_runs(workspace: Workspace, actor: Actor, *, hand_over: bool = True) -> None:
    """One run's fault stops no other. An outage is waited out: the watches stay."""
    actor.require(Role.VIEWER, "follow runs")
    airflow = connect_any(workspace.settings.airflow)
    if airflow is None:
        return
    faults = []
    for watch in events.watches(workspace):
        try:
            if watch.dag_id in airflow.allowed:
                settle(workspace, airflow, watch.dag_id, watch.run_id, hand_over=hand_over)
        except ServiceUnavailableError:
            break
        except FeedgateError as error:
            faults.append(error)
    if faults:
        raise faults[0]


def settle(
    workspace: Workspace, airflow: Airflow, dag_id: str, run_id: str, *, hand_over: bool
) -> Completion | None:
    """The event, once the run is over for good.

    Only the tick should `hand_over`: another process may not know every handler.
    """
    if (run := airflow.run(dag_id, run_id)) and not run.finished:
        return None
    with events.alone_with(workspace, dag_id, run_id):
        watch, run = events.read_watch(workspace, dag_id, run_id), airflow.run(dag_id, run_id)
        if run is None and watch and workspace.now() - watch.by.at > _NEVER_MADE_AFTER:
            events.drop_watch(workspace, dag_id, run_id)
        if run is None or not run.finished:
            return None
        event = events.read_event(workspace, run)
        if watch is None:  # Handed over already, or not started by us.
            return event or _event_of(airflow, run, None)
        if event is None and _is_retried(workspace, airflow, watch, run):
            return None
        event = event or record_event(workspace, airflow, watch, run)
        if hand_over:
            owe_to_handlers(workspace, event)
            events.drop_watch(workspace, dag_id, run_id)
        return event


def record_event(workspace: Workspace, airflow: Airflow, watch: Watch, run: Run) -> Completion:
    event = _event_of(airflow, run, watch)
    if not (event.succeeded or event.cancelled_by or is_ours(run.dag_id)):  # Ours tell their own cause.
        message = f"The run of {event.name} that {event.started_by} started has failed."
        record_run_failure(workspace, SYSTEM, run.dag_id, run.run_id, "", message, at=event.ended_at)
    events.save_event(workspace, run, event)
    return event


def _is_retried(workspace: Workspace, airflow: Airflow, watch: Watch, run: Run) -> bool:
    retried = tuple(dict.fromkeys((*watch.retried, events.ending_of(run))))  # Once, even after a crash.
    if run.state != RunState.FAILED or watch.cancelled_by:
        return False
    if len(retried) > airflow.allowed.by_id(run.dag_id).retries:
        return False
    events.save_watch(workspace, watch.but(retried=retried))
    try:
        airflow.retry(run.dag_id, run.run_id)
    except (ServiceError, InvalidRequestError) as error:
        if error.retryable:
            raise
        return False  # Paused, for one. The failure then stands.
    return True


def _event_of(airflow: Airflow, run: Run, watch: Watch | None) -> Completion:
    return Completion(
        id=events.event_id(run),
        name=airflow.allowed.by_id(run.dag_id).name,
        dag_id=run.dag_id,
        run_id=run.run_id,
        state="success" if run.state == RunState.SUCCESS else "failed",
        started_by=watch.by.actor if watch else "",
        started_at=run.started_at,
        ended_at=events.ending_of(run),
        seconds=run.seconds,
        conf=run.conf,
        result=airflow.result(run.dag_id, run.run_id),
        retries=len(set(watch.retried) - {events.ending_of(run)}) if watch else 0,
        cancelled_by=watch.cancelled_by if watch and run.state == RunState.FAILED else None,
    )
