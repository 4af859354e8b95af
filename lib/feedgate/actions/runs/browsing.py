"""What the Runs page asks of Airflow."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from feedgate.actions.runs import events
from feedgate.actions.runs.access import airflow_of, may_read, may_see
from feedgate.actions.runs.control import existing_run
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import NotAllowedError
from feedgate.core.threads import side_by_side
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Attempt, Delivery
from feedgate.services.airflow import (
    INGEST_DAG,
    OUR_PREFIX,
    REPROCESS_DAG,
    TICK_DAG,
    Airflow,
    AllowedDag,
    Dag,
    Run,
    RunPage,
    RunState,
    connect,
)
from feedgate.services.airflow.api import AIRFLOW_THREADS
from feedgate.services.airflow.model import BrokenFile, Param, TaskLog, TaskRun

RECENT = 8


class DagView(NamedTuple):
    allowed: AllowedDag
    dag: Dag


class RunView(NamedTuple):
    allowed: AllowedDag
    run: Run
    tasks: list[TaskRun]
    result: Any
    started_by: str | None
    cancelled_by: str | None


def dags(workspace: Workspace, actor: Actor) -> list[DagView]:
    """The team's own first, and the tick last."""
    actor.require(Role.VIEWER, "see DAGs")
    airflow = airflow_of(workspace).impatient
    views = (DagView(airflow.allowed.by_id(dag.dag_id), dag) for dag in airflow.dags())
    return sorted((v for v in views if may_see(actor, v.allowed)), key=lambda v: v.dag.dag_id == TICK_DAG)


def runs(
    workspace: Workspace,
    actor: Actor,
    dag_ids: Collection[str],
    states: Collection[RunState] = (),
    limit: int = RECENT,
    offset: int = 0,
) -> RunPage:
    """Airflow filters and pages, so a long history costs no more than a short one."""
    actor.require(Role.VIEWER, "see runs")
    airflow = airflow_of(workspace).impatient
    seen = [dag_id for dag_id in dag_ids if may_see(actor, airflow.allowed.by_id(dag_id))]
    page = airflow.runs(seen, states, limit=limit, offset=offset)
    return page.but(runs=tuple(run.but(conf={}) for run in page.runs))


def recent_runs(workspace: Workspace, actor: Actor, dag_ids: Collection[str]) -> dict[str, RunPage]:
    return dict(side_by_side(lambda each: (each, runs(workspace, actor, [each])), dag_ids, AIRFLOW_THREADS))


def broken_files(workspace: Workspace, actor: Actor, views: Collection[DagView]) -> list[BrokenFile]:
    """Those that may hold an allowed DAG. Other teams' files are not ours to show."""
    readable = [view.dag for view in views if may_read(actor, view.allowed)]
    files = {PurePosixPath(dag.file).name for dag in readable} | {f"{dag.dag_id}.py" for dag in readable}
    prefixes = (OUR_PREFIX,) if actor.covers("*") else ()
    return [
        broken
        for broken in airflow_of(workspace).impatient.broken_files()
        if (name := PurePosixPath(broken.file).name) in files or name.startswith(prefixes)
    ]


def params(workspace: Workspace, actor: Actor, dag_id: str) -> list[Param]:
    return _reading(workspace, actor, dag_id).params(dag_id)


def run_view(workspace: Workspace, actor: Actor, dag_id: str, run_id: str) -> RunView:
    airflow = airflow_of(workspace).impatient
    allowed = airflow.allowed.by_id(dag_id)
    actor.require(Role.VIEWER, "see runs", allowed.feed)
    run, is_readable = existing_run(airflow, dag_id, run_id), may_read(actor, allowed)
    event = events.read_event(workspace, run) if run.finished else None
    watch = None if event else events.read_watch(workspace, dag_id, run_id)
    has_result = is_readable and run.finished
    return RunView(
        allowed,
        run if is_readable else run.but(conf={}),
        airflow.tasks(dag_id, run_id),
        (event.result if event else airflow.result(dag_id, run_id)) if has_result else None,
        event.started_by if event else watch.by.actor if watch else None,
        known.cancelled_by if (known := event or watch) else None,
    )


def task_log(workspace: Workspace, actor: Actor, run: Run, task: TaskRun) -> TaskLog:
    return _reading(workspace, actor, run.dag_id).log(run.dag_id, run.run_id, task)


def files_of(workspace: Workspace, actor: Actor, run: Run) -> list[tuple[Delivery, Attempt]]:
    """Each file that the run judged, with that verdict."""
    actor.require(Role.VIEWER, "see files")
    if run.dag_id not in (INGEST_DAG, REPROCESS_DAG):  # Two DAGs' scheduled runs can share an id.
        return []
    states = (state for feed, state in workspace.index.states().items() if actor.covers(feed))
    return [
        *{
            delivery.id: (delivery, attempt)
            for state in states
            for delivery in state.deliveries.values()
            for attempt in delivery.attempts
            if attempt.by.run == run.run_id
        }.values()
    ]


def dag_that_judged(workspace: Workspace, run_id: str) -> str | None:
    """For a run that the ledger names. None where no Airflow does that work."""
    if connect(workspace.settings.airflow) is None:
        return None
    return REPROCESS_DAG if run_id.startswith("reprocess_") else INGEST_DAG


def _reading(workspace: Workspace, actor: Actor, dag_id: str) -> Airflow:
    airflow = airflow_of(workspace).impatient
    if not may_read(actor, airflow.allowed.by_id(dag_id)):
        raise NotAllowedError(f"Your role covers some feeds only, and {dag_id} can speak of others.")
    return airflow
