"""A channel's messages for pages, which ask again and again: only what has changed is read."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Lock

from feedgate.core.threads import side_by_side
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope
from feedgate.store.protocol import ObjectInfo

_QUICK_LISTING = 0.1  # Seconds. A history that takes longer to list is listed in the background.
_REST_FACTOR = 20


class ChannelView:
    """Safe to share between threads."""

    def __init__(self, outbox: Outbox, channel: str) -> None:
        self._outbox, self._channel = outbox, channel
        self._lock, self._background = Lock(), ThreadPoolExecutor(1, thread_name_prefix="outbox view")
        self._read: dict[str, tuple[str, Envelope]] = {}  # By id, with the version that was read.
        self._seen_open: set[str] = set()
        self._closed: dict[str, ObjectInfo] = {}
        self._listing_seconds = self._next_listing = 0.0

    def open(self, wanted: Callable[[str], bool] = lambda _: True) -> list[Envelope]:
        """Those whose id is `wanted`, newest first."""
        listed = self._outbox.listing("open", self._channel)
        self._seen_open |= listed.keys()
        return self._envelopes({id_: info.version for id_, info in listed.items() if wanted(id_)})

    def all(
        self,
        wanted: Callable[[str], bool] = lambda _: True,
        most: int | None = None,
        since: datetime | None = None,
    ) -> list[Envelope]:
        """Every open one, and the `most` that were closed last, `since` then. Newest first."""
        opened = self._outbox.listing("open", self._channel)
        with self._lock:
            self._seen_open |= opened.keys()
            if self._listing_seconds < _QUICK_LISTING:
                self._list_closed()
            elif time.monotonic() > self._next_listing:
                self._next_listing = time.monotonic() + _REST_FACTOR * self._listing_seconds
                self._background.submit(self._list_closed)
            listed = self._closed
            self._seen_open -= listed.keys()
            just_closed = self._seen_open - opened.keys()
        closed = sorted(
            (
                id_
                for id_, info in listed.items()
                if wanted(id_) and (since is None or info.modified >= since)
            ),
            key=lambda id_: listed[id_].modified,
            reverse=True,
        )
        versions = {id_: listed[id_].version for id_ in closed[:most]}
        versions |= {id_: "closed" for id_ in just_closed if wanted(id_)}
        return self._envelopes(versions | {id_: info.version for id_, info in opened.items() if wanted(id_)})

    def _list_closed(self) -> None:
        started = time.monotonic()
        self._closed = self._outbox.listing("closed", self._channel)
        self._listing_seconds = time.monotonic() - started

    def _envelopes(self, versions: dict[str, str]) -> list[Envelope]:
        def read(id_: str) -> None:
            if envelope := self._outbox.get(self._channel, id_):
                self._read[id_] = versions[id_], envelope

        side_by_side(
            read, [id_ for id_, version in versions.items() if self._read.get(id_, ("",))[0] != version]
        )
        found = (self._read[id_][1] for id_ in versions if id_ in self._read)
        return sorted(found, key=lambda envelope: (envelope.message.at, envelope.message.id), reverse=True)
