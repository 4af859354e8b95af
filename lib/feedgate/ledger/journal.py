"""What people did that belongs in no feed's log, such as starting a DAG. One object each, never changed."""

import uuid
from datetime import UTC

from feedgate.core.record import Record
from feedgate.ledger.records import Author
from feedgate.store import layout
from feedgate.store.protocol import Store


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
    store.write(key, deed.model_dump_json().encode())
