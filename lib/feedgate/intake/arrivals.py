"""What lies in `incoming/`, and which of it is due."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from threading import Lock

from feedgate.core.feed_names import day_first_in, is_passed_over, read_path
from feedgate.intake.workspace import Workspace
from feedgate.ledger.identity import delivery_id, digest, why_not_taken
from feedgate.ledger.records import Arrival
from feedgate.ledger.routes import read_routes
from feedgate.ledger.state import FeedState
from feedgate.store.layout import path_of
from feedgate.store.protocol import ObjectInfo

_LISTING_GOOD_FOR = 1.0  # Seconds.
_LISTINGS_APART = 10  # Times what one takes.


@dataclass(frozen=True, slots=True)
class Task:
    """A file to judge. It is dropped if someone else adds an attempt first."""

    arrival: Arrival
    source: ObjectInfo
    attempts: int = 0

    @property
    def id(self) -> str:
        return self.arrival.id

    @property
    def key(self) -> str:
        return self.source.key

    @property
    def size(self) -> int:
        return self.source.size

    def is_open(self, state: FeedState) -> bool:
        delivery = state.deliveries.get(self.id)
        return self.attempts == (len(delivery.attempts) if delivery else 0)


def list_incoming(workspace: Workspace) -> dict[str, list[ObjectInfo]]:
    """The data files in `incoming/`, by feed."""
    listed = workspace.store.list("incoming/")
    files = [info for info in listed if not is_passed_over(path_of(info.key)) and not why_not_taken(info)]
    by_feed: dict[str, list[ObjectInfo]] = {}
    if files:
        routes = read_routes(workspace.store)
        for info in files:
            by_feed.setdefault(routes.feed_of(info.key), []).append(info)
    return by_feed


class Listing:
    """What a run knows of `incoming/`. Its feeds share it, and it is listed again only where that pays."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, Lock()
        self._list()

    def files_of(self, state: FeedState) -> list[ObjectInfo]:
        with self._lock:
            # Another worker has had the feed since. One look costs less than a try at each file.
            is_overtaken = any(
                delivery_id(info) in state.deliveries for info in self.files.get(state.feed, ())
            )
            # In a burst more has landed, and one full batch costs less than two runs.
            if is_overtaken or time.monotonic() > self._good_until:
                self._list()
            return self.files.get(state.feed, [])

    def _list(self) -> None:
        started = time.monotonic()
        self.files = list_incoming(self._workspace)
        ended = time.monotonic()
        self._good_until = ended + max(_LISTING_GOOD_FOR, _LISTINGS_APART * (ended - started))


def seconds_until_whole(workspace: Workspace, info: ObjectInfo) -> float:
    if not workspace.store.settle_seconds:  # Nothing to wait for, even if the server's clock is ahead.
        return 0
    return max(0, workspace.store.settle_seconds - (workspace.now() - info.modified).total_seconds())


def arrivals_of(workspace: Workspace, state: FeedState, files: Sequence[ObjectInfo]) -> list[Arrival]:
    facts = [read_path(path_of(info.key)) for info in files]
    if any(fact.period and not fact.day for fact in facts):
        keys = chain((info.key for info in files), (d.arrival.origin for d in state.deliveries.values()))
        day_first = day_first_in(map(path_of, keys))
        facts = [read_path(path_of(info.key), day_first) for info in files]
    return [
        Arrival(
            id=delivery_id(info),
            origin=info.key,
            arrived_at=info.modified,
            data_date=fact.day or info.modified.astimezone(workspace.settings.timezone).date(),
            period=fact.period,
            sequence=fact.sequence,
        )
        for info, fact in zip(files, facts, strict=True)
    ]


def due_tasks(
    workspace: Workspace, state: FeedState, files: Sequence[ObjectInfo], *, retry_faults: bool = False
) -> list[Task]:
    """Oldest first."""
    moving = {move.source.key for move in state.moves()}
    files = [info for info in files if info.key not in moving and not seconds_until_whole(workspace, info)]
    tasks = [
        Task(arrival.but(id=_unused_id(arrival.id, state)), info)
        for info, arrival in zip(files, arrivals_of(workspace, state, files), strict=True)
    ]
    now = workspace.now()
    return in_order(
        task
        for task in tasks
        if not why_waiting(state, task.arrival) and is_due(state, task.id, now, retry_faults=retry_faults)
    )


def in_order(tasks: Iterable[Task]) -> list[Task]:
    return sorted(tasks, key=lambda task: task.arrival.age_order)


def is_due(state: FeedState, subject: str, now: datetime, *, retry_faults: bool = False) -> bool:
    """Whether a delivery, or the whole feed, is clear of back-off."""
    fault = state.faults.get(subject)
    return fault is None or (fault.retry_at is not None and (retry_faults or fault.retry_at <= now))


def why_waiting(state: FeedState, arrival: Arrival) -> str | None:
    """The contract's reason to leave a new file in `incoming/`."""
    contract = state.contract
    if contract.status == "retired":
        return "Its feed is retired. Bring the feed back to take it."
    if contract.policy.paused:
        return "Its feed is paused."
    if contract.policy.wait_behind_failed and (held := state.held()):
        first = held[0].arrival
        may_correct = arrival.covers_same_as(first) or arrival.origin == first.origin
        if not may_correct and arrival.age_order > first.age_order:
            return f"It waits behind {path_of(held[0].key)}, which failed."
    return None


def _unused_id(wanted: str, state: FeedState) -> str:
    """S3 lists times in seconds, so the same bytes sent twice within one can look like a finished delivery."""
    while wanted in state.deliveries:
        wanted = digest(wanted)
    return wanted
