"""A lease on a feed, or other named work. It only saves double work: safety never rests on it."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import compress

from pydantic import ValidationError

from feedgate.core.record import Record
from feedgate.core.threads import side_by_side
from feedgate.store import layout
from feedgate.store.protocol import Blob, Store, StoreError

LEASE_SECONDS = 30.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


class Lease(Record):
    nonce: str
    host: str
    pid: int
    until: float

    def is_live(self) -> bool:
        return self.until > time.time() and (self.host != socket.gethostname() or _is_running(self.pid))


def is_leased(store: Store, feed: str) -> bool:
    lease = _parsed(store.read(layout.LEASES + feed))
    return lease is not None and lease.is_live()


def leased_among(store: Store, feeds: Collection[str]) -> set[str]:
    """Those that a worker has now."""
    names = (info.key.removeprefix(layout.LEASES) for info in store.list(layout.LEASES)) if feeds else ()
    named = [name for name in names if name in feeds]
    return set(compress(named, side_by_side(partial(is_leased, store), named)))


@contextmanager
def leased(store: Store, feed: str, patience: float) -> Iterator[bool]:
    """Yields False if another worker still has the feed after `patience` seconds."""
    key, nonce = layout.LEASES + feed, uuid.uuid4().hex
    give_up, pause = time.monotonic() + patience, _FIRST_PAUSE
    while not (store.swap(key, _fresh(nonce), None) or _take(store, key, nonce)):
        if time.monotonic() >= give_up:
            yield False
            return
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
    finished = threading.Event()

    def keep_renewing() -> None:
        while not finished.wait(LEASE_SECONDS / 3):
            with suppress(StoreError):
                _take(store, key, nonce)

    renewer = threading.Thread(target=keep_renewing, name=f"lease {feed}", daemon=True)
    renewer.start()
    try:
        yield True
    finally:
        finished.set()
        renewer.join()
        with suppress(StoreError):  # It runs out by itself.
            if (lease := _parsed(store.read(key))) and lease.nonce == nonce:
                store.delete(key)


def _take(store: Store, key: str, nonce: str) -> bool:
    """Takes a lease that is free, over, or ours already."""
    blob = store.read(key)
    lease = _parsed(blob)
    if lease and lease.nonce != nonce and lease.is_live():
        return False
    return store.swap(key, _fresh(nonce), blob.tag if blob else None)


def _fresh(nonce: str) -> bytes:
    lease = Lease(nonce=nonce, host=socket.gethostname(), pid=os.getpid(), until=time.time() + LEASE_SECONDS)
    return lease.model_dump_json().encode()


def _parsed(blob: Blob | None) -> Lease | None:
    with suppress(ValidationError):
        return Lease.model_validate_json(blob.data) if blob else None
    return None


def _is_running(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True
