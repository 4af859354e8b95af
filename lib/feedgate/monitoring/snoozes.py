"""Quiet times, for one feed or for all."""

from datetime import datetime

from feedgate.core.record import Record
from feedgate.ledger.records import Author
from feedgate.store import layout
from feedgate.store.protocol import Store

EVERYTHING = "*"


class Snooze(Record):
    feed: str
    until: datetime
    by: Author
    reason: str = ""


def snoozes(store: Store, now: datetime) -> dict[str, Snooze]:
    """Those in force, by feed."""
    blobs = (store.read(item.key) for item in store.list(layout.SNOOZES) if item.key.endswith(".json"))
    found = (Snooze.model_validate_json(blob.data) for blob in blobs if blob)
    return {snooze.feed: snooze for snooze in found if snooze.until > now}


def start_snooze(store: Store, snooze: Snooze) -> None:
    store.write(_key(snooze.feed), snooze.model_dump_json().encode())


def end_snooze(store: Store, feed: str) -> None:
    store.delete(_key(feed))


def _key(feed: str) -> str:
    return f"{layout.SNOOZES}{'all' if feed == EVERYTHING else feed}.json"
