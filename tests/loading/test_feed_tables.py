from datetime import UTC, datetime
from decimal import Decimal

import pytest

from feedgate.actions import decisions, loads
from feedgate.actions.load_runs import keep_feeds_loaded, request_loads, run_stage
from feedgate.actions.tick import tick
from feedgate.contracts.model import FeedTable
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from feedgate.core.load_settings import TargetSettings
from feedgate.loading import catalog, notes
from feedgate.loading.errors import StaleSnapshotError
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, VIEWER, s3_settings
from tests.support.loads import Loader
from tests.support.waiting import wait_for


@pytest.fixture
def loader(tmp_path, target):
    return Loader(tmp_path, target)


@pytest.fixture
def duck(tmp_path, duck_target):
    return Loader(tmp_path, duck_target)


def withdraw(loader, delivery):
    decisions.withdraw(loader.workspace, STEWARD, FEED, delivery.id, "wrong")


def condition(loader):
    return loads.feed_view(loader.workspace, VIEWER, loader.state()).condition


def test_each_delivery_loads_once_with_its_id_and_leaves_when_withdrawn(loader):
    first = loader.daily(1, "id,name\n1,a\n2,b\n3,c\n4,d\n")
    loader.choose_table()
    loader.load()
    second = loader.daily(2, "id,name\n5,e\n")
    assert condition(loader) == "behind"
    assert loader.load().rows_staged == 1
    assert loader.load().rows_staged == 0
    assert loader.rows("id, _delivery_id") == [*((n, first.id) for n in (1, 2, 3, 4)), (5, second.id)]
    withdraw(loader, first)
    assert loader.load().published.rows == 1
    decisions.restore(loader.workspace, STEWARD, FEED, first.id, "right after all")
    loader.load()
    assert loader.rows("id") == [(1,), (2,), (3,), (4,), (5,)]
    assert condition(loader) == "loaded"


def test_a_late_old_file_overwrites_no_newer_row_and_a_withdrawal_restores_the_displaced(loader):
    loader.daily(1, "id,name\n1,first\n2,first\n")
    loader.choose_table("merge", ("id",))
    loader.load()
    third = loader.daily(3, "id,name\n2,third\n3,third\n")
    loader.load()
    loader.daily(2, "id,name\n1,second\n2,second\n")
    loader.load()
    assert loader.rows("id, name") == [(1, "second"), (2, "third"), (3, "third")]
    withdraw(loader, third)
    loader.load()
    assert loader.rows("id, name") == [(1, "second"), (2, "second")]


def test_a_replaced_table_holds_the_newest_file_by_its_date(loader):
    newest = loader.daily(3, "id,name\n3,c\n")
    loader.choose_table("replace")
    loader.load()
    loader.daily(1, "id,name\n1,a\n")
    loader.load()
    assert loader.rows("id") == [(3,)]
    withdraw(loader, newest)
    loader.load()
    assert loader.rows("id") == [(1,)]


def test_a_replaced_table_keeps_both_files_of_a_date_when_the_second_was_added(duck):
    duck.daily(1, "id,name\n1,old\n")
    duck.daily(2, "id,name\n2,north\n")
    duck.choose_table("replace")
    duck.load()
    second = duck.daily(2, "id,name\n3,south\n")
    duck.reprocess(decisions.answer_resend(duck.workspace, STEWARD, FEED, [second.id], "add"))
    duck.load()
    assert duck.rows("id") == [(2,), (3,)]
    withdraw(duck, second)
    duck.load()
    assert duck.rows("id") == [(2,)]
    duck.daily(3, "id,name\n4,new\n")
    duck.load()
    assert duck.rows("id") == [(4,)]


def test_a_resend_that_replaces_takes_the_place_of_the_first(duck):
    duck.daily(1, "id,name\n1,kept\n")
    duck.daily(2, "id,name\n2,wrong\n")
    duck.choose_table()
    duck.policy(on_resend="replace")
    duck.load()
    duck.deliver("crm_orders_20260102_corrected.csv", "id,name\n2,right\n")
    duck.load()
    assert duck.rows("id, name") == [(1, "kept"), (2, "right")]


def test_reading_again_corrects_rows_and_their_type(loader):
    delivery = loader.daily(1, "id,day\n1,2026-01-05\n2,tbd\n")
    loader.choose_table()
    loader.load()
    loader.edit_column("day", type="date", null_words=("tbd",))
    loader.retry(delivery)
    loader.load()
    assert loader.rows("id, day") == [(1, datetime(2026, 1, 5, tzinfo=UTC).date()), (2, None)]


@pytest.mark.parametrize("one_by_one", [True, False])
def test_types_widen_across_files_and_round_nothing(loader, one_by_one):
    files = [
        "id,amount,at,later\n1,9007199254740993,2026-01-01,\n",
        "id,amount,at,later\n2,0.5,2026-01-02 10:00:00,2026-01-02T10:00:00+02:00\n",
        "id,amount,at,later,extra\n3,0.123456789012,2026-01-03 10:00:00.000001,,x\n",
    ]
    for day, content in enumerate(files, 1):
        assert loader.daily(day, content).is_live
        loader.choose_table()
        if one_by_one:
            loader.load()
    loader.load()
    assert loader.rows("id, amount, CAST(\"at\" AS text) LIKE '%00.000001', later, extra") == [
        (1, Decimal(9007199254740993), False, None, None),
        (2, Decimal("0.5"), False, datetime(2026, 1, 2, 8, tzinfo=UTC), None),
        (3, Decimal("0.123456789012"), True, None, "x"),
    ]


def test_numbers_too_long_for_one_decimal_and_nanoseconds_are_kept_as_written(loader):
    loader.daily(1, f"id,n,at\n1,{'9' * 30}.5,2026-01-01 10:00:00.123456789\n")
    loader.choose_table()
    loader.load()
    loader.daily(2, f"id,n,at\n2,0.{'0' * 19}1,2026-01-01 10:00:00\n")
    loader.load()
    rows = loader.rows('id, n, "at"')
    assert [Decimal(n) for _, n, _ in rows] == [Decimal(f"{'9' * 30}.5"), Decimal("1e-20")]
    assert rows[0][2] == "2026-01-01 10:00:00.123456789"


def test_a_column_that_turns_to_text_or_leaves_the_contract_keeps_its_data(loader):
    loader.daily(1, "id,code,old\n1,1.5,kept\n")
    loader.choose_table()
    loader.load()
    loader.target.run("CREATE VIEW report AS SELECT id, code FROM orders")
    loader.edit_column("code", type="string")
    loader.edit(columns=loader.state().contract.columns[:2])
    loader.daily(2, "id,code\n2,n-a\n")
    loader.load()
    assert loader.rows("id, code, old") == [(1, "1.5", "kept"), (2, "n-a", None)]
    assert loader.rows(table="report") == [(1, "1.5"), (2, "n-a")]


def test_a_key_repeated_in_one_file_names_the_file_and_changes_nothing(loader):
    loader.daily(1, "id,name\n1,a\n")
    loader.choose_table("merge", ("id",))
    loader.load()
    bad = loader.daily(2, "id,name\n1,b\n1,c\n")
    assert f"repeated in 2 rows. Withdraw the delivery {bad.id}" in str(loader.attempt().error)
    assert loader.rows("id, name") == [(1, "a")]
    assert (condition(loader), notes.due_feeds(loader.store)) == ("load_failed", [])
    withdraw(loader, bad)
    loader.load(retry=True)
    assert condition(loader) == "loaded"


def test_a_feed_never_takes_a_table_that_it_did_not_make(loader):
    loader.target.run("CREATE TABLE orders AS SELECT 1 AS precious")
    loader.daily(1, "id,name\n1,a\n")
    loader.choose_table("replace")
    assert "Feedgate did not make it" in str(loader.attempt().error)
    assert loader.rows() == [(1,)]


def test_a_dropped_table_and_a_new_mode_are_filled_anew(duck):
    duck.daily(1, "id,name\n1,a\n")
    duck.daily(2, "id,name\n1,b\n")
    duck.choose_table()
    duck.load()
    duck.target.run("DROP TABLE orders")
    assert duck.load().published.rows == 2
    duck.choose_table("merge", ("id",))
    duck.load()
    assert duck.rows("id, name") == [(1, "b")]


def test_the_tick_loads_a_feed_once_it_is_confirmed_and_then_reads_no_feed(duck, monkeypatch):
    duck.daily(1, "id,name\n1,a\n")
    duck.choose_table(status="draft")
    tick(duck.workspace, SYSTEM)
    assert (condition(duck), duck.target.path.exists()) == ("draft", False)
    duck.choose_table()
    tick(duck.workspace, SYSTEM)
    wait_for(lambda: condition(duck) == "loaded" and not notes.due_feeds(duck.store), "the load")
    assert duck.rows("id") == [(1,)]
    monkeypatch.setattr(duck.workspace.ledger, "state", lambda feed: pytest.fail(f"read {feed}"))
    keep_feeds_loaded(duck.workspace, SYSTEM)


def test_a_feed_loads_from_a_bucket(tmp_path, duck_target, seaweedfs):
    loader = Loader(tmp_path, duck_target, store=s3_settings(seaweedfs))
    loader.daily(1, "id,name\n" + "".join(f"{n},a\n" for n in range(8)))
    loader.choose_table()
    assert loader.load().chunks == 3
    assert loader.rows("id") == [(n,) for n in range(8)]


def test_only_allowed_targets_and_people_load(duck):
    duck.daily(1, "id,name\n1,a\n")
    for wrong in (
        FeedTable(target="elsewhere", table="t"),
        FeedTable(target="dw", table=" "),
        FeedTable(target="dw", table="t", mode="merge"),
        FeedTable(target="dw", table="t", mode="merge", key=("nope",)),
    ):
        with pytest.raises(InvalidRequestError):
            duck.edit(load=wrong)
    narrow = Settings(loads={"targets": {"dw": TargetSettings(url="duckdb:///x", feeds=("bank.*",))}})
    assert [catalog.targets_for(narrow, feed) for feed in (FEED, "bank.fees")] == [[], ["dw"]]
    duck.choose_table()
    for actor in (VIEWER, Actor("other", Role.STEWARD, ("bank.*",))):
        with pytest.raises(NotAllowedError):
            request_loads(duck.workspace, actor, [FEED])


def test_run_all_leaves_out_the_feeds_that_a_steward_may_only_see(duck):
    duck.daily(1, "id,name\n1,a\n")
    duck.choose_table()
    assert request_loads(duck.workspace, Actor("also looks", Role.STEWARD, ("bank.*",), ("*",))) == 0
    assert condition(duck) == "not_loaded"


def test_a_file_withdrawn_after_staging_is_never_published(duck):
    delivery = duck.daily(1, "id,name\n1,a\n")
    duck.daily(2, "id,name\n2,b\n")
    duck.choose_table()
    for stage in ("freeze", "stage"):
        run_stage(duck.workspace, SYSTEM, FEED, stage, None)
    withdraw(duck, delivery)
    with pytest.raises(StaleSnapshotError):
        run_stage(duck.workspace, SYSTEM, FEED, "publish", None)
    assert notes.due_feeds(duck.store) == [FEED]
    duck.load()
    assert duck.rows("id") == [(2,)]


def test_a_partners_columns_may_have_the_names_of_a_databases_or_of_ours(loader):
    delivery = loader.daily(1, "n,xmin,_delivery_id\n1,2.5,theirs\n")
    loader.choose_table("merge", ("n",))
    loader.load()
    assert loader.rows() == [(1, Decimal("2.5"), "theirs", delivery.id)]


@pytest.mark.parametrize("mode", ["append", "merge", "replace"])
def test_a_table_follows_changed_columns_until_every_delivery_is_withdrawn(tmp_path, pg_target, mode):
    loader = Loader(tmp_path, pg_target)
    first = loader.daily(1, "id,amount\n1,5\n2,6\n")
    loader.choose_table(mode, ("id",) * (mode == "merge"))
    loader.load()
    pg_target.run(
        "CREATE VIEW report AS SELECT id, amount FROM orders; GRANT SELECT ON orders, report TO PUBLIC"
    )
    second = loader.daily(2, "id,amount,note\n2,0.25,x\n")
    loader.load()
    older = {"append": [(1, 5), (2, 6)], "merge": [(1, 5)], "replace": []}[mode]
    assert set(loader.rows(table="report")) == {*older, (2, Decimal("0.25"))}
    withdraw(loader, second)
    loader.load()
    assert loader.rows("id, amount, note") == [(1, 5, None), (2, 6, None)]
    withdraw(loader, first)
    assert (loader.load().published.rows, loader.rows(table="report")) == (0, [])
    public = "information_schema.table_privileges WHERE grantee = 'PUBLIC' AND table_schema = 'public'"
    assert loader.rows("table_name", public) == [("orders",), ("report",)]


def test_a_number_with_more_digits_than_its_snapshot_says_is_never_published_cut(tmp_path, pg_target):
    loader = Loader(tmp_path, pg_target)
    loader.daily(1, "id,amount\n1,123456789.5\n")
    loader.choose_table()
    run_stage(loader.workspace, SYSTEM, FEED, "freeze", None)
    snapshot = notes.read_snapshot(loader.store, FEED)
    columns = tuple(column.but(digits=1) for column in snapshot.columns)
    notes.write_snapshot(loader.store, FEED, snapshot.but(columns=columns))
    assert "checksum differs" in str(loader.attempt().error)
    loader.load()
    assert loader.rows("amount") == [(Decimal("123456789.5"),)]
