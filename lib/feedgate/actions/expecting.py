"""What did not arrive, what arrived unlike itself, and a steward's answers to both."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import partial

from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.feed_names import check_feed_name
from feedgate.intake.finishing import commit_decision
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Decided, Event
from feedgate.ledger.records import Delivery
from feedgate.ledger.sketches import UNUSUAL
from feedgate.ledger.state import FeedState
from feedgate.monitoring.deadlines import LOOKBACK, Expected, indexed_outcomes, recent_dues
from feedgate.monitoring.schedule import dues

_UNUSUAL_DAYS = 7


def visible_states(workspace: Workspace, actor: Actor, feeds: Collection[str] = ()) -> dict[str, FeedState]:
    """Of `feeds`, if any are named."""
    states = workspace.seen_by(actor).states().items()
    return {feed: state for feed, state in states if not feeds or feed in feeds}


def recent_outcomes(
    workspace: Workspace, actor: Actor, feeds: Collection[str] = ()
) -> dict[str, list[Expected]]:
    """For each feed with a deadline, oldest first."""
    index, states = workspace.seen_by(actor), visible_states(workspace, actor, feeds)
    now = workspace.now().replace(second=0, microsecond=0)  # Files fall due on the minute.
    wanted = {
        feed: index.memo.answer(state, "recent dues", now, partial(recent_dues, state, now))
        for feed, state in states.items()
    }
    return indexed_outcomes(index, states, wanted, "recent")


def late_feeds(workspace: Workspace, actor: Actor) -> dict[str, list[Expected]]:
    found = recent_outcomes(workspace, actor).items()
    return {feed: late for feed, results in found if (late := [one for one in results if one.is_open])}


def excusable(state: FeedState, now: datetime) -> list[date]:
    """The data dates that are due in the month before and after `now`, newest first."""
    near = (*recent_dues(state, now), *dues(state, now, now + LOOKBACK))
    return sorted({due.data_date for due in near}, reverse=True)


def excuse(workspace: Workspace, actor: Actor, feed: str, days: Collection[date], reason: str) -> None:
    """No file is expected for those data dates, and the scorecard leaves them out."""
    actor.require(Role.STEWARD, "excuse a day", feed)
    if not (days and reason.strip()):
        raise InvalidRequestError("Choose a day, and say why it is excused.")

    def decide(state: FeedState) -> list[Event]:
        if not any(version.contract.deadline for version in state.versions):
            raise InvalidRequestError(f"{feed} has no deadline, so there is nothing to excuse.")
        done = {decision.detail for decision in state.decisions if decision.kind == "excused"}
        new = sorted({str(day) for day in days} - done)
        return [Decided(kind="excused", ids=(), reason=reason.strip(), detail=day) for day in new]

    commit_decision(workspace, check_feed_name(feed), workspace.author(actor), decide)


def unusual_deliveries(workspace: Workspace, actor: Actor) -> dict[str, list[Delivery]]:
    """Those of the last week that passed with a flag, and that no one has looked at. Oldest first."""
    states = visible_states(workspace, actor)
    since = workspace.now().timestamp() - _UNUSUAL_DAYS * 86_400
    sql = """SELECT feed, list(id ORDER BY passed_at) FROM files
             WHERE is_unusual AND status = 'passed' AND passed_at > ? GROUP BY feed ORDER BY feed"""
    found = {}
    for feed, ids in workspace.seen_by(actor).query(sql, [since]):
        if state := states.get(feed):
            seen = {i for d in state.decisions if d.kind == "acknowledged" for i in d.ids}
            flagged = (state.deliveries[i] for i in ids if i not in seen and i in state.deliveries)
            found[feed] = [delivery for delivery in flagged if UNUSUAL not in delivery.waived]
    return {feed: deliveries for feed, deliveries in found.items() if deliveries}


def acknowledge(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str]) -> None:
    actor.require(Role.STEWARD, "accept an unusual delivery", feed)

    def decide(state: FeedState) -> list[Event]:
        return [Decided(kind="acknowledged", ids=tuple(state.delivery(i).id for i in ids))]

    commit_decision(workspace, check_feed_name(feed), workspace.author(actor), decide)
