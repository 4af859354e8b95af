"""What is worth telling someone, and how several such things read as one message."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal
from urllib.parse import urlencode

from feedgate.contracts.checking import SCHEMA_QUESTIONS
from feedgate.core.problems import Severity
from feedgate.core.record import Record
from feedgate.core.words import counted, listed
from feedgate.ledger.events import Entry, Judged
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Cause, Delivery
from feedgate.ledger.sketches import UNUSUAL
from feedgate.ledger.state import FeedState
from feedgate.monitoring.deadlines import Expected, describe, overdue
from feedgate.store.layout import path_of

Kind = Literal["failed", "schema", "late", "unusual", "processed", "run", "alarm", "digest", "test"]
_BURST = timedelta(hours=1)
_TITLES: dict[Kind, tuple[str, str]] = {
    "failed": ("file failed", "files failed"),
    "schema": ("file waits for a schema decision", "files wait for a schema decision"),
    "unusual": ("unusual delivery", "unusual deliveries"),
    "processed": ("file processed", "files processed"),
}


class Alert(Record):
    """Kept in the outbox: a new field needs a default. It has names and counts, and never a cell."""

    id: str
    kind: Kind
    severity: Severity
    at: datetime
    text: str
    page: str = ""  # Below the dashboard's address.
    title: str = ""  # For one that is not about files.
    feed: str | None = None
    cause: Cause | None = None
    files: int = 0

    @property
    def burst(self) -> tuple[str, str]:
        """The same for alerts that go out as one message."""
        return self.kind, self.cause.code if self.cause else self.title


def title_of(alerts: Sequence[Alert]) -> str:
    first, feeds = alerts[0], sorted({alert.feed for alert in alerts if alert.feed})
    if first.title:
        return first.title
    if first.kind == "late":
        return f"{feeds[0]} is late" if len(feeds) == 1 else f"{len(feeds):,} feeds are late"
    where = feeds[0] if len(feeds) == 1 else counted(len(feeds), "feed")
    return f"{where}: {counted(sum(alert.files for alert in alerts), *_TITLES[first.kind])}"


def page(name: str, **parameters: str) -> str:
    return f"{name}?{urlencode(parameters)}" if parameters else name


def alerts_of_entry(before: FeedState, entry: Entry, after: FeedState) -> Iterator[Alert]:
    judged = [after.deliveries[event.arrival.id] for event in entry.events if isinstance(event, Judged)]
    earlier = {d.id: before.deliveries[d.id].last for d in judged if d.id in before.deliveries}
    news = [
        d
        for d in judged
        if d.id not in earlier
        or (earlier[d.id].outcome, earlier[d.id].cause) != (d.last.outcome, d.last.cause)
    ]
    stem, at = f"{after.feed}:{entry.nonce}", entry.by.at
    if causes := dict.fromkeys(d.last.cause for d in news if d.last.cause and d.is_held):
        told = {d.last.cause for d in before.held() if at - d.last.by.at < _BURST}
        for number, cause in enumerate(causes):
            if cause not in told and (alert := _failure(after, cause, f"failed:{stem}:{number}", at)):
                yield alert
    passed = [delivery for delivery in news if delivery.is_live]
    if odd := [delivery for delivery in passed if flags_of(delivery) and UNUSUAL not in delivery.waived]:
        text = " ".join(flags_of(odd[0]))
        yield _about(after.feed, odd, text, id=f"unusual:{stem}", kind="unusual", severity="warning", at=at)
    if passed and after.contract.alerts.each_processed_file:
        text = f"{counted(sum(delivery.passed_rows for delivery in passed), 'row')}."
        yield _about(
            after.feed, passed, text, id=f"processed:{stem}", kind="processed", severity="notice", at=at
        )


def flags_of(delivery: Delivery) -> list[str]:
    return [problem.message for problem in delivery.problems if problem.code == UNUSUAL]


def late_alert(feed: str, late: Sequence[Expected], now: datetime) -> Alert:
    return Alert(
        id=f"late:{feed}:{late[0].due.at:%Y%m%dT%H%M}",
        kind="late",
        severity="error",
        at=now,
        feed=feed,
        text=f"{feed}, {describe(late)}.",
        page=page("feeds", feed=feed, tab="Deadline"),
    )


def run_alert(dag_id: str, message: str, link: str, now: datetime) -> Alert:
    """One for each hour and cause, since a DAG that runs each minute fails each minute."""
    return Alert(
        id=f"run:{digest(dag_id + message)}:{now:%Y%m%dT%H}",
        kind="run",
        severity="error",
        at=now,
        title=f"A run of {dag_id} failed",
        text=message,
        page=link,
    )


def as_it_stands(alert: Alert, state: FeedState, now: datetime) -> Alert | None:
    """Just before sending: None if it has been dealt with, and else with the files that have joined it."""
    if alert.cause:
        return _failure(state, alert.cause, alert.id, alert.at)
    return None if alert.kind == "late" and not overdue(state, now) else alert


def _failure(state: FeedState, cause: Cause, alert_id: str, at: datetime) -> Alert | None:
    if not (held := [delivery for delivery in state.held() if delivery.last.cause == cause]):
        return None
    why = next((problem.message for problem in held[0].problems if problem.code == cause.code), "")
    alert = _about(state.feed, held, why, id=alert_id, kind="failed", severity="error", at=at, cause=cause)
    if cause.code in SCHEMA_QUESTIONS:
        return alert.but(kind="schema", page=page("schemas", feed=state.feed, file=held[0].id))
    return alert.but(page=page("files", place="failed", feed=state.feed)) if len(held) > 1 else alert


def _about(feed: str, files: Sequence[Delivery], why: str, **fields: object) -> Alert:
    text = f"{listed([path_of(delivery.key) for delivery in files], 3)}: {why}"
    link = page("files", file=files[0].id) if len(files) == 1 else page("files", feed=feed)
    return Alert.model_validate({"feed": feed, "files": len(files), "text": text, "page": link, **fields})
