"""What loads note in the store: each one's status and snapshot, and which feeds have news.

A feed leaves a marker when its rows change, so that finding the work costs one listing and no feed's log.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache, partial

from feedgate.core.threads import side_by_side
from feedgate.ledger.identity import digest
from feedgate.ledger.state import FeedState
from feedgate.loading.records import Snapshot, Status
from feedgate.services.airflow import connect
from feedgate.settings import Settings
from feedgate.store import layout
from feedgate.store.protocol import ObjectInfo, Store

_STATUS = layout.LOADS + "status/"
_SNAPSHOTS = layout.LOADS + "snapshots/"
_DUE = layout.LOADS + "due/"
_NEWS = layout.LOADS + "news/"


def has_airflow(settings: Settings) -> bool:
    """Airflow's workers need no address of it, and are known by a variable that it sets for each task."""
    return "AIRFLOW_CTX_DAG_ID" in os.environ or connect(settings.airflow) is not None


def lease_name(name: str) -> str:
    return f"load@{name}"


def read_status(store: Store, name: str) -> Status | None:
    blob = store.read(_STATUS + name)
    return Status.model_validate_json(blob.data) if blob else None


def write_status(store: Store, status: Status) -> None:
    store.write(_STATUS + status.name, status.model_dump_json().encode())


def statuses(store: Store) -> dict[str, Status]:
    """One listing, and a read for each that has changed."""
    listed = (info for info in store.list(_STATUS) if "/." not in info.key)
    return {status.name: status for status in side_by_side(partial(_status_at, store), listed) if status}


@lru_cache(maxsize=2048)
def _status_at(store: Store, info: ObjectInfo) -> Status | None:
    return read_status(store, info.key.removeprefix(_STATUS))


def snapshot_folder(name: str) -> str:
    return f"{_SNAPSHOTS}{name}/"


def read_snapshot(store: Store, name: str) -> Snapshot | None:
    blob = store.read(f"{snapshot_folder(name)}plan.json")
    return Snapshot.model_validate_json(blob.data) if blob else None


def write_snapshot(store: Store, name: str, snapshot: Snapshot) -> None:
    store.write(f"{snapshot_folder(name)}plan.json", snapshot.model_dump_json().encode())


def delete_snapshot(store: Store, name: str) -> None:
    store.delete(f"{snapshot_folder(name)}plan.json")  # First: parts without a plan mislead no one.
    for info in list(store.list(snapshot_folder(name))):
        store.delete(info.key)


def mark_changed(store: Store, settings: Settings, state: FeedState, touched: Collection[str]) -> None:
    """After the clean files of `touched` are in place, and before the log says so: a crash loses no marker."""
    if state.contract.load.target:
        mark_due(store, state.feed, state.number)
    live = sorted(f"{d.id}.{d.last.entry}" for d in map(state.delivery, touched) if d.is_live)
    if live and has_airflow(settings):
        store.write(f"{_NEWS}{state.feed}/{digest(text := ' '.join(live))}", text.encode())


def mark_due(store: Store, feed: str, log_number: int) -> None:
    store.write(f"{_DUE}{feed}/{log_number}", b"")


def due_feeds(store: Store) -> list[str]:
    return sorted(_by_feed(store.list(_DUE)))


def is_due(store: Store, feed: str) -> bool:
    return bool(_by_feed(store.list(f"{_DUE}{feed}/")))


def clear_due(store: Store, feed: str, log_number: int) -> None:
    for info in _by_feed(store.list(f"{_DUE}{feed}/")).get(feed, ()):
        if int(info.key.rpartition("/")[2]) <= log_number:
            store.delete(info.key)


def news(store: Store, feed: str | None = None) -> dict[str, list[ObjectInfo]]:
    """The accepted deliveries that Airflow has not been told of, as markers to delete when it has."""
    return _by_feed(store.list(f"{_NEWS}{feed}/" if feed else _NEWS))


def deliveries_of(store: Store, markers: Iterable[ObjectInfo]) -> list[str]:
    blobs = filter(None, side_by_side(store.read, (marker.key for marker in markers)))
    return sorted({name.partition(".")[0] for blob in blobs for name in blob.data.decode().split()})


def _by_feed(markers: Iterable[ObjectInfo]) -> dict[str, list[ObjectInfo]]:
    found = defaultdict(list)
    for info in markers:
        *_, feed, name = info.key.split("/")
        if not name.startswith("."):
            found[feed].append(info)
    return found
