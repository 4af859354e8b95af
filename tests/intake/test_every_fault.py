"""A fault before and after every store operation of each piece of work."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from feedgate.actions import accepting, decisions, messages
from feedgate.actions.ingest import ingest
from feedgate.actions.reprocess import Target, reprocess
from feedgate.core.errors import FeedgateError
from feedgate.ledger.events import ContractChanged, Decided, Judged
from feedgate.ledger.records import Message
from feedgate.outbox.box import Outbox
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, Desk
from tests.support.faults import WRITES, Death, FaultyStore, assert_sound, end_leases, next_run, with_store

GOOD, RENAMED, CUT_OFF = b"sku,qty\nK1,4\n", b"sku,quantity\nK2,5\n", b"sku,qty\nK3,6\nK4"


@pytest.fixture(autouse=True)
def _every_change_owes_a_message(monkeypatch):
    def owed(settings, before, entry, after):
        for position, event in enumerate(entry.events):
            if isinstance(event, Judged | ContractChanged | Decided):
                payload = {"about": getattr(event, "key", event.event)}
                yield Message(id=f"{entry.nonce}-{position}", channel="test", at=entry.by.at, payload=payload)

    monkeypatch.setattr(messages, "SOURCES", [owed])


def two_files_land(desk):
    desk.land("crm_orders_20260101.csv", GOOD)
    desk.land("crm_orders_20260102.csv", CUT_OFF)
    return [GOOD, CUT_OFF]


def deliver(desk):
    ingest(desk.workspace, STEWARD, patience=0)


def a_rename_is_held(desk):
    desk.daily(1, GOOD)
    desk.daily(2, RENAMED)
    return [GOOD, RENAMED]


def a_held_file_would_pass(desk):
    delivered = a_rename_is_held(desk)
    desk.edit_column("qty", aliases=("quantity",))
    return delivered


def reprocess_held(desk):
    reprocess(desk.workspace, STEWARD, [Target.of(FEED, held) for held in desk.state().held()])


def accept(desk):
    for held in desk.state().held():
        accepting.accept(desk.workspace, STEWARD, accepting.propose(desk.workspace, STEWARD, FEED, held.id))


def withdraw(desk):
    for live in desk.state().live():
        decisions.withdraw(desk.workspace, STEWARD, FEED, live.id, "Wrong")


def a_file_is_withdrawn(desk):
    delivered = a_rename_is_held(desk)
    withdraw(desk)
    return delivered


def restore(desk):
    for delivery in desk.state().deliveries.values():
        if delivery.standing == "withdrawn":
            decisions.restore(desk.workspace, STEWARD, FEED, delivery.id)


def outcome(desk):
    """All that users can see, less ids and times."""
    state = desk.again().state()
    schemas = [
        b'"contract_version": %d' % state.contract.version in desk.bytes_at(k)
        for k in desk.keys("schemas/")
        if "/." not in k
    ]
    return (
        sorted((d.key, d.status, len(d.attempts)) for d in state.deliveries.values()),
        [version.contract for version in state.versions],
        [decision.kind for decision in state.decisions],
        desk.clean(),
        schemas,
        sorted(envelope.message.payload["about"] for envelope in Outbox(desk.store).open("test")),
    )


WORK = {
    "a delivery": (two_files_land, deliver),
    "a reprocess": (a_held_file_would_pass, reprocess_held),
    "an accept": (a_rename_is_held, accept),
    "a withdrawal": (a_rename_is_held, withdraw),
    "a restore": (a_file_is_withdrawn, restore),
}


@pytest.mark.parametrize("work", WORK)
def test_after_any_fault_the_next_run_leaves_what_a_clean_run_would(desk, tmp_path, work):
    prepare, act = WORK[work]
    delivered = prepare(desk)

    def try_with(at=None, fault=None):
        root = tmp_path / "copy"
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(Path(desk.store.url()), root)
        copy = Desk(Settings(store=str(root)))

        def stands_still():  # For longer than its lease, while another does the same work.
            next_run(copy)
            act(copy.again())

        store = FaultyStore(copy.store, at, stands_still if fault == "stands still" else fault)
        with suppress(Death, FeedgateError):
            act(with_store(copy, store))
        next_run(copy)
        act(copy.again())  # The steward asks again, where the request did not take.
        assert_sound(copy, delivered)
        return store.operations, outcome(copy)

    operations, expected = try_with()
    assert "write" in operations  # The checkpoint.
    for at, operation in enumerate(operations):
        faults = ["dies before", "fails before"]
        if operation in WRITES:  # After a read, nothing differs from before it.
            faults += ["dies after", "reply lost", "reply lost, retried", "stands still"]
        for fault in faults:
            assert try_with(at, fault)[1] == expected, f"{fault}: operation {at}, {operation}"


def test_a_worker_that_wakes_after_a_withdrawal_does_not_bring_the_rows_back(desk, tmp_path):
    for at in range(100):
        fresh = Desk(Settings(store=str(tmp_path / str(at))))
        fresh.land("crm_orders_20260101.csv", GOOD)
        store = FaultyStore(fresh.store, at, lambda fresh=fresh: (next_run(fresh), withdraw(fresh.again())))
        deliver(with_store(fresh, store))
        if at >= len(store.operations):
            break
        assert fresh.clean() == [], f"operation {at}, {store.operations[at]}"
        assert_sound(fresh, [GOOD])
    assert 15 < at < 99


def test_a_file_that_kills_its_worker_every_time_is_set_apart_and_its_feed_goes_on(desk):
    class Poisoned(FaultyStore):
        def fetch(self, key):
            self.is_dead = self.is_dead or self._store.read(key).data == RENAMED
            return self._run("fetch", self._store.fetch, (key,))

    desk.land("crm_orders_20260101.csv", RENAMED)
    desk.land("crm_orders_20260102.csv", GOOD)
    deaths = 0
    for _ in range(6):
        end_leases(desk)
        try:
            deliver(with_store(desk, Poisoned(desk.store)))
        except Death:
            deaths += 1
    [(poison, fault)] = desk.state().faults.items()
    assert (deaths, fault.retry_at, desk.keys("incoming/")) == (4, None, [fault.key])
    assert desk.clean() == [("K1", 4)]
    decisions.retry_now(desk.workspace, STEWARD, FEED, [poison])
    desk.ingest()
    assert_sound(desk, [GOOD, RENAMED])


def test_a_move_is_finished_even_if_someone_has_cleared_the_work_copies(desk):
    delivered = two_files_land(desk)
    store = FaultyStore(desk.store)
    store.write = lambda *_: store._strike("dies", "dies", None)  # The first plain write follows the commit.
    with pytest.raises(Death):
        deliver(with_store(desk, store))
    assert desk.state().open
    shutil.rmtree(desk.store.url("_feedgate/work"))
    next_run(desk)
    assert_sound(desk, delivered)
