"""Which objects are deliveries, and their ids."""

import hashlib

from feedgate.core.feed_names import DATA_SUFFIX
from feedgate.store.protocol import ObjectInfo


def delivery_id(info: ObjectInfo) -> str:
    """The same for everyone who lists this arrival, and different for the next upload to its key."""
    return digest(f"{info.key}\n{info.size}\n{info.version}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def why_not_taken(info: ObjectInfo) -> str | None:
    if info.unreadable:
        return info.unreadable
    if not DATA_SUFFIX.search(info.key):
        return "Only .csv, .tsv and .psv files are read, also as .gz or .zst. Ask for a CSV export."
    return None
