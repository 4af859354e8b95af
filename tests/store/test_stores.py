"""One suite for both stores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from feedgate.monitoring.snoozes import snoozes
from feedgate.store import layout
from feedgate.store.protocol import SourceChangedError
from feedgate.store.records import DamagedRecordError


@pytest.fixture
def store(any_desk):
    return any_desk.store


def test_what_is_written_reads_back_whole_or_in_part(store):
    store.write("a/b.csv", b"0123456789")
    store.write("a/empty.csv", b"")
    assert store.read("a/b.csv").data == b"0123456789"
    assert store.read("a/b.csv", 4).data == b"0123"
    assert store.read("a/empty.csv", 4).data == b""
    with store.fetch("a/b.csv") as path:
        assert path.read_bytes() == b"0123456789"


@pytest.mark.parametrize("odd", ["b/c", "b &<>+%é ", "b\x01"])
def test_many_keys_are_found_moved_and_deleted_as_one_is(store, odd):
    store.check_safe_moves()
    names = [odd, *(f"a{number}" for number in range(9))]
    for name in names:
        store.write(f"incoming/{name}", name.encode())
    found = store.stat_all([f"incoming/{name}" for name in (*names, "absent")])
    assert found == {key: store.stat(key) for key in (f"incoming/{name}" for name in names)}
    moves = {key.replace("incoming", "processed"): info for key, info in found.items()}
    for destination, source in moves.items():
        store.copy(source, destination)
    store.write("incoming/a3", b"sent again")
    store.finish_moves(moves)
    store.delete_all([key for key in (*moves, "processed/absent") if key != "processed/a5"])
    assert sorted(info.key for info in store.list("")) == ["incoming/a3", "processed/a5"]


def test_a_missing_key_is_none_and_can_be_deleted(store):
    assert (store.read("no/such"), store.stat("no/such"), list(store.list("no/"))) == (None, None, [])
    store.delete("no/such")
    with pytest.raises(SourceChangedError), store.fetch("no/such"):
        pass


@pytest.mark.parametrize("name", ["a b+c%20d.csv", "Umsätze 売上.csv", "q?x=1&y#z.csv", "[a]*'\".csv"])
def test_awkward_names_survive_listing_and_moving(store, name):
    store.write(f"incoming/{name}", b"x")
    [listed] = store.list("incoming/")
    assert listed == store.stat(f"incoming/{name}")
    store.copy(listed, f"processed/{name}")
    store.finish_move(listed, f"processed/{name}")
    assert (list(store.list("incoming/")), store.read(f"processed/{name}").data) == ([], b"x")


def test_a_listing_goes_past_one_page_and_into_folders(store):
    keys = [f"many/{number % 3}/{number}" for number in range(1005)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: store.write(key, b""), keys))
    assert sorted(info.key for info in store.list("many/")) == sorted(keys)
    assert sorted(store.folders("many/")) == ["0", "1", "2"]


def test_swap_writes_only_over_what_the_caller_saw(store):
    assert store.swap("k", b"one", None)
    assert not store.swap("k", b"two", None)
    seen = store.read("k").tag
    assert store.swap("k", b"three", seen)
    assert not store.swap("k", b"four", seen)
    assert store.read("k").data == b"three"


def test_of_racing_creators_one_wins(store):
    with ThreadPoolExecutor(3) as pool:
        won = list(pool.map(lambda number: store.swap("race", b"%d" % number, None), range(3)))
    assert won.count(True) == 1
    assert store.read("race").data == b"%d" % won.index(True)


def test_a_copy_never_overwrites(store):
    store.write("source", b"new")
    store.write("taken", b"old")
    assert store.copy(store.stat("source"), "taken") is None
    assert store.read("taken").data == b"old"


def test_a_source_uploaded_again_is_neither_copied_nor_removed(store):
    store.write("source", b"first")
    listed = store.stat("source")
    store.copy(listed, "moved")
    store.write("source", b"other")
    with pytest.raises(SourceChangedError):
        store.copy(listed, "second")
    store.finish_move(listed, "moved")
    assert [store.read(key) and store.read(key).data for key in ("source", "moved", "second")] == [
        b"other",
        b"first",
        None,
    ]


def test_a_source_that_is_gone_is_not_a_fault_of_the_store(store):
    store.write("source", b"first")
    listed = store.stat("source")
    store.delete("source")
    with pytest.raises(SourceChangedError):
        store.copy(listed, "moved")


def test_the_server_passes_the_probe_and_nothing_is_left(store):
    store.check_safe_moves()
    assert list(store.list("")) == []


def test_a_damaged_record_is_named_and_not_quoted(desk):
    desk.put(f"{layout.SNOOZES}all.json", '{"reason": "private"}')
    with pytest.raises(DamagedRecordError, match=r"snoozes/all\.json is damaged") as raised:
        snoozes(desk.store, desk.workspace.now())
    assert "private" not in str(raised.value)
