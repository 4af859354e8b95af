"""One worker's turn at a feed: clear up after the last, then judge in batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from threading import Lock
from typing import Literal

from feedgate.core.errors import FeedgateError
from feedgate.core.problems import Problem
from feedgate.intake.arrivals import Task
from feedgate.intake.batch import Batch
from feedgate.intake.faults import describe, faulted
from feedgate.intake.finishing import MARKER_SUFFIX, finish
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED, Done, Event, Faulted, Judged, TookOver
from feedgate.ledger.records import Author, Delivery
from feedgate.ledger.state import FeedState
from feedgate.store import layout
from feedgate.store.lease import LEASE_SECONDS, leased
from feedgate.store.protocol import ObjectInfo

BATCH_FILES = 50
BATCH_BYTES = 128 * 1024**2
DEATHS_BEFORE_PARKING = 3
_ONE_SUSPECT_AT_A_TIME = Lock()  # Across feeds, so that a file is not set apart for what another did.
_PARKED = (
    "Workers died again and again while reading this file, so it is set apart. "
    "Check their memory and disk, then try it again."
)


@dataclass(frozen=True, slots=True)
class Result:
    """What came of one file."""

    feed: str
    id: str
    key: str
    outcome: Literal["passed", "duplicate", "failed", "fault", "skipped"]
    message: str = ""
    row_count: int = 0
    problems: tuple[Problem, ...] = ()
    will_retry: bool = False

    @classmethod
    def of(cls, feed: str, delivery: Delivery) -> "Result":
        outcome = delivery.last.outcome
        message = delivery.problems[0].message if outcome == "failed" else ""
        return cls(feed, delivery.id, delivery.key, outcome, message, delivery.row_count, delivery.problems)

    def public(self) -> dict[str, object]:
        fields = {
            name: getattr(self, name) for name in ("id", "key", "feed", "outcome", "row_count", "message")
        }
        return fields | {"state": layout.place_of(self.key), "problems": [p.public() for p in self.problems]}


def work_on(
    workspace: Workspace,
    feed: str,
    by: Author,
    plan: Callable[[FeedState], Sequence[Task]],
    patience: float,
) -> Iterator[Result]:
    """`plan` chooses the files, oldest first, once the feed is ours. A fault is a result, not an exception."""
    try:
        with leased(workspace.store, feed, patience) as is_ours:
            if is_ours:
                state, tried = _recover(workspace, feed, by), set[str]()
                # A second round takes the files that waited behind one that has just been corrected.
                while planned := [task for task in plan(state) if task.key not in tried]:
                    for tasks in _batches(planned, state):
                        yield from _run_batch(workspace, feed, by, tasks)
                    if not state.contract.policy.wait_behind_failed:
                        break
                    tried |= {task.key for task in planned}
                    state = workspace.ledger.known_state(feed)
    except Exception as error:
        with suppress(FeedgateError):  # A store that is down cannot record that it is.
            _record(workspace, feed, by, error)
        yield Result(feed, WHOLE_FEED, "", "fault", describe(error), will_retry=True)


def unfinished_feeds(workspace: Workspace) -> set[str]:
    """The feeds with work in hand. Where no one has the lease, it was left by a worker that died."""
    items = (item for item in workspace.store.list(layout.WORK) if _is_abandoned(workspace, item))
    return {item.key.removeprefix(layout.WORK).partition("/")[0] for item in items}


def _is_abandoned(workspace: Workspace, item: ObjectInfo) -> bool:
    """A decision takes no lease, so its marker gets as long as a lease would."""
    age = (workspace.now() - item.modified).total_seconds()
    return not item.key.endswith(MARKER_SUFFIX) or age > LEASE_SECONDS


def _recover(workspace: Workspace, feed: str, by: Author) -> FeedState:
    store, ledger = workspace.store, workspace.ledger
    left = [item.key for item in store.list(f"{layout.WORK}{feed}/") if _is_abandoned(workspace, item)]
    state = ledger.state(feed)
    if left:
        state = ledger.commit(feed, by, lambda state: _takeover(state, left))
    if state.open:
        state = finish(workspace, state, by, list(state.open))
    elif left or WHOLE_FEED in state.faults:
        state = ledger.commit(feed, by, lambda _: [Done(entries=())])
        ledger.checkpoint(state)
    store.delete_all(left)
    return state


def _takeover(state: FeedState, left: Sequence[str]) -> list[Event]:
    committed = state.work_copies()
    names = (
        key.rpartition("/")[2] for key in left if key not in committed and not key.endswith(MARKER_SUFFIX)
    )
    return [TookOver(suspects=tuple(sorted({name.partition(".")[0] for name in names} - {""})))]


def _batches(tasks: Sequence[Task], state: FeedState) -> Iterator[list[Task]]:
    """A file that was in hand when a worker died goes alone, so that the next death names the right one."""
    batch: list[Task] = []
    for task in tasks:
        is_full = len(batch) == BATCH_FILES or sum(other.size for other in (*batch, task)) > BATCH_BYTES
        if batch and (is_full or task.id in state.deaths or batch[0].id in state.deaths):
            yield batch
            batch = []
        batch.append(task)
    if batch:
        yield batch


def _run_batch(workspace: Workspace, feed: str, by: Author, tasks: Sequence[Task]) -> Iterator[Result]:
    state = workspace.ledger.known_state(feed)
    events: Sequence[Event]
    if (
        state.deaths.get(tasks[0].id, 0) > DEATHS_BEFORE_PARKING
    ):  # Its first death may have been a neighbour's.
        events = [Faulted(id=tasks[0].id, key=tasks[0].key, message=_PARKED, retry_at=None)]
        workspace.ledger.checkpoint(workspace.ledger.commit(feed, by, lambda _: events))
    else:
        turn = _ONE_SUSPECT_AT_A_TIME if tasks[0].id in state.deaths else nullcontext()
        with turn, Batch(workspace, feed, tasks) as batch:
            committed = batch.commit(state, by)
            state, events = committed.state, committed.events
            if events:
                mine = [state.number] if state.number in state.open else []
                state = finish(workspace, state, by, mine, committed.clean_files)
    for event in events:
        if isinstance(event, Judged):
            yield Result.of(feed, state.deliveries[event.arrival.id])
        elif isinstance(event, Faulted):
            yield Result(feed, event.id, event.key, "fault", event.message, will_retry=bool(event.retry_at))


def _record(workspace: Workspace, feed: str, by: Author, error: Exception) -> None:
    now = workspace.now()
    state = workspace.ledger.commit(
        feed, by.but(at=now), lambda state: [faulted(state, WHOLE_FEED, "", error, now)]
    )
    workspace.ledger.checkpoint(state)
