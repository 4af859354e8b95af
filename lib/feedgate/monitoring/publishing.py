"""The figures that go to CloudWatch, by way of the outbox."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from pydantic import ConfigDict, TypeAdapter

from feedgate.ledger.events import Entry, Judged
from feedgate.ledger.file_rows import FileRow, row_of_delivery
from feedgate.ledger.records import Message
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
    """Only what the entry adds, so that a file that is judged again is not counted again."""
    if not settings.cloudwatch.enabled:
        return
    points: list[Point] = []
    for delivery_id in (event.arrival.id for event in entry.events if isinstance(event, Judged)):
        earlier = before.deliveries.get(delivery_id)
        told = {point.name for point in _points(row_of_delivery(after.feed, earlier))} if earlier else ()
        row = row_of_delivery(after.feed, after.deliveries[delivery_id])
        points += [point for point in _points(row) if point.name not in told]
    if points:
        yield points_message(entry.nonce, entry.by.at, points, after.feed)


def _points(row: FileRow) -> Iterator[Point]:
    if row.passed_at is not None:
        yield Point("FileProcessed", row.passed_at, 1)
        yield Point("RowsProcessed", row.passed_at, row.passed_rows)
        yield Point("BytesProcessed", row.passed_at, row.size)
        yield Point("TimeToProcessed", row.passed_at, max(0, row.passed_at - row.arrived_at))
    if row.judged_at is not None and (row.first_cause or row.status == "duplicate"):
        yield Point("FileFailed" if row.first_cause else "FileDuplicate", row.judged_at, 1)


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
