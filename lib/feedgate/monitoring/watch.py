"""What the tick remembers of each feed, so that it reads only those that have changed or have a file due."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from pydantic import ValidationError

from feedgate.contracts.watching import Recipients
from feedgate.core.record import Record
from feedgate.core.threads import side_by_side
from feedgate.ledger.format import LedgerError
from feedgate.ledger.log import Ledger
from feedgate.ledger.state import FeedState
from feedgate.monitoring.alarms import Alarm, Name
from feedgate.monitoring.alerts import Alert, late_alert
from feedgate.monitoring.deadlines import LOOKBACK, describe, outcomes, recent_dues
from feedgate.monitoring.routing import Service
from feedgate.monitoring.schedule import next_due
from feedgate.store import layout
from feedgate.store.protocol import Store

DAY = timedelta(days=1)
_TIME_TO_JUDGE = timedelta(minutes=10)  # For a file that lies in incoming/ when its deadline passes.


class Tally(NamedTuple):
    """First verdicts."""

    passed: int = 0
    duplicate: int = 0
    failed: int = 0


class FeedWatch(Record):
    head: str  # The version of the checkpoint that this was made from.
    checked_until: datetime
    look_at: datetime | None = None
    verdicts: dict[int, Tally] = {}  # Of the last day, by the minute.
    held: int = 0
    late: str = ""
    is_stopped: bool = False  # Its contract keeps files waiting, which is no backlog.
    recipients: Recipients = Recipients()


class Watch(Record):
    """All of it can be worked out again from the ledger."""

    at: datetime | None = None
    feeds: dict[str, FeedWatch] = {}
    alarms: dict[Name, Alarm] = {}
    digest_of: date | None = None
    services: tuple[Service, ...] = ()  # As the tick sees them: Airflow can have a connection of its own.


def read_watch(store: Store) -> tuple[Watch, str | None]:
    """With the tag to swap it by."""
    blob = store.read(layout.WATCH)
    with suppress(ValidationError):
        if blob:
            return Watch.model_validate_json(blob.data), blob.tag
    return Watch(), blob.tag if blob else None


def tally(feeds: Iterable[FeedWatch], since: datetime) -> Tally:
    first = since.timestamp() // 60
    counts = (counts for feed in feeds for minute, counts in feed.verdicts.items() if minute > first)
    return Tally(*map(sum, zip(*counts, strict=True)))


def look_at_feeds(
    ledger: Ledger, known: Mapping[str, FeedWatch], with_files_waiting: Iterable[str], now: datetime
) -> tuple[dict[str, FeedWatch], list[Alert]]:
    heads = {item.key.removeprefix(layout.HEADS): item.version for item in ledger.store.list(layout.HEADS)}
    feeds, waiting = {f: known[f] for f in heads if f in known}, set(with_files_waiting)
    alerts: list[Alert] = []

    def is_stale(feed: str) -> bool:
        seen = known.get(feed)
        return not seen or seen.head != heads[feed] or (seen.look_at is not None and seen.look_at <= now)

    def look(feed: str) -> None:
        # Overview shows a damaged log, and the other feeds must still be watched.
        with suppress(LedgerError):
            feeds[feed], alert = _look(ledger.state(feed), heads[feed], known.get(feed), feed in waiting, now)
            alerts.extend(filter(None, [alert]))

    side_by_side(look, [feed for feed in heads if not feed.startswith(".") and is_stale(feed)])
    return feeds, alerts


def _look(
    state: FeedState, head: str, before: FeedWatch | None, has_waiting: bool, now: datetime
) -> tuple[FeedWatch, Alert | None]:
    since = max(before.checked_until, now - LOOKBACK) if before else now - DAY
    late = [one for one in outcomes(state, recent_dues(state, now)) if one.is_open]
    # An hourly feed that stops is one alert a day.
    told = {one.due.data_date for one in late if one.due.late_at <= since}
    news = [one for one in late if one.due.data_date not in told]
    coming, until = next_due(state, now), now
    look_at = min(filter(None, (coming and coming.late_at, now + DAY if late else None)), default=None)
    if news and has_waiting and now < news[0].due.late_at + _TIME_TO_JUDGE:
        news, until, look_at = [], since, now
    contract, held = state.contract, state.held()
    watch = FeedWatch(
        head=head,
        checked_until=until,
        look_at=look_at,
        verdicts=_verdicts(state, now - DAY),
        held=len(held),
        late=describe(late),
        is_stopped=contract.status == "retired"
        or contract.policy.paused
        or (contract.policy.wait_behind_failed and bool(held)),
        recipients=contract.alerts,
    )
    return watch, late_alert(state.feed, news, now) if news else None


def _verdicts(state: FeedState, since: datetime) -> dict[int, Tally]:
    by_minute: dict[int, list[str]] = {}
    for delivery in state.deliveries.values():
        if (first := delivery.attempts[0]).by.at > since:
            by_minute.setdefault(int(first.by.at.timestamp() // 60), []).append(first.outcome)
    return {minute: Tally(*map(found.count, Tally._fields)) for minute, found in by_minute.items()}
