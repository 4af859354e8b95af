"""How long Airflow's runs took, and how they ended. Airflow keeps that record, so it is asked."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

from feedgate.actions.runs.history import finished_runs
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import ServiceError
from feedgate.intake.workspace import Workspace
from feedgate.services.airflow import (
    INGEST_DAG,
    REPROCESS_DAG,
    RunState,
    connect,
    connect_any,
)

_DAY = timedelta(days=1)
_PATIENCE = 8  # Seconds for one question. The next one goes on from there.
_MOST_A_DAY = 100_000


class EndedRun(NamedTuple):
    dag_id: str
    at: float
    seconds: float | None
    succeeded: bool


@dataclass(frozen=True, slots=True)
class RunHistory:
    runs: list[EndedRun]
    known_from: float  # Earlier runs have not been read yet.
    read_at: float


def run_history(workspace: Workspace, actor: Actor, start: float, end: float) -> RunHistory | None:
    """By the day, newest first, since a day that is over need be read only once. None without Airflow."""
    actor.require(Role.VIEWER, "see runs")
    if connect_any(workspace.settings.airflow) is None:
        return None
    now, give_up = workspace.now(), monotonic() + _PATIENCE
    day = datetime.combine(datetime.fromtimestamp(min(end, now.timestamp()), UTC), time(), UTC) + _DAY
    runs: list[EndedRun] = []
    while day.timestamp() > start and monotonic() < give_up:
        is_over, day = day < now - timedelta(minutes=5), day - _DAY
        runs += (_runs_of_past_day if is_over else _runs_of_day)(workspace, actor, day)
    return RunHistory(runs, day.timestamp(), workspace.now().timestamp())


def _runs_of_day(workspace: Workspace, actor: Actor, day: datetime) -> list[EndedRun]:
    page = finished_runs(workspace, actor, day, day + _DAY, _MOST_A_DAY)
    return [
        EndedRun(run.dag_id, run.ended_at.timestamp(), run.seconds, run.state == RunState.SUCCESS)
        for run in (page.runs if page else ())
        if run.ended_at and run.ended_at < day + _DAY
    ]


_runs_of_past_day = lru_cache(maxsize=4096)(_runs_of_day)


def longest_run(workspace: Workspace, since: datetime) -> float | None:
    """Of the runs that judge files and have ended since, or are still going. None if Airflow cannot say."""
    if (airflow := connect(workspace.settings.airflow)) is None:
        return None
    now, dags = workspace.now(), (INGEST_DAG, REPROCESS_DAG)
    try:
        ended = airflow.impatient.runs(dags, ended=(since, now)).runs
        going = airflow.impatient.runs(dags, [RunState.RUNNING]).runs
    except ServiceError:
        return None
    lengths = (((run.ended_at or now) - run.started_at) for run in (*ended, *going) if run.started_at)
    return max((max(0, length.total_seconds()) for length in lengths), default=None)
