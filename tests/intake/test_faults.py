import errno
import itertools
import os
import threading
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from feedgate.actions.ingest import ingest, survey, watch
from feedgate.actions.workspace import open_workspace
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import FeedgateError
from feedgate.intake import clean
from feedgate.ledger.format import LedgerError
from feedgate.store.lease import LEASE_SECONDS, Lease, leased
from tests.support.desk import FEED, STEWARD
from tests.support.faults import assert_sound, next_run
from tests.support.waiting import wait_for

GOOD = "sku,qty\nK1,4\n"


def later(desk, seconds):
    return replace(desk.workspace, now=lambda: desk.workspace.now() + timedelta(seconds=seconds))


def test_a_fault_of_ours_leaves_the_file_in_place_and_backs_off(desk, monkeypatch, caplog):
    write_clean = clean.write_clean

    def fail_on_the_first_day(reading, contract, destination):
        if reading.rows(1) == [["K1", "4"]]:
            raise RuntimeError("could not write " + "K1")
        return write_clean(reading, contract, destination)

    desk.land("crm_orders_20260101.csv", GOOD)
    desk.land("crm_orders_20260102.csv", "sku,qty\nK2,5\n")
    with monkeypatch.context() as patched:
        patched.setattr(clean, "write_clean", fail_on_the_first_day)
        report = ingest(desk.workspace, STEWARD)
    assert [result.outcome for result in report.results] == ["fault", "passed"]
    assert "could not write K1" not in repr(report) + caplog.text
    assert (desk.keys("incoming/"), desk.keys("_feedgate/work/")) == (
        ["incoming/crm_orders_20260101.csv"],
        [],
    )
    assert survey(desk.workspace, STEWARD) == {}
    assert ingest(later(desk, 11), STEWARD).counts()["passed"] == 1
    assert desk.state().faults == {}


def test_an_upload_during_the_work_is_a_new_delivery(any_desk, monkeypatch):
    desk, append = any_desk, any_desk.workspace.ledger.append
    desk.land("crm_orders.csv", GOOD)

    def upload_then_append(*arguments):
        monkeypatch.undo()
        desk.land("crm_orders.csv", "sku,qty\nK2,5\n")
        return append(*arguments)

    monkeypatch.setattr(desk.workspace.ledger, "append", upload_then_append)
    assert [desk.ingest().counts()["passed"] for _ in range(3)] == [1, 1, 0]
    assert [desk.bytes_at(key) for key in desk.keys("processed/")] == [b"sku,qty\nK2,5\n", GOOD.encode()]


def test_a_destination_taken_at_the_last_moment_is_not_overwritten(any_desk, monkeypatch):
    desk, append = any_desk, any_desk.workspace.ledger.append

    def take_the_name_then_append(*arguments):
        if not desk.keys("processed/"):
            desk.put("processed/crm_orders.csv", "theirs")
        return append(*arguments)

    monkeypatch.setattr(desk.workspace.ledger, "append", take_the_name_then_append)
    delivery = desk.deliver("crm_orders.csv", GOOD)
    assert (desk.bytes_at("processed/crm_orders.csv"), desk.bytes_at(delivery.key)) == (
        b"theirs",
        GOOD.encode(),
    )


def test_a_leased_feed_is_left_to_its_worker(desk):
    desk.land("crm_orders.csv", GOOD)
    with leased(desk.store, FEED, patience=0):
        assert (survey(desk.workspace, STEWARD), desk.ingest(patience=0).results) == ({}, ())
    assert list(survey(desk.workspace, STEWARD)) == [FEED]


def test_a_damaged_checkpoint_is_rebuilt_from_the_log(desk):
    desk.daily(1, GOOD)
    desk.daily(2, "sku\nK1\n")
    assert desk.again().state() == desk.state()
    desk.put(f"_feedgate/heads/{FEED}", "rubbish")
    assert desk.again().state() == desk.state()


def test_a_store_in_a_newer_format_is_refused(desk):
    desk.put("_feedgate/format", '{"format": 99}')
    with pytest.raises(LedgerError, match="upgrade Feedgate"):
        open_workspace(desk.workspace.settings)


def test_the_watcher_takes_files_as_they_land(desk):
    stop, results = threading.Event(), []
    watcher = threading.Thread(target=watch, args=(desk.workspace, SYSTEM, stop, results.append))
    watcher.start()
    try:
        for day in (1, 2):
            desk.land(f"crm_orders_2026010{day}.csv", f"sku,qty\nK,{day}\n")
            wait_for(lambda day=day: len(results) == day, "the file")
    finally:
        stop.set()
        watcher.join()
    assert desk.clean("qty") == [(1,), (2,)]


@pytest.mark.parametrize("room_for", range(6))
def test_a_full_disk_is_said_plainly_and_loses_nothing(desk, monkeypatch, room_for):
    desk.land("crm_orders.csv", GOOD)
    writes = itertools.count()

    def fsync(_):
        if next(writes) >= room_for:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fsync)
        with pytest.raises(FeedgateError, match="is full"):
            desk.ingest()
    next_run(desk)
    assert_sound(desk, [GOOD.encode()])


def test_the_lease_of_a_worker_on_another_machine_ends_after_thirty_seconds(desk):
    desk.land("crm_orders.csv", GOOD)
    for seconds_ago, is_taken in ((1, False), (31, True)):
        lease = Lease(nonce="n", host="elsewhere", pid=1, until=time.time() - seconds_ago + LEASE_SECONDS)
        desk.put(f"_feedgate/leases/{FEED}", lease.model_dump_json())
        assert bool(desk.ingest(patience=0).results) == is_taken
