"""Runs loads: whole, in this process, or a stage at a time for Airflow."""

import logging
import os
import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from feedgate.actions.runs.events import watch_run
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError, InvalidRequestError, NotFoundError
from feedgate.core.feed_names import check_feed_name
from feedgate.core.words import listed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.loading import catalog, notes
from feedgate.loading.catalog import Connections, Load
from feedgate.loading.dag_names import LOAD_ALL_DAG, stage_dag
from feedgate.loading.errors import LoadUnavailableError, StaleSnapshotError
from feedgate.loading.records import Stage, Status
from feedgate.services.airflow import connect
from feedgate.store.lease import LEASE_SECONDS, is_leased, leased

if TYPE_CHECKING:
    from feedgate.loading.stages import Stages

_AT_ONCE = min(4, 2 * (os.cpu_count() or 1))
_PATIENCE = LEASE_SECONDS + 5  # Outlasts the lease of a worker that died on another machine.
_TICK_WAITS = 10.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Outcome:
    load: Load
    status: Status | None
    error: FeedgateError | None = None
    resumed_at: Stage | None = None


def find_load(workspace: Workspace, name: str) -> Load:
    if load := catalog.table_loads(workspace.settings).get(name):
        return load
    state = workspace.ledger.state(check_feed_name(name)) if "." in name else None
    if state is None or not state.number:
        tables = listed(list(catalog.table_loads(workspace.settings)), 8) or "none"
        raise NotFoundError(f"{name} is no feed, and no table of the settings (they have {tables}).")
    if (load := catalog.feed_load(workspace.settings, state.contract)) is None:
        raise InvalidRequestError(f"{name} has no table. Choose one on the Feeds page.")
    if not catalog.is_confirmed(state):
        raise InvalidRequestError(f"Nothing loads from {name} until its contract is confirmed.")
    return load


def all_loads(workspace: Workspace, actor: Actor) -> list[Load]:
    """Those that the actor may run. Reads only the feeds that have been given a table."""
    names = {
        *notes.due_feeds(workspace.store),
        *(name for name in notes.statuses(workspace.store) if "." in name),
    }
    may_run = partial(actor.can, Role.STEWARD)
    feeds = [load for name in sorted(names) if may_run(name) and (load := _feed_load(workspace, name))]
    tables = [load for load in catalog.table_loads(workspace.settings).values() if may_run(load.name)]
    return [*tables, *feeds]


def run_loads(
    workspace: Workspace,
    actor: Actor,
    names: Collection[str] = (),
    *,
    fresh: bool = False,
    retry: bool = False,
    on_outcome: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Those loads, or all, side by side. One's failure stops no other.

    A run that was cut off goes on with its snapshot, unless `fresh`. With `retry`, so does one that failed.
    """
    loads = _chosen(workspace, actor, names, "Retried a load" if retry else "Ran a load")
    return _run_all(workspace, loads, _PATIENCE, fresh=fresh, retry=retry, on_outcome=on_outcome)


def request_loads(
    workspace: Workspace, actor: Actor, names: Collection[str] = (), *, retry: bool = False
) -> int:
    """Starts those loads or all, in Airflow if there is one, and gives how many were not running already."""
    loads = _chosen(workspace, actor, names, "Retried a load" if retry else "Started a load")
    queued = {load.name: found for load in loads if (found := _queue(workspace, load, retry=retry))}
    if (airflow := connect(workspace.settings.airflow)) is None:
        _in_background(workspace, [load for load in loads if load.name in queued])
        return len(queued)
    is_everything = not (names or retry) and actor.feeds == ("*",)
    by_dag: dict[str, list[Status]] = {}
    for name, (stage, before) in queued.items():
        dag_id = LOAD_ALL_DAG if is_everything else stage_dag(None if "." in name else name, stage)
        by_dag.setdefault(dag_id, []).append(before)
    refusals = []
    for dag_id, earlier in by_dag.items():
        try:
            run_id = f"load_{uuid.uuid4().hex[:16]}"
            watch_run(workspace, dag_id, run_id, workspace.author(actor))
            airflow.trigger(dag_id, run_id, {})
        except FeedgateError as error:
            refusals.append(error)
            for before in earlier:  # Nothing will take them from the queue.
                notes.write_status(workspace.store, before)
    if refusals:
        raise refusals[0]
    return len(queued)


def run_stage(
    workspace: Workspace, actor: Actor, name: str, stage: Stage, connections: Connections
) -> Status | None:
    """One Airflow task. None when there is nothing for the next stage to do, so its asset stays as it is."""
    actor.require(Role.STEWARD, "run a load", name)
    if (load := _feed_load(workspace, name) if "." in name else find_load(workspace, name)) is None:
        return None
    with _turn(workspace, load, _PATIENCE, connections) as stages:
        if stages is None:  # Whoever has it takes it on from there.
            return None
        resumes_at = stages.resumes_at()
        if stage == "freeze":
            # A busy feed would never be published if each delivery began the run again.
            if not (load.feed and resumes_at) or stages.status.waits_for_a_person:
                stages.run(stage)
            return stages.status if stages.resumes_at() else None
        if resumes_at == stage:
            stages.run(stage)
        # A try that died after its work, and before Airflow heard of it, has left only the asset to mark.
        is_past = stages.status.next_stage == ("publish" if stage == "stage" else None)
        return stages.status if is_past else None


def feeds_waiting_for(workspace: Workspace, actor: Actor, stage: Stage) -> list[str]:
    actor.require(Role.VIEWER, "see loads")
    if stage == "freeze":
        return [feed for feed in notes.due_feeds(workspace.store) if _is_free(workspace, feed)]
    stages = ("stage", "publish") if stage == "stage" else (stage,)
    statuses = notes.statuses(workspace.store).values()
    return [s.name for s in statuses if "." in s.name and s.next_stage in stages and not s.waits_for_a_person]


def keep_feeds_loaded(workspace: Workspace, actor: Actor) -> None:
    """The tick's chore, where no Airflow does it. A long load goes on behind the tick's other work."""
    if notes.has_airflow(workspace.settings):
        return
    feeds = feeds_waiting_for(workspace, actor, "freeze")
    if loads := [load for feed in feeds if (load := _feed_load(workspace, feed))]:
        _in_background(workspace, loads).join(_TICK_WAITS)


def _is_free(workspace: Workspace, name: str) -> bool:
    return not is_leased(workspace.store, notes.lease_name(name))


def _feed_load(workspace: Workspace, feed: str) -> Load | None:
    """A feed with no table, or not confirmed, is due again when its contract changes."""
    state = workspace.ledger.state(feed)
    if catalog.is_confirmed(state) and (load := catalog.feed_load(workspace.settings, state.contract)):
        return load
    notes.clear_due(workspace.store, feed, state.number)
    return None


def _chosen(workspace: Workspace, actor: Actor, names: Collection[str], action: str) -> list[Load]:
    actor.require(Role.STEWARD, "run loads")
    for name in names:
        actor.require(Role.STEWARD, "run a load", name)
    loads = [find_load(workspace, name) for name in dict.fromkeys(names)] or all_loads(workspace, actor)
    for load in loads:
        record_deed(
            workspace.store,
            Deed(by=workspace.author(actor), action=action, subject=load.name, feed=load.feed),
        )
    return loads


def _queue(workspace: Workspace, load: Load, *, retry: bool) -> tuple[Stage, Status] | None:
    """Gives the stage that it waits for, and its status until now. None if it is running."""
    store, now = workspace.store, workspace.now()
    with leased(store, notes.lease_name(load.name), 0) as is_ours:
        if not is_ours:
            return None
        before = notes.read_status(store, load.name) or Status(name=load.name, at=now)
        stage = _failed_stage(workspace, load, before) if retry else "freeze"
        notes.write_status(store, before.but(stage=stage, state="queued", error="", at=now))
        if load.feed:
            notes.mark_due(store, load.feed, 0)
        return stage, before


def _failed_stage(workspace: Workspace, load: Load, status: Status) -> Stage:
    snapshot = notes.read_snapshot(workspace.store, load.name)
    if snapshot is None or snapshot.definition != load.definition:
        return "freeze"
    if load.feed and workspace.ledger.state(load.feed).number != snapshot.log_number:
        return "freeze"  # The steward may have withdrawn the very file that failed.
    return status.next_stage or "freeze"


@contextmanager
def _turn(
    workspace: Workspace, load: Load, patience: float, connections: Connections | None = None
) -> Iterator["Stages | None"]:
    from feedgate.loading.stages import Stages

    with leased(workspace.store, notes.lease_name(load.name), patience) as is_ours:
        yield (
            Stages(workspace.settings, workspace.ledger, load, workspace.now, connections)
            if is_ours
            else None
        )


def _run_whole(workspace: Workspace, load: Load, patience: float, *, fresh: bool, retry: bool) -> Outcome:
    with _turn(workspace, load, patience) as stages:
        if stages is None:
            return Outcome(load, None, LoadUnavailableError(f"{load.name} is being loaded by someone else."))
        resumed_at = None
        if not fresh and (retry or not stages.status.waits_for_a_person):
            resumed_at = stages.resumes_at()
        if load.feed and _failed_stage(workspace, load, stages.status) == "freeze":
            resumed_at = None
        try:
            try:
                _run_from(stages, resumed_at or "freeze")
            except StaleSnapshotError:
                _run_from(stages, "freeze")
        except FeedgateError as error:
            return Outcome(load, stages.status, error, resumed_at)
        return Outcome(load, stages.status, None, resumed_at)


def _run_from(stages: "Stages", stage: Stage | None) -> None:
    while stage:
        stages.run(stage)
        stage = stages.status.next_stage


def _run_all(
    workspace: Workspace,
    loads: Sequence[Load],
    patience: float,
    *,
    fresh: bool = False,
    retry: bool = False,
    on_outcome: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    lock = threading.Lock()

    def run(load: Load) -> Outcome:
        try:
            outcome = _run_whole(workspace, load, patience, fresh=fresh, retry=retry)
        except FeedgateError as error:  # The store refused the lease or the status.
            outcome = Outcome(load, None, error)
        if on_outcome:
            with lock:
                on_outcome(outcome)
        return outcome

    pool = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="load")
    try:
        return list(pool.map(run, loads))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_background(workspace: Workspace, loads: Sequence[Load]) -> threading.Thread:
    """Goes on when the tab that asked for it closes. Each load's status has its outcome."""
    thread = threading.Thread(target=_run_all, args=(workspace, loads, 1.0), name="loads")
    thread.start()
    return thread
