"""The key columns of a feed's history, in a few files, for the rules that look values up in it.

The log is cut into spans of 1, 16, 256 … entries. The keys that passed in a finished span are merged into one file,
whose name is a digest of the deliveries in it. A withdrawal changes that name, so no file can be out of date, and any
can be deleted.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from feedgate.ledger.identity import digest
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store import layout
from feedgate.store.protocol import Store

_FAN = 16
_WIDEST_SPAN = _FAN**4
_MOST_ROWS = 20_000_000  # Bounds the work of merging a span again.
_LARGE_BYTES = 1000**2  # A delivery of this size is worth a key file of its own.


class Fetcher(Protocol):
    """It gives None for what is not in the store."""

    def fetch(self, key: str) -> Path | None: ...

    def fetch_clean(self, feed: str, deliveries: Sequence[Delivery]) -> list[Path | None]: ...


class KeyFiles:
    """`merge` makes a local file of the keys in others, or declines. Without it, only stored key files are used."""

    def __init__(
        self,
        store: Store,
        state: FeedState,
        keys: tuple[str, ...],
        fetcher: Fetcher,
        merge: Callable[[Sequence[Path]], Path | None] | None,
    ) -> None:
        self._store, self.state, self._fetcher, self._merge = store, state, fetcher, merge
        self._folder = f"{layout.KEY_FILES}{state.feed}/{digest(repr(keys))}/"
        self._unwritten = {each for work in state.open.values() for each in work.deliveries}
        self._merged: dict[str, Path] = {}
        self._last: tuple[list[Delivery], list[Path | None]] = [], []

    def covering(self, deliveries: Sequence[Delivery]) -> list[Path]:
        """Files with the keys of just these. It is quick when they begin with those of the last call."""
        settled, paths = self._last
        if not settled or list(deliveries[: len(settled)]) != settled:
            settled = [d for d in deliveries if self._is_settled(d)]
            deliveries = [*settled, *(d for d in deliveries if not self._is_settled(d))]
            wanted = {delivery.id for delivery in settled}
            self._last = settled, (paths := self._spans(self.state.live(), _WIDEST_SPAN, wanted))
        rest = self._fetcher.fetch_clean(self.state.feed, deliveries[len(settled) :])
        return list(filter(None, (*paths, *rest)))

    def _is_settled(self, delivery: Delivery) -> bool:
        known = self.state.deliveries.get(delivery.id)
        is_same = known is not None and known.is_live and known.last.entry == delivery.last.entry
        return is_same and delivery.id not in self._unwritten

    def _spans(self, live: Iterable[Delivery], span: int, wanted: set[str]) -> list[Path | None]:
        by_span = defaultdict(list)
        for delivery in live:
            by_span[delivery.last.entry // span].append(delivery)
        return [path for n, members in by_span.items() for path in self._span(members, span, n, wanted)]

    def _span(self, members: list[Delivery], span: int, number: int, wanted: set[str]) -> list[Path | None]:
        def parts() -> list[Path | None]:
            if span > 1:
                return self._spans(members, span // _FAN, wanted)
            return self._fetcher.fetch_clean(self.state.feed, [d for d in members if d.id in wanted])

        is_finished = (number + 1) * span - 1 <= self.state.number
        if not (is_finished and _is_worth_merging(members, span) and all(d.id in wanted for d in members)):
            return parts()
        stem = f"{self._folder}{span}-{number}."
        key = f"{stem}{digest(repr([(d.id, d.last.entry) for d in members]))}.parquet"
        if path := self._merged.get(key) or (self._fetcher.fetch(key) if key in self._stored else None):
            return [path]
        found = parts()
        # A clean file that is missing may come back, when a withdrawal is undone.
        if not (self._merge and all(found) and (path := self._merge(list(filter(None, found))))):
            return found
        self._store.write(key, path)
        for other in self._stored:
            if other.startswith(stem) and other != key:
                self._store.delete(other)
        self._merged[key] = path
        return [path]

    @cached_property
    def _stored(self) -> set[str]:
        return {info.key for info in self._store.list(self._folder)}


def _is_worth_merging(members: Sequence[Delivery], span: int) -> bool:
    if len(members) == 1:
        return span == 1 and members[0].size > _LARGE_BYTES
    return sum(delivery.passed_rows for delivery in members) <= _MOST_ROWS
