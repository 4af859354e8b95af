"""The figures that go to CloudWatch, by way of the outbox."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from pydantic import ConfigDict, TypeAdapter

from feedgate.ledger.events import Entry, Judged
from feedgate.ledger.records import Delivery, Message, Outcome
from feedgate.ledger.state import FeedState
from feedgate.outbox.envelope import Envelope
from feedgate.settings import CloudWatchSettings, Settings

if TYPE_CHECKING:
    from feedgate.services.cloudwatch import CloudWatch, Datum

CHANNEL = "cloudwatch"
UNITS = {
    "FileProcessed": "Count",
    "FileFailed": "Count",
    "FileDuplicate": "Count",
    "RowsProcessed": "Count",
    "BytesProcessed": "Bytes",
    "TimeToProcessed": "Seconds",
    "Backlog": "Count",
    "OldestWaitingAge": "Seconds",
    "FeedsLate": "Count",
    "FilesHeld": "Count",
}


class Point(NamedTuple):
    name: str
    at: float
    value: float


_POINTS = TypeAdapter(list[Point], config=ConfigDict(defer_build=True))


def points_message(
    message_id: str, at: datetime, points: Sequence[Point], feed: str | None = None
) -> Message:
    return Message(
        id=message_id, channel=CHANNEL, at=at, feed=feed, payload={"points": [[*p] for p in points]}
    )


def points_owed(settings: Settings, before: FeedState, entry: Entry, after: FeedState) -> Iterator[Message]:
    """Only what the entry adds, so that a file that is judged again, in any feed, is not counted again."""
    if not settings.cloudwatch.enabled:
        return
    points: list[Point] = []
    for delivery_id in (event.arrival.id for event in entry.events if isinstance(event, Judged)):
        delivery = after.deliveries[delivery_id]
        earlier = {*delivery.arrival.outcomes_elsewhere, *(each.outcome for each in delivery.attempts[:-1])}
        points += _points(delivery, earlier)
    if points:
        yield points_message(entry.nonce, entry.by.at, points, after.feed)


def _points(delivery: Delivery, earlier: Collection[Outcome]) -> Iterator[Point]:
    """Its first verdict counts, and its first pass."""
    outcome, at = delivery.last.outcome, delivery.last.by.at.timestamp()
    if outcome == "passed" and outcome not in earlier:
        yield Point("FileProcessed", at, 1)
        yield Point("RowsProcessed", at, delivery.passed_rows)
        yield Point("BytesProcessed", at, delivery.size)
        yield Point("TimeToProcessed", at, max(0, at - delivery.arrival.arrived_at.timestamp()))
    elif not earlier:
        yield Point("FileFailed" if outcome == "failed" else "FileDuplicate", at, 1)


def publish(
    settings: CloudWatchSettings, client: "CloudWatch", due: Sequence[Envelope], now: datetime
) -> Iterator[Envelope]:
    """Whole envelopes to a call, so that a failed call repeats nothing that another has put."""
    from feedgate.services.cloudwatch import OLDEST_PUT, VALUES_A_CALL

    data: list[Datum] = []
    carried: list[Envelope] = []
    for envelope in due:
        own = [
            datum for datum in _data(settings, envelope.message) if datum.at > (now - OLDEST_PUT).timestamp()
        ]
        if not own:
            yield envelope.but(state="cancelled", error="CloudWatch takes nothing older than two weeks.")
            continue
        if len(data) + len(own) > VALUES_A_CALL:
            client.put(data)
            yield from (done.sent(now) for done in carried)
            data, carried = [], []
        data += own
        carried.append(envelope)
    client.put(data)
    yield from (done.sent(now) for done in carried)


def _data(settings: CloudWatchSettings, message: Message) -> Iterator["Datum"]:
    from feedgate.services.cloudwatch import Datum, Series

    for name, at, value in _POINTS.validate_python(message.payload["points"]):
        yield Datum(Series(name), UNITS[name], at, value)
        if settings.per_feed and message.feed:  # CloudWatch adds nothing up, so the total goes as well.
            yield Datum(Series(name, (("Feed", quote(message.feed)),)), UNITS[name], at, value)
