"""Starts a reprocessing run, in Airflow or in the background, and follows it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from threading import Lock
from typing import Any

from pydantic import ValidationError

from feedgate.actions.report import Report
from feedgate.actions.reprocess import Target, reprocess, result_of, skipped
from feedgate.actions.runs.events import watch_run
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError, NotFoundError
from feedgate.core.record import Record, explain
from feedgate.intake.faults import describe
from feedgate.intake.worker import Result
from feedgate.intake.workspace import Workspace
from feedgate.ledger.identity import digest
from feedgate.services.airflow import REPROCESS_DAG, Airflow, RunState, connect


class Request(Record):
    """The `conf` of a run of the reprocessing DAG."""

    requested_by: str
    requested_at: datetime
    targets: tuple[Target, ...]


@dataclass(frozen=True, slots=True)
class Progress:
    run_id: str
    in_airflow: bool
    state: RunState
    files: tuple[tuple[Target, Result | None], ...]  # None while a file waits for its turn.
    error: str = ""

    @property
    def finished(self) -> bool:
        return self.state in (RunState.SUCCESS, RunState.FAILED)


def run_request(workspace: Workspace, actor: Actor, conf: Mapping[str, Any], run: str) -> Report:
    """The reprocessing DAG's task. The ledger names both the task and the person who asked."""
    request = _parsed(conf)
    return reprocess(workspace, Actor(request.requested_by, actor.role), request.targets, run=run)


def request_reprocess(workspace: Workspace, actor: Actor, targets: Sequence[Target]) -> str:
    """Start a run, in Airflow if there is one, and give its id. The same request gives the same run."""
    for feed in {target.feed for target in targets}:
        actor.require(Role.STEWARD, "reprocess files", feed)
    if not targets:
        raise InvalidRequestError("There is no file to reprocess.")
    runner = connect(workspace.settings.airflow) or _background
    request = Request(requested_by=actor.name, requested_at=workspace.now(), targets=tuple(targets))
    files = sorted(f"{target.feed} {target.id} {target.attempts}" for target in targets)
    name = f"reprocess_{digest(' '.join([workspace.store.url(), *files]))}"
    for number in count(1):
        run_id = name if number == 1 else f"{name}_{number}"
        if isinstance(runner, Airflow):
            watch_run(workspace, REPROCESS_DAG, run_id, workspace.author(actor))
            runner.trigger(REPROCESS_DAG, run_id, request.model_dump(mode="json", exclude_none=True))
        else:
            runner.start(workspace, actor, run_id, request)
        earlier, state, _ = _look_up(workspace, run_id)
        # An earlier run that ended without judging its files has not met the request: make another.
        if earlier == request or not _left_files_out(workspace, earlier, state):
            break
    return run_id


def follow(workspace: Workspace, actor: Actor, run_id: str) -> Progress:
    actor.require(Role.VIEWER, "follow a run")
    request, state, error = _look_up(workspace, run_id)
    states = {feed: workspace.ledger.state(feed) for feed in {target.feed for target in request.targets}}
    files = []
    for target in request.targets:
        actor.require(Role.VIEWER, "follow a run", target.feed)
        result = result_of(states[target.feed], target, request.requested_at)
        if result is None and state == RunState.SUCCESS:
            result = skipped(workspace, target)
        files.append((target, result))
    return Progress(run_id, connect(workspace.settings.airflow) is not None, state, tuple(files), error)


def _left_files_out(workspace: Workspace, request: Request, state: RunState) -> bool:
    if state not in (RunState.SUCCESS, RunState.FAILED):
        return False
    states = {feed: workspace.ledger.state(feed) for feed in {target.feed for target in request.targets}}
    return any(result_of(states[target.feed], target, None) is None for target in request.targets)


def _look_up(workspace: Workspace, run_id: str) -> tuple[Request, RunState, str]:
    if airflow := connect(workspace.settings.airflow):
        if run := airflow.impatient.run(REPROCESS_DAG, run_id):
            return _parsed(run.conf), run.state, ""
    elif found := _background.look_up(run_id):
        return found
    raise NotFoundError(f"The run {run_id} is no longer known. Each file's history has its result.")


def _parsed(conf: Mapping[str, Any]) -> Request:
    try:
        return Request.model_validate(conf)
    except ValidationError as error:
        raise InvalidRequestError(f"This is not a request to reprocess: {explain(error)}.") from None


class _Background:
    """Stands where Airflow would, so that work goes on when the tab that asked for it closes."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[Request, Future[None]]] = {}
        self._pool = ThreadPoolExecutor(8, thread_name_prefix="reprocess")
        self._lock = Lock()

    def start(self, workspace: Workspace, actor: Actor, run_id: str, request: Request) -> None:
        def run() -> None:
            reprocess(workspace, actor, request.targets, run=run_id).raise_for_faults()

        with self._lock:
            if run_id not in self._runs:
                self._runs[run_id] = request, self._pool.submit(run)

    def look_up(self, run_id: str) -> tuple[Request, RunState, str] | None:
        if run_id not in self._runs:
            return None
        request, future = self._runs[run_id]
        if not future.done():
            return request, RunState.RUNNING, ""
        if isinstance(error := future.exception(), Exception):
            return request, RunState.FAILED, describe(error)
        return request, RunState.SUCCESS, ""


_background = _Background()
