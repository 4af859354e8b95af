"""Quiet times, for one feed or for all."""

from datetime import datetime

from feedgate.core.record import Record
from feedgate.ledger.records import Author
from feedgate.store import layout
from feedgate.store.protocol import Store
from feedgate.store.records import read_records, record_keys, write_record

EVERYTHING = "*"


class Snooze(Record):
    feed: str
    until: datetime
    by: Author
    reason: str = ""


def snoozes(store: Store, now: datetime) -> dict[str, Snooze]:
    """Those in force, by feed."""
    found = read_records(store, Snooze, record_keys(store, layout.SNOOZES))
    return {snooze.feed: snooze for snooze in found if snooze.until > now}


def start_snooze(store: Store, snooze: Snooze) -> None:
    write_record(store, _key(snooze.feed), snooze)


def end_snooze(store: Store, feed: str) -> None:
    store.delete(_key(feed))


def _key(feed: str) -> str:
    return f"{layout.SNOOZES}{'all' if feed == EVERYTHING else feed}.json"
