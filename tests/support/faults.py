"""A store that fails on cue, and what must hold of any store once the dust has settled."""

import hashlib
import threading
from collections import Counter
from dataclasses import replace
from datetime import timedelta

from feedgate.actions.ingest import ingest
from feedgate.actions.tick import tick
from feedgate.actions.verifying import verify
from feedgate.core.actor import SYSTEM
from feedgate.store import layout
from feedgate.store.protocol import Store, StoreUnavailableError

READS = ("list", "folders", "stat", "read", "fetch")
WRITES = ("write", "swap", "copy", "finish_move", "delete")


class Death(BaseException):
    """Stands for kill -9: no handler sees it, and the process does nothing to the store afterwards."""


class FaultyStore:
    """`fault` strikes at operation number `at`.

    It is "dies before", "dies after", "fails before", "reply lost", "reply lost, retried", or a callable,
    which runs before the operation as if this process had stood still.
    """

    # One key at a time, so that a fault can strike between any two.
    stat_all, finish_moves, delete_all = Store.stat_all, Store.finish_moves, Store.delete_all

    def __init__(self, store, at=None, fault=None):
        self._store, self._at, self._fault = store, at, fault
        self._lock = threading.RLock()
        self.operations = []
        self.is_dead = False

    def __getattr__(self, name):
        operation = getattr(self._store, name)
        return (lambda *args: self._run(name, operation, args)) if name in READS + WRITES else operation

    def _run(self, name, operation, args):
        with self._lock:
            if self.is_dead:
                raise Death
            fault = self._fault if len(self.operations) == self._at else None
            self.operations.append(name)
            if callable(fault):
                fault()
            self._strike(fault, "dies before", "fails before")
            result = operation(*args)
            self._strike(fault, "dies after", "reply lost")
            return operation(*args) if fault == "reply lost, retried" else result

    def _strike(self, fault, death, failure):
        if fault == death:
            self.is_dead = True
            raise Death
        if fault == failure:
            raise StoreUnavailableError("The store did not answer.")


def with_store(desk, store):
    """A new process on the desk's store, which reaches it through `store`."""
    process = desk.again()
    process.workspace.ledger.store = store
    process.workspace = replace(process.workspace, store=store)
    return process


def end_leases(desk):
    for key in desk.keys(layout.LEASES):
        desk.store.delete(key)


def next_run(desk):
    """A new worker, a minute later."""
    end_leases(desk)
    workspace = desk.again().workspace
    workspace = replace(workspace, now=lambda: desk.workspace.now() + timedelta(minutes=1))
    ingest(workspace, SYSTEM, retry_faults=True).raise_for_faults()
    tick(workspace, SYSTEM)


def assert_sound(desk, delivered):
    """Each of those contents lies in exactly one prefix, whole, with one record; and the ledger agrees."""
    workspace = desk.again().workspace
    states = [workspace.ledger.state(feed) for feed in workspace.ledger.feeds()]
    stored = [key for place in layout.PLACES for key in desk.keys(f"{place}/") if "/." not in key]
    records = [delivery for state in states for delivery in state.deliveries.values()]
    assert Counter(map(desk.bytes_at, stored)) == Counter(delivered)
    assert sorted(record.key for record in records) == sorted(stored)
    assert Counter(r.sha256 for r in records) == Counter(
        hashlib.sha256(data).hexdigest() for data in delivered
    )
    assert desk.keys(layout.WORK) == []
    assert [finding for finding in verify(workspace, SYSTEM) if finding.is_fault] == []
