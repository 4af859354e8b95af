"""What pages ask about loads. The answers come from the store: no page opens a source or a target."""

from dataclasses import dataclass
from typing import Literal

from feedgate.core.actor import Actor, Role
from feedgate.intake.workspace import Workspace
from feedgate.ledger.state import FeedState
from feedgate.loading import catalog, notes
from feedgate.loading.catalog import Load
from feedgate.loading.records import Published, Status
from feedgate.store.lease import is_leased

Condition = Literal["loaded", "loading", "load_queued", "load_failed", "behind", "not_loaded", "draft"]
_CUT_OFF = "Its worker stopped in the middle. A retry goes on from where it was."
_FIRST: tuple[Condition, ...] = (
    "load_failed",
    "loading",
    "load_queued",
    "behind",
    "not_loaded",
    "draft",
    "loaded",
)


@dataclass(frozen=True, slots=True)
class LoadView:
    load: Load
    condition: Condition
    status: Status | None
    files_behind: int = 0  # Deliveries that the table lacks, or should no longer have.


def load_views(workspace: Workspace, actor: Actor) -> list[LoadView]:
    """Those that need a person come first."""
    actor.require(Role.VIEWER, "see loads")
    loads: list[tuple[Load, FeedState | None]] = [
        (load, None) for load in catalog.table_loads(workspace.settings).values()
    ]
    for state in workspace.index.states().values():
        if load := catalog.feed_load(workspace.settings, state.contract):
            loads.append((load, state))
    statuses = notes.statuses(workspace.store) if loads else {}
    views = [
        _view(workspace, load, statuses.get(load.name), state)
        for load, state in loads
        if actor.covers(load.name)
    ]
    return sorted(views, key=lambda view: (_FIRST.index(view.condition), view.load.name))


def feed_view(workspace: Workspace, actor: Actor, state: FeedState) -> LoadView | None:
    actor.require(Role.VIEWER, "see loads", state.feed)
    load = catalog.feed_load(workspace.settings, state.contract)
    return _view(workspace, load, notes.read_status(workspace.store, state.feed), state) if load else None


def _behind(state: FeedState, load: Load, published: Published | None) -> int:
    should, has = catalog.wanted(state, load.mode), published.deliveries if published else {}
    return len({id for id, _ in should.items() ^ has.items()})


def _view(workspace: Workspace, load: Load, status: Status | None, state: FeedState | None) -> LoadView:
    if status and status.state == "new":
        status = None
    if status and status.published and status.published.table != load.destination:
        status = status.but(published=None)
    if state and not catalog.is_confirmed(state):
        return LoadView(load, "draft", status)
    published = status.published if status else None
    behind = 0
    if state:
        behind = workspace.index.memo.answer(
            state, "behind", published, lambda: _behind(state, load, published)
        )
    if status and status.state == "running" and not is_leased(workspace.store, notes.lease_name(load.name)):
        status = notes.read_status(workspace.store, load.name) or status  # It may have ended just now.
        if status.state == "running":
            status = status.but(state="failed", error=_CUT_OFF, retryable=True)
    condition: Condition = "loaded"
    if status and status.next_stage:
        condition = (
            "load_failed"
            if status.state == "failed"
            else "load_queued"
            if status.state == "queued"
            else "loading"
        )
    elif published is None:
        condition = "not_loaded"
    elif behind or published.definition != load.definition:
        condition = "behind"
    return LoadView(load, condition, status, behind)
