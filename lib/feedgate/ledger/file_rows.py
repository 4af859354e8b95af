"""One row for each file, whether or not the ledger has a record of it."""

from datetime import date, datetime
from typing import Literal, NamedTuple

from feedgate.core.feed_names import read_path
from feedgate.ledger.identity import delivery_id, why_not_taken
from feedgate.ledger.records import Delivery, Outcome, Standing
from feedgate.ledger.routes import Routes
from feedgate.ledger.sketches import UNUSUAL
from feedgate.store import layout
from feedgate.store.protocol import ObjectInfo

# `unrecorded` is a file that another tool put in processed/ or failed/.
Status = Outcome | Standing | Literal["waiting", "not_taken", "unrecorded"]

# Times are kept as seconds, since DuckDB needs an extension to work with zones.
TABLE = """
    id VARCHAR, feed VARCHAR, key VARCHAR, place VARCHAR, status VARCHAR, size BIGINT, arrived_at DOUBLE,
    data_date DATE, attempts INTEGER, judged_at DOUBLE, passed_at DOUBLE, row_count BIGINT, cause VARCHAR,
    cause_columns VARCHAR, message VARCHAR, standing_since DOUBLE, archived BOOLEAN, gone BOOLEAN,
    period VARCHAR, first_cause VARCHAR, released_at DOUBLE, is_unusual BOOLEAN, set_aside BIGINT
"""


class FileRow(NamedTuple):
    id: str
    feed: str
    key: str
    place: str
    status: Status
    size: int
    arrived_at: float
    data_date: date | None
    attempts: int = 0
    judged_at: float | None = None  # Its first verdict.
    passed_at: float | None = None
    row_count: int | None = None
    cause: str | None = None
    cause_columns: str = ""  # Joined by NULs, since a name can hold anything else.
    message: str = ""
    standing_since: float | None = None
    archived: bool = False
    gone: bool = False
    period: str | None = None
    first_cause: str | None = None  # Set if its first verdict was a failure.
    released_at: float | None = None  # When that failure ended: it passed, or was corrected or dismissed.
    is_unusual: bool = False
    set_aside: int = 0

    @property
    def passed_rows(self) -> int:
        return (self.row_count or 0) - self.set_aside

    @property
    def columns_of_cause(self) -> tuple[str, ...]:
        return split_columns(self.cause_columns)


def split_columns(joined: str) -> tuple[str, ...]:
    return tuple(filter(None, joined.split("\0")))


def row_of_delivery(feed: str, delivery: Delivery) -> FileRow:
    """A first load calls it for each delivery ever made, so the usual one costs as little as it can."""
    arrival, attempts, problems = delivery.arrival, delivery.attempts, delivery.problems
    first, cause = attempts[0], attempts[-1].cause
    judged_at = first.by.at.timestamp()
    return FileRow(
        arrival.id,
        feed,
        delivery.key,
        delivery.key.partition("/")[0],
        delivery.status,
        delivery.size,
        arrival.arrived_at.timestamp(),
        arrival.data_date,
        len(attempts),
        judged_at,
        judged_at if first.outcome == "passed" else _passed_at(delivery),
        delivery.row_count,
        cause.code if cause else None,
        "\0".join(cause.columns) if cause else "",
        next((p.message for p in problems if p.code == cause.code), "") if cause else "",
        _seconds(delivery.standing_since),
        period=arrival.period,
        first_cause=first.cause.code if first.cause else None,
        released_at=_seconds(_released_at(delivery)) if first.cause else None,
        is_unusual=bool(problems) and any(problem.code == UNUSUAL for problem in problems),
        set_aside=delivery.set_aside,
    )


def _passed_at(delivery: Delivery) -> float | None:
    return _seconds(next((each.by.at for each in delivery.attempts if each.outcome == "passed"), None))


def _released_at(delivery: Delivery) -> datetime | None:
    closed = None if delivery.is_held else delivery.standing_since
    return next((attempt.by.at for attempt in delivery.attempts if attempt.outcome != "failed"), closed)


def row_of_object(info: ObjectInfo, routes: Routes) -> FileRow:
    place = info.key.partition("/")[0]
    refusal = why_not_taken(info)
    return FileRow(
        delivery_id(info),
        "" if refusal else routes.feed_of(info.key),
        info.key,
        place,
        "not_taken" if refusal else "waiting" if place == "incoming" else "unrecorded",
        info.size,
        info.modified.timestamp(),
        read_path(layout.path_of(info.key)).day,
        message=refusal or "",
        archived=info.archived,
    )


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
