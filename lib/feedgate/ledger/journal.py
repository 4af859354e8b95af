"""What people did that belongs in no feed's log, such as starting a DAG. One object each, never changed."""

import uuid
from datetime import UTC, datetime
from functools import lru_cache, partial

from feedgate.core.record import Record
from feedgate.core.threads import side_by_side
from feedgate.ledger.records import Author
from feedgate.store import layout
from feedgate.store.protocol import Store
from feedgate.store.records import read_record, record_keys, write_record


class Deed(Record):
    """Stored for good: a new field needs a default."""

    by: Author
    action: str  # In plain words, such as "Started a DAG".
    subject: str
    feed: str | None = None
    reason: str = ""
    before: str = ""
    after: str = ""


def record_deed(store: Store, deed: Deed) -> None:
    key = f"{layout.JOURNAL}{deed.by.at.astimezone(UTC):%Y-%m/%dT%H%M%S}-{uuid.uuid4().hex[:12]}.json"
    write_record(store, key, deed)


def read_deeds(store: Store, since: datetime, until: datetime) -> list[Deed]:
    """Lists only the months in range. It can give a few deeds from just outside it."""
    first, last = (f"{moment.astimezone(UTC):%Y-%m/%d}" for moment in (since, until))
    months = [month for month in store.folders(layout.JOURNAL) if first[:7] <= month <= last[:7]]
    keys = [
        key
        for month in months
        for key in record_keys(store, f"{layout.JOURNAL}{month}/")
        if first <= key.removeprefix(layout.JOURNAL)[:10] <= last
    ]
    return [deed for deed in side_by_side(partial(_read_deed, store), keys) if deed]


@lru_cache(maxsize=100_000)
def _read_deed(store: Store, key: str) -> Deed | None:
    return read_record(store, Deed, key)
