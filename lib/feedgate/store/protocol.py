"""What the rest of the product may ask of a store."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from feedgate.core.errors import FeedgateError


class StoreError(FeedgateError):
    """The store refused a request; trying again will not help until someone acts."""


class StoreUnavailableError(StoreError):
    retryable = True


class ArchivedError(StoreError):
    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is archived and needs restoring. Restore it in S3, then try again.")


class SourceChangedError(StoreError):
    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is gone, or has changed since it was listed.")


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size: int
    modified: datetime
    version: str  # Differs after any write to the key.
    archived: bool = False
    unreadable: str | None = None  # Why the store will not read it.


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    tag: str  # For `Store.swap`.


class Store(Protocol):
    """Keys use `/`. Every write is atomic: a reader sees all of it or none."""

    settle_seconds: float  # How old a file must be before it counts as whole.
    bills_requests: bool  # Whether each listing costs money.

    def __hash__(self) -> int:
        return id(self)

    def url(self, key: str = "") -> str: ...

    def accepts(self, key: str) -> bool:
        """Whether a key of this length can be written."""

    def check_reachable(self) -> None: ...

    def check_safe_moves(self) -> None:
        """Raise unless the server honours the conditions that keep a move from losing bytes."""

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        """Everything below a prefix that is empty or ends in `/`, fetched a page at a time, in any order."""

    def folders(self, prefix: str) -> Iterator[str]:
        """The names of the folders directly below a prefix."""

    def stat(self, key: str) -> ObjectInfo | None: ...

    def read(self, key: str, limit: int | None = None) -> Blob | None:
        """The object, or its first `limit` bytes."""

    def fetch(self, key: str) -> AbstractContextManager[Path]:
        """A local file with the object's bytes, to be read only. Raises `SourceChangedError` if it is gone."""

    def write(self, key: str, data: bytes | Path) -> None: ...

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        """Write only if the object still has `tag` or, for None, does not exist.

        A retry after a lost reply can answer False to the caller's own write.
        """

    def copy(self, source: ObjectInfo, destination: str) -> ObjectInfo | None:
        """Copy those bytes, or raise `SourceChangedError`. None if the destination exists: it is left alone."""

    def finish_move(self, source: ObjectInfo, destination: str) -> None:
        """Remove a source that has been copied to `destination`, unless it has changed. Safe to repeat."""

    def delete(self, key: str) -> None: ...

    # The same for many keys, which a store may do in fewer requests. A fault can leave any part done.

    def stat_all(self, keys: Collection[str]) -> dict[str, ObjectInfo]:
        """Of those that exist."""
        return {key: info for key in keys if (info := self.stat(key))}

    def finish_moves(self, sources: Mapping[str, ObjectInfo]) -> None:
        """`sources` are by destination."""
        for destination, source in sources.items():
            self.finish_move(source, destination)

    def delete_all(self, keys: Collection[str]) -> None:
        for key in keys:
            self.delete(key)
