"""Starts, waits for, retries and cancels runs, and pauses DAGs."""

import json
import secrets
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from feedgate.actions.runs import events
from feedgate.actions.runs.access import airflow_of, may_read, require_run
from feedgate.actions.runs.completing import record_event, settle
from feedgate.actions.runs.events import Completion, Watch
from feedgate.actions.runs.handlers import owe_to_handlers
from feedgate.actions.runs.params import check_conf, checked_json
from feedgate.core.actor import Actor
from feedgate.core.errors import (
    FeedgateError,
    InvalidRequestError,
    NotAllowedError,
    NotFoundError,
    ServiceUnavailableError,
)
from feedgate.core.record import Record
from feedgate.intake.workspace import Workspace
from feedgate.ledger.identity import digest
from feedgate.ledger.journal import Deed, record_deed
from feedgate.services.airflow import REPROCESS_DAG, Airflow, AllowedDag, Run, RunState, is_ours
from feedgate.store import layout
from feedgate.store.records import read_tagged, swap_record

LONGEST_DELAY = timedelta(days=30)
_REPEAT_WITHIN = timedelta(seconds=30)
_FIRST_POLL, _LONGEST_POLL = 0.3, 5.0


class WaitTimeoutError(FeedgateError):
    """The run goes on."""


class Started(NamedTuple):
    run: Run
    is_new: bool


class _LastRequest(Record):
    run_id: str
    at: datetime


def trigger(
    workspace: Workspace,
    actor: Actor,
    name: str,
    conf: Mapping[str, Any] | None = None,
    *,
    delay: timedelta = timedelta(),
    key: str | None = None,
) -> Started:
    """The same request gives the same run: for ever with a `key`, else while it goes on, or for 30 seconds."""
    airflow, conf = airflow_of(workspace), {} if conf is None else conf
    dag = airflow.allowed.by_name(name)
    require_run(actor, dag, "start")
    if dag.dag_id == REPROCESS_DAG:  # Its conf says who asked, and for which feeds.
        raise InvalidRequestError(
            "Choose the files to reprocess on the Files page, or with feedgate reprocess."
        )
    if not timedelta() <= delay <= LONGEST_DELAY:
        raise InvalidRequestError(f"A delay must be between nothing and {LONGEST_DELAY.days} days.")
    request = digest(f"{dag.dag_id} {checked_json(conf)} {delay.total_seconds()}")
    params = airflow.params(dag.dag_id)
    check_conf(params, conf, takes_others=not is_ours(dag.dag_id))
    run_id = f"fg_{digest(key)}" if key else _run_id_for(workspace, airflow, dag, request)
    if existing := airflow.run(dag.dag_id, run_id):
        defaults = {param.name: param.default for param in params}
        if key and defaults | json.loads(checked_json(conf)) != defaults | existing.conf:
            raise InvalidRequestError(f"That key already started the run {run_id}, with another conf.")
        return Started(existing, is_new=False)
    events.watch_run(workspace, dag.dag_id, run_id, workspace.author(actor))
    try:
        run = airflow.trigger(dag.dag_id, run_id, conf, delay)
    except FeedgateError as error:
        if not error.retryable:  # After an outage, the request may have arrived all the same.
            events.drop_watch(workspace, dag.dag_id, run_id)
        raise
    _note(workspace, actor, "Started a DAG", dag, run_id)
    return Started(run, is_new=True)


def wait(
    workspace: Workspace, actor: Actor, dag_id: str, run_id: str, timeout: float | None = None
) -> Completion:
    """Until the run is over, its automatic retries included. An outage is waited out."""
    airflow = airflow_of(workspace).impatient
    if not may_read(actor, airflow.allowed.by_id(dag_id)):
        raise NotAllowedError(f"Your role does not cover the runs of {dag_id}.")
    give_up, pause = time.monotonic() + (float("inf") if timeout is None else timeout), _FIRST_POLL
    while True:
        last_seen = "It goes on in Airflow."
        try:
            if existing_run(airflow, dag_id, run_id).finished and (
                event := settle(workspace, airflow, dag_id, run_id, hand_over=False)
            ):
                return event
        except ServiceUnavailableError as error:
            last_seen = str(error)
        if (left := give_up - time.monotonic()) <= 0:
            raise WaitTimeoutError(f"The run {run_id} has not ended after {timeout:g} seconds. {last_seen}")
        time.sleep(min(pause, left))
        pause = min(pause * 1.2, _LONGEST_POLL)


def retry(workspace: Workspace, actor: Actor, dag_id: str, run_id: str) -> bool:
    """Runs its failed tasks again. False for a run that is not failed, as after a first click."""
    airflow = airflow_of(workspace)
    dag = airflow.allowed.by_id(dag_id)
    require_run(actor, dag, "retry")
    with events.alone_with(workspace, dag_id, run_id):
        run = existing_run(airflow, dag_id, run_id)
        if run.state != RunState.FAILED:
            return False
        if watch := events.read_watch(workspace, dag_id, run_id):  # The failure is an ending too.
            event = events.read_event(workspace, run) or record_event(workspace, airflow, watch, run)
            owe_to_handlers(workspace, event)
        events.save_watch(workspace, Watch(dag_id=dag_id, run_id=run_id, by=workspace.author(actor)))
        try:
            airflow.retry(dag_id, run_id)
        except FeedgateError as error:
            if not error.retryable:  # After an outage, the request may have arrived all the same.
                events.drop_watch(workspace, dag_id, run_id)
            raise
    _note(workspace, actor, "Retried a run", dag, run_id)
    return True


def cancel(workspace: Workspace, actor: Actor, dag_id: str, run_id: str) -> bool:
    """False for a run that has ended meanwhile, which stays as it is."""
    airflow = airflow_of(workspace)
    dag = airflow.allowed.by_id(dag_id)
    require_run(actor, dag, "cancel")
    with events.alone_with(workspace, dag_id, run_id):
        if existing_run(airflow, dag_id, run_id).finished:
            return False
        if watch := events.read_watch(workspace, dag_id, run_id):  # So that it is not retried by itself.
            events.save_watch(workspace, watch.but(cancelled_by=actor.name))
        airflow.cancel(dag_id, run_id)
    _note(workspace, actor, "Cancelled a run", dag, run_id)
    return True


def set_paused(workspace: Workspace, actor: Actor, name: str, is_paused: bool) -> None:
    airflow = airflow_of(workspace)
    dag = airflow.allowed.by_name(name)
    require_run(actor, dag, "pause" if is_paused else "unpause")
    airflow.set_paused(dag.dag_id, is_paused)
    _note(workspace, actor, "Paused a DAG" if is_paused else "Unpaused a DAG", dag)


def existing_run(airflow: Airflow, dag_id: str, run_id: str) -> Run:
    if run := airflow.run(dag_id, run_id):
        return run
    raise NotFoundError(f"Airflow has no run {run_id} of {dag_id}. Its history may have been cleaned up.")


def _run_id_for(workspace: Workspace, airflow: Airflow, dag: AllowedDag, request: str) -> str:
    """Whoever swaps the request's record first names the run, and the others read that name."""
    key = f"{layout.RUNS}requests/{request}.json"
    while True:
        last, tag = read_tagged(workspace.store, _LastRequest, key)
        if last:
            if workspace.now() - last.at < _REPEAT_WITHIN:
                return last.run_id
            if (run := airflow.run(dag.dag_id, last.run_id)) and not run.finished:
                return last.run_id
        now = workspace.now()
        new = _LastRequest(run_id=f"fg_{now:%Y%m%dT%H%M%S}_{secrets.token_hex(3)}", at=now)
        if swap_record(workspace.store, key, new, tag):
            return new.run_id


def _note(
    workspace: Workspace, actor: Actor, action: str, dag: AllowedDag, run_id: str | None = None
) -> None:
    deed = Deed(by=workspace.author(actor, run_id), action=action, subject=dag.name, feed=dag.feed)
    record_deed(workspace.store, deed)
