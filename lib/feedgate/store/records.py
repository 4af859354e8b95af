"""Records that are kept as one JSON object each."""

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from feedgate.core.threads import side_by_side
from feedgate.store.protocol import Store, StoreError

Kept = TypeVar("Kept", bound=BaseModel)


class DamagedRecordError(StoreError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"{url} is damaged or was written by a later Feedgate. Upgrade, or restore it from a backup."
        )


def read_record(store: Store, kind: type[Kept], key: str) -> Kept | None:
    return read_tagged(store, kind, key)[0]


def read_tagged(store: Store, kind: type[Kept], key: str) -> tuple[Kept, str] | tuple[None, None]:
    """With the tag that `swap_record` needs."""
    if (blob := store.read(key)) is None:
        return None, None
    try:
        return kind.model_validate_json(blob.data), blob.tag
    except ValidationError:  # Its message would quote the record.
        raise DamagedRecordError(store.url(key)) from None


def read_records(store: Store, kind: type[Kept], keys: Iterable[str]) -> list[Kept]:
    """Those that are still there."""
    return [record for record in side_by_side(partial(read_record, store, kind), keys) if record]


def record_keys(store: Store, prefix: str) -> list[str]:
    """Without a folder store's files that are still being written."""
    return [item.key for item in store.list(prefix) if item.key.endswith(".json")]


def write_record(store: Store, key: str, record: BaseModel) -> None:
    store.write(key, record.model_dump_json().encode())


def swap_record(store: Store, key: str, record: BaseModel, tag: str | None = None) -> bool:
    """As `Store.swap`: without a tag, only where there is none yet."""
    return store.swap(key, record.model_dump_json().encode(), tag)
