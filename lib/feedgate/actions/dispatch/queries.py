"""What was asked of GitHub, and what came of it. Nothing here asks GitHub itself."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from feedgate.actions.dispatch.owing import id_of_cause, schema_version
from feedgate.actions.dispatch.records import CHANNEL, Dispatch, State, id_start
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import NotFoundError
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope
from feedgate.outbox.view import ChannelView

_PATIENCE_SECONDS = 15 * 60  # A shorter outage needs no one.
_LONGEST_ID = 40


def list_dispatches(
    workspace: Workspace, actor: Actor, feed: str | None = None, most: int | None = None
) -> list[Dispatch]:
    """Newest first: all that are open, and the `most` that ended last."""
    actor.require(Role.VIEWER, "see dispatches", feed)
    start = id_start(feed) if feed else ""
    found = _visible(actor, _view(workspace).all(lambda id_: id_.startswith(start), most))
    return [dispatch for dispatch in found if feed in (None, dispatch.feed)]


def find_dispatch(workspace: Workspace, actor: Actor, dispatch_id: str) -> Dispatch:
    is_an_id = dispatch_id.isascii() and 0 < len(dispatch_id) <= _LONGEST_ID
    if not (envelope := is_an_id and Outbox(workspace.store).get(CHANNEL, dispatch_id)):
        raise NotFoundError(f"There is no dispatch {dispatch_id}.")
    actor.require(Role.VIEWER, "see a dispatch", envelope.message.feed)
    return Dispatch.of(envelope)


def dispatches_of_file(
    workspace: Workspace, actor: Actor, state: FeedState, delivery: Delivery
) -> list[Dispatch]:
    """Its own, and that of the schema under which it passed."""
    actor.require(Role.VIEWER, "see dispatches", state.feed)
    version = (
        schema_version(state, delivery.last.contract_version or 0)
        if delivery.last.outcome == "passed"
        else None
    )
    start, of_schema = (
        id_start(state.feed, delivery.id),
        version and id_of_cause(version, version.delivery_id),
    )
    return _visible(actor, _view(workspace).all(lambda id_: id_ == of_schema or id_.startswith(start)))


def stuck_dispatches(workspace: Workspace, actor: Actor) -> list[list[Dispatch]]:
    """Those that need a person, grouped by cause: refused, failed, or waiting out a long outage."""
    actor.require(Role.VIEWER, "see dispatches")
    groups: dict[tuple[State, str], list[Dispatch]] = {}
    for dispatch in _visible(actor, _view(workspace).open()):
        envelope = dispatch.envelope
        is_overdue = (workspace.now() - dispatch.at).total_seconds() > _PATIENCE_SECONDS
        is_held_up = dispatch.state == "waiting" and envelope.error and is_overdue
        if envelope.state == "stuck" or dispatch.state == "refused" or is_held_up:
            groups.setdefault((dispatch.state, envelope.error), []).append(dispatch)
    return list(groups.values())


def dispatches_since(workspace: Workspace, actor: Actor, since: datetime) -> list[Dispatch]:
    """Those that were owed since then, newest first."""
    actor.require(Role.VIEWER, "see dispatches")
    return [d for d in _visible(actor, _view(workspace).all(since=since)) if d.at >= since]


@lru_cache(4)
def _view(workspace: Workspace) -> ChannelView:
    return ChannelView(Outbox(workspace.store), CHANNEL)


def _visible(actor: Actor, envelopes: Iterable[Envelope]) -> list[Dispatch]:
    found = [Dispatch.of(envelope) for envelope in envelopes if actor.covers(envelope.message.feed or "")]
    return sorted(found, key=lambda dispatch: (dispatch.at, dispatch.order.version), reverse=True)
