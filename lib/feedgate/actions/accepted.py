"""Finds the clean file that a pipeline downstream is waiting for."""

from datetime import UTC, datetime

from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.feed_names import check_feed_name
from feedgate.intake.workspace import Workspace
from feedgate.store.layout import clean_key


def accepted_clean_file(
    workspace: Workspace, actor: Actor, feed: str, data_date: str | None = None, after: str | None = None
) -> str | None:
    """Of the newest delivery whose rows count. `data_date` and `after` are ISO text, as templates give."""
    actor.require(Role.VIEWER, "see files", feed)
    check_feed_name(feed)
    day = None if data_date is None else _moment(data_date).date()
    since = None if after is None else _moment(after)
    wanted = [
        delivery
        for delivery in workspace.ledger.state(feed).deliveries.values()
        if delivery.is_live
        and day in (None, delivery.arrival.data_date)
        and (since is None or delivery.last.by.at > since)
    ]
    if not wanted:
        return None
    key = clean_key(feed, max(wanted, key=lambda delivery: delivery.arrival.age_order).id)
    return workspace.store.url(key) if workspace.store.stat(key) else None  # It follows the verdict.


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidRequestError(f"{text!r} is not a date or time such as 2026-01-15.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
