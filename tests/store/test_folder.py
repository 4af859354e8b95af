import os
import sys
from pathlib import Path

import pytest

from feedgate.store.protocol import StoreError


def test_no_key_or_link_leads_outside(desk, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret.csv").write_text("a,b\n1,2\n")
    incoming = Path(desk.store.url("incoming"))
    (incoming / "folder").symlink_to(tmp_path / "outside")
    (incoming / "link.csv").symlink_to(tmp_path / "outside" / "secret.csv")
    for key in (
        "../outside/secret.csv",
        "incoming/folder/secret.csv",
        "incoming/link.csv",
        f"{tmp_path}/outside/secret.csv",
    ):
        with pytest.raises(StoreError):
            desk.store.read(key)
    assert desk.ingest().results == ()
    assert all(info.unreadable for info in desk.store.list("incoming/"))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells whether a file has a writer.")
def test_a_file_that_is_still_open_for_writing_is_left_alone(desk):
    path = Path(desk.store.url("incoming/crm_orders_20260101.csv"))
    with path.open("w") as writer:
        writer.write("sku,qty\nK1,4\n")
        writer.flush()
        os.utime(path, (0, 0))
        assert desk.ingest().results == ()
        writer.write("K2,5\n")
    os.utime(path, (0, 0))
    assert [result.row_count for result in desk.ingest().results] == [2]


def test_a_writer_that_goes_unnoticed_still_loses_no_bytes(desk):
    desk.put("incoming/a.csv", "start")
    listed = desk.store.stat("incoming/a.csv")
    desk.store.copy(listed, "processed/a.csv")
    with Path(desk.store.url("incoming/a.csv")).open("a") as writer:
        desk.store.finish_move(listed, "processed/a.csv")
        writer.write(" and end")
    assert desk.bytes_at("processed/a.csv") == b"start and end"


def test_an_upload_that_slips_in_before_the_removal_is_put_back(desk, monkeypatch):
    desk.put("incoming/a.csv", "first")
    listed = desk.store.stat("incoming/a.csv")
    desk.store.copy(listed, "processed/a.csv")
    rename = Path.rename

    def upload_then_rename(path, target):
        desk.put("incoming/a.csv", "second")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", upload_then_rename)
    desk.store.finish_move(listed, "processed/a.csv")
    assert desk.keys("incoming/") == ["incoming/a.csv"]
    assert (desk.bytes_at("incoming/a.csv"), desk.bytes_at("processed/a.csv")) == (b"second", b"first")


def test_a_file_just_written_waits_two_seconds(desk):
    desk.store.write("incoming/crm_orders.csv", b"sku,qty\nK1,4\n")
    assert desk.ingest(feeds=["crm.orders"]).results == ()
    assert desk.ingest().counts()["passed"] == 1  # Asked for everything, it waits.
