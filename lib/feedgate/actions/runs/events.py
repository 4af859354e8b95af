"""Completion events. A run that we start leaves a watch in the store, which outlives tabs and restarts."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import JsonValue

from feedgate.core.errors import ServiceUnavailableError
from feedgate.core.record import Record
from feedgate.intake.workspace import Workspace
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Author
from feedgate.services.airflow import Run
from feedgate.store import layout
from feedgate.store.lease import leased
from feedgate.store.records import read_record, read_records, record_keys, swap_record, write_record

_WATCHES, _EVENTS = f"{layout.RUNS}watches/", f"{layout.RUNS}events/"
_LEASE_PATIENCE = 35.0  # Just above the life of a dead holder's lease.


class Watch(Record):
    """Stored: a new field needs a default."""

    dag_id: str
    run_id: str
    by: Author
    retried: tuple[datetime, ...] = ()  # The endings after which it was retried by itself.
    cancelled_by: str | None = None


class Completion(Record):
    """One ending of a run. Stored for good: a new field needs a default."""

    id: str
    name: str
    dag_id: str
    run_id: str
    state: Literal["success", "failed"]
    started_by: str
    started_at: datetime | None
    ended_at: datetime
    seconds: float | None
    conf: dict[str, JsonValue]
    result: JsonValue = None
    retries: int = 0
    cancelled_by: str | None = None

    @property
    def succeeded(self) -> bool:
        return self.state == "success"


def watch_run(workspace: Workspace, dag_id: str, run_id: str, by: Author) -> None:
    """Call it before the run is asked for, so that no crash can leave a run unwatched. Safe to repeat."""
    swap_record(workspace.store, _watch_key(dag_id, run_id), Watch(dag_id=dag_id, run_id=run_id, by=by))


def read_watch(workspace: Workspace, dag_id: str, run_id: str) -> Watch | None:
    return read_record(workspace.store, Watch, _watch_key(dag_id, run_id))


def save_watch(workspace: Workspace, watch: Watch) -> None:
    write_record(workspace.store, _watch_key(watch.dag_id, watch.run_id), watch)


def drop_watch(workspace: Workspace, dag_id: str, run_id: str) -> None:
    workspace.store.delete(_watch_key(dag_id, run_id))


def watches(workspace: Workspace) -> list[Watch]:
    """One request when no run of ours is going."""
    return read_records(workspace.store, Watch, record_keys(workspace.store, _WATCHES))


@contextmanager
def alone_with(workspace: Workspace, dag_id: str, run_id: str) -> Iterator[None]:
    """Keeps a person's retry or cancellation apart from the recording of the same run."""
    with leased(workspace.store, f"run-{digest(f'{dag_id} {run_id}')}", _LEASE_PATIENCE) as is_ours:
        if not is_ours:
            raise ServiceUnavailableError(
                f"Someone else is changing the run {run_id}. Try again in a minute."
            )
        yield


def ending_of(run: Run) -> datetime:
    """A run that is retried ends again, at another time."""
    return (run.ended_at or run.queued_at or run.due_at or datetime.fromtimestamp(0, UTC)).astimezone(UTC)


def event_id(run: Run) -> str:
    return digest(f"{run.dag_id} {run.run_id} {ending_of(run).isoformat()}")


def read_event(workspace: Workspace, run: Run) -> Completion | None:
    return read_event_at(workspace, _event_key(run))


def save_event(workspace: Workspace, run: Run, event: Completion) -> None:
    swap_record(workspace.store, _event_key(run), event)


def recent_event_keys(workspace: Workspace) -> set[str]:
    """Of the runs that ended yesterday or today."""
    today = workspace.now().astimezone(UTC)
    days = (today - timedelta(days=1), today)
    return {key for day in days for key in record_keys(workspace.store, f"{_EVENTS}{day:%Y-%m-%d}/")}


def read_event_at(workspace: Workspace, key: str) -> Completion | None:
    return read_record(workspace.store, Completion, key)


def _watch_key(dag_id: str, run_id: str) -> str:
    return f"{_WATCHES}{digest(f'{dag_id} {run_id}')}.json"


def _event_key(run: Run) -> str:
    return f"{_EVENTS}{ending_of(run):%Y-%m-%d}/{event_id(run)}.json"
