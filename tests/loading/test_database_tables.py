import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from feedgate.actions.load_runs import run_loads
from feedgate.loading import locking, notes, staging
from feedgate.loading.errors import LoadUnavailableError
from feedgate.loading.tables import Tables
from tests.support.desk import STEWARD
from tests.support.loads import Loader, identity, staging_of, step

QUERY = {"query": "SELECT * FROM items"}
LONG_NAME = "ü" * 31
AWKWARD = f"""
    CREATE TYPE mood AS ENUM ('ok');
    CREATE TABLE items ("select" int, "a ""b"" %s :c" text, {LONG_NAME} numeric, price numeric(12,4),
        "At" timestamptz, naive timestamp, day date, clock time, ratio float8, yes bool, raw bytea, mood mood,
        doc json);
    INSERT INTO items VALUES
        (1, U&'\\FEFF' || E'日本 😀 "q", \\\\.\\r\\n' || repeat('x', 200000), 12345678901234567890.123456789,
         0.0001, '2026-03-29 02:30:00.000001+05:45', '0001-01-01 00:00', '9999-12-31', '23:59:59.999999',
         0.1::float8 + 0.2, true, '\\x00ff', 'ok', '{{"a":  1}}'),
        (2, '', -0.0000000001, NULL, NULL, NULL, NULL, NULL, '-Infinity', false, '', NULL, NULL),
        (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        (4, 'NULL', 0, 0, NULL, NULL, NULL, NULL, 1e-320, NULL, NULL, NULL, NULL)
"""


@pytest.fixture
def loader(tmp_path, items, target):
    return Loader(tmp_path, target, {"url": items.url}, orders=QUERY)


@pytest.fixture
def pg_loader(tmp_path, items, pg_target):
    return Loader(tmp_path, pg_target, {"url": items.url}, orders=QUERY)


@pytest.mark.parametrize("read_only", [False, True])
def test_awkward_values_and_names_survive_the_trip(tmp_path, pg_source, target, read_only):
    pg_source.run(AWKWARD)
    name = 'Or"ders; --'
    source = {"url": pg_source.url, "read_only": read_only}
    Loader(tmp_path, target, source, orders={**QUERY, "table": name}).load()
    cells = f""""select", "a ""b"" %s :c", {LONG_NAME}, price, "At" AT TIME ZONE 'UTC', naive, day, clock, ratio,
        yes, raw, CAST(mood AS text), CAST(doc AS text)"""
    found = target.run(f'SELECT {cells} FROM "Or""ders; --" ORDER BY 1')
    assert found == pg_source.run(f"SELECT {cells} FROM items ORDER BY 1")
    assert [row[1] for row in found[1:]] == ["", None, "NULL"]
    assert found[0][2:4] == (Decimal("12345678901234567890.123456789"), Decimal("0.0001"))
    assert found[0][4].replace(tzinfo=UTC) == datetime(2026, 3, 28, 20, 45, 0, 1, UTC)
    assert found[0][6:9] == (date(9999, 12, 31), time(23, 59, 59, 999999), 0.1 + 0.2)
    assert pg_source.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("items",)]


def test_a_lone_column_keeps_its_nulls_and_an_empty_source_gives_an_empty_table(tmp_path, items, target):
    source = {"url": items.url, "read_only": True}
    lone = {"query": "SELECT * FROM (VALUES (NULL), (''), ('\\.'), (NULL)) v (t) -- four"}
    loader = Loader(tmp_path, target, source, lone=lone, empty={"query": "SELECT * FROM items WHERE false;"})
    assert [outcome.error for outcome in run_loads(loader.workspace, STEWARD)] == [None, None]
    assert loader.rows(table="lone") == [("",), ("\\.",), (None,), (None,)]
    assert loader.rows("id, name", "empty") == []


def test_the_table_equals_the_snapshot_whatever_the_source_does_afterwards(loader, items):
    before = items.run("SELECT * FROM items ORDER BY 1")
    step(loader, "freeze")
    items.run("DELETE FROM items WHERE id < 4; UPDATE items SET name = 'changed'")
    step(loader, "stage", "publish")
    assert loader.rows() == before


def test_staging_resumes_at_the_chunk_that_was_cut_off(loader, monkeypatch):
    copied, stage = [], Tables.stage

    def dying(self, snapshot, chunk, copy):
        def copy_then_die(chunk):
            copied.append(chunk.number)
            checksum = copy(chunk)
            if copied == [0, 1, 2]:
                raise KeyboardInterrupt
            return checksum

        stage(self, snapshot, chunk, copy_then_die)

    monkeypatch.setattr(Tables, "stage", dying)
    with pytest.raises(KeyboardInterrupt):
        loader.load()
    assert loader.attempt().resumed_at == "stage"
    assert copied == [0, 1, 2, 2, 3]
    assert loader.rows("id") == [(n,) for n in range(1, 11)]


@pytest.mark.parametrize("read_only", [False, True])
def test_two_writers_stage_each_chunk_once_also_after_one_has_failed(
    tmp_path, items, pg_target, monkeypatch, read_only
):
    loader = Loader(tmp_path, pg_target, {"url": items.url, "read_only": read_only}, orders=QUERY)
    writers, stage = {}, Tables.stage

    def failing_once(self, snapshot, chunk, copy):
        if chunk.number == 3 and 3 not in writers:
            writers[3] = None
            raise LoadUnavailableError("Gone.")
        writers[chunk.number] = threading.current_thread().name
        stage(self, snapshot, chunk, copy)

    monkeypatch.setattr(staging, "ROWS_WORTH_A_WRITER", 2)
    monkeypatch.setattr(Tables, "stage", failing_once)
    assert str(loader.attempt().error) == "Gone."
    assert writers[2].startswith("stage")
    assert loader.attempt().resumed_at == "stage"
    assert loader.rows("id") == [(n,) for n in range(1, 11)]


def test_an_append_is_not_doubled_by_a_crash_after_its_commit(tmp_path, items, target, monkeypatch):
    loader = Loader(tmp_path, target, {"url": items.url}, orders={**QUERY, "mode": "append"})
    with monkeypatch.context() as patch:
        patch.setattr(Tables, "drop_staging", lambda self, snapshot=None: snapshot and sys.exit())
        with pytest.raises(SystemExit):
            loader.load()
    assert loader.load().published.rows == len(loader.rows()) == 10


def test_a_query_can_ask_for_what_is_new_since_the_last_snapshot(tmp_path, items, duck_target):
    query = "SELECT * FROM items WHERE {% if previous %} id = {{ params.next }} {% else %} id = 1 {% endif %}"
    table = {"query": query, "params": {"next": 7}, "mode": "append"}
    loader = Loader(tmp_path, duck_target, {"url": items.url}, orders=table)
    loader.load()
    loader.load()
    assert loader.rows("id") == [(1,), (7,)]


def test_a_merge_updates_by_key_and_keeps_a_column_that_the_source_lost(tmp_path, items, target):
    loader = Loader(tmp_path, target, {"url": items.url}, orders={**QUERY, "mode": "merge", "key": ["id"]})
    loader.load()
    items.run("DELETE FROM items WHERE id > 1; ALTER TABLE items DROP name, ADD size int DEFAULT 5")
    items.run("INSERT INTO items VALUES (11, 6)")
    loader.load()
    rows = loader.rows("id, name, size")
    assert (len(rows), rows[0], rows[1], rows[-1]) == (
        11,
        (1, "item 1", 5),
        (2, "item 2", None),
        (11, None, 6),
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("DELETE FROM {} WHERE id = 4", "has 9 rows"),
        ("UPDATE {} SET name = '' WHERE id = 4", "checksum differs"),
        ("UPDATE {} SET id = 9 - id WHERE id IN (4, 5)", "checksum differs"),
    ],
)
def test_a_failed_reconciliation_leaves_the_table_and_a_retry_stages_again(loader, items, damage, words):
    loader.load()
    items.run("UPDATE items SET name = 'new ' || id")
    step(loader, "freeze", "stage")
    loader.target.run(damage.format(staging_of(loader)))
    assert words in str(loader.attempt().error)
    assert loader.rows("name")[0] == ("item 1",)
    items.run("UPDATE items SET name = 'newer'")
    assert loader.attempt(retry=True).resumed_at == "stage"
    assert loader.rows() == [(n, f"new {n}") for n in range(1, 11)]


def test_a_snapshot_that_the_source_lost_is_taken_again(pg_loader, items):
    step(pg_loader, "freeze")
    [(snapshot,)] = items.run("SELECT tablename FROM pg_tables WHERE tablename LIKE 'feedgate%'")
    items.run(f"TRUNCATE {snapshot}")
    assert pg_loader.load().published.rows == len(pg_loader.rows()) == 10


def test_a_missing_table_stops_no_other_and_no_message_quotes_a_cell(tmp_path, items, pg_target):
    tables = {"gone": {"query": "SELECT * FROM nowhere"}, "cast": {"query": "SELECT name::int FROM items"}}
    loader = Loader(tmp_path, pg_target, {"url": items.url}, **tables, orders=QUERY)
    assert [outcome.error and str(outcome.error) for outcome in run_loads(loader.workspace, STEWARD)] == [
        'PostgreSQL refused, on the source erp: relation "nowhere" does not exist.',
        "PostgreSQL refused, on the source erp: invalid text representation.",
        None,
    ]


def test_a_connection_lost_while_publishing_leaves_the_table_as_it_was(pg_loader, items, monkeypatch):
    pg_loader.load()
    items.run("DELETE FROM items WHERE id > 2")
    with monkeypatch.context() as patch:
        patch.setattr(
            Tables, "keep", lambda self, _: self.target.run("SELECT pg_terminate_backend(pg_backend_pid())")
        )
        error = pg_loader.attempt().error
    assert (str(error), error.retryable) == ("The connection to the target dw was lost.", True)
    assert len(pg_loader.rows()) == 10
    assert pg_loader.attempt().resumed_at == "publish"
    assert len(pg_loader.rows()) == 2


def test_views_and_grants_survive_a_wider_type(pg_loader, items):
    pg_loader.load()
    target, role = pg_loader.target, f"reader_{pg_loader.target.url[-12:]}"
    target.run(f"""
        CREATE ROLE {role}; GRANT SELECT ON orders TO {role};
        CREATE VIEW low WITH (security_barrier) AS SELECT * FROM orders; CREATE VIEW high AS SELECT id FROM low;
        GRANT SELECT (id) ON low TO {role}; GRANT SELECT ON high TO {role}; COMMENT ON COLUMN high.id IS 'it''s';
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC""")
    items.run("ALTER TABLE items ALTER id TYPE numeric; UPDATE items SET id = 0.25 WHERE id = 1")
    pg_loader.load()
    assert pg_loader.rows(table="high")[0] == (Decimal("0.25"),)
    assert target.run(f"""
        SELECT has_table_privilege('{role}', 'orders', 'SELECT'), has_table_privilege('{role}', 'high', 'SELECT'),
            has_column_privilege('{role}', 'low', 'id', 'SELECT'),
            has_column_privilege('{role}', 'low', 'name', 'SELECT'),
            col_description('high'::regclass, 1), (SELECT reloptions FROM pg_class WHERE relname = 'low')
    """) == [(True, True, True, False, "it's", ["security_barrier=true"])]


def test_a_table_made_by_hand_is_widened_and_not_rounded_into(tmp_path, items, target):
    target.run("CREATE TABLE orders (id integer, price numeric(6,2), note text)")
    query = {"query": "SELECT id, 1.2345::numeric(8,4) AS price FROM items LIMIT 1"}
    Loader(tmp_path, target, {"url": items.url}, orders=query).load()
    assert target.run("SELECT * FROM orders") == [(1, Decimal("1.2345"), None)]


def test_a_broken_rule_holds_the_table_and_a_warning_does_not(tmp_path, items, target):
    rules = [
        {"name": "Price is small", "kind": "range", "columns": ["price"], "maximum": 20},
        {"name": "Many rows", "kind": "row_count", "minimum": 50, "action": "warn"},
    ]
    table = {"query": "SELECT id, id * 1.5 AS price FROM items", "rules": rules}
    loader = Loader(tmp_path, target, {"url": items.url}, orders=table)
    assert "Many rows" in loader.load().warnings[0]
    items.run("INSERT INTO items VALUES (100, 'x')")
    assert str(loader.attempt().error) == "The rule “Price is small” is broken. 1 row of 11 fail."
    assert len(loader.rows()) == 10


@pytest.mark.parametrize("read_only", [False, True])
def test_sqlite_loads_through_sqlalchemy_with_its_mixed_types(tmp_path, target, read_only):
    with closing(sqlite3.connect(tmp_path / "erp.db")) as source, source:
        source.execute('CREATE TABLE items (id, "50% :off", price, huge, raw, nothing_)')
        values = [
            (n, "a" if n == 5 else n, n / 2 if n > 3 else n, 2**53 + 1 if n else 0.5, b"\0", None)
            for n in range(7)
        ]
        source.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", values)
    address = {"url": f"sqlite:///{tmp_path / 'erp.db'}", "read_only": read_only}
    loader = Loader(tmp_path, target, address, orders={"query": "SELECT * FROM items WHERE '%s :x' <> ''"})
    assert loader.load().chunks == 3
    assert loader.rows() == [
        (n, str(text), price, str(huge), raw, None) for n, text, price, huge, raw, _ in values
    ]
    assert list(loader.store.list(notes.snapshot_folder("orders"))) == []


def test_loads_take_turns_at_duckdb_and_wait_for_another_program(tmp_path, items, duck_target, monkeypatch):
    loader = Loader(tmp_path, duck_target, {"url": items.url}, a=QUERY, b=QUERY, c=QUERY)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, duck_target.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(locking, "READER_PATIENCE", 0)
            assert "Another program has the target dw open" in str(loader.attempt("a").error)
        threading.Timer(0.3, other.stdin.close).start()
        assert [outcome.status.published.rows for outcome in run_loads(loader.workspace, STEWARD)] == [10] * 3


def test_a_column_made_by_hand_is_not_turned_into_text(pg_loader):
    pg_loader.target.run("CREATE TABLE orders AS SELECT 1 AS id, current_date AS name")
    assert "name of dw.orders is date" in str(pg_loader.attempt().error)
    assert len(pg_loader.rows()) == 1


@pytest.mark.parametrize("read_only", [False, True])
def test_columns_may_have_the_names_of_postgresqls_own(tmp_path, items, target, read_only):
    query = "SELECT id AS n, id AS part, id * 1.5 AS xmin, name AS ctid, id AS q FROM items WHERE id < 3"
    rules = [{"name": "Small", "kind": "range", "columns": ["xmin"], "maximum": 20}]
    table = {"query": query, "mode": "merge", "key": ["n", "part", "ctid"], "rules": rules}
    loader = Loader(tmp_path, target, {"url": items.url, "read_only": read_only}, orders=table)
    loader.load()
    loader.load()
    names = "xmin_, ctid_" if target.url.startswith("postgresql") else "xmin, ctid"
    assert loader.rows(names) == [(Decimal("1.5"), "item 1"), (3, "item 2")]


def test_types_whose_text_depends_on_the_session_arrive_and_the_query_keeps_its_zone(
    tmp_path, items, pg_target
):
    query = """SELECT ARRAY[at] AS times, tstzrange(at, NULL) AS span, at::date AS day, 1.5::money AS fee
        FROM (SELECT timestamptz '2026-01-01 23:00Z' AS at) AS one"""
    loader = Loader(tmp_path, pg_target, {"url": items.url}, orders={"query": query})
    loader.load()
    assert loader.rows() == items.run(query)


def test_the_name_of_a_catalog_object_arrives_as_that_name(tmp_path, items, pg_target):
    loader = Loader(tmp_path, pg_target, {"url": items.url}, orders={"query": "SELECT 'items'::regclass"})
    loader.load()
    assert loader.rows() == [("items",)]


@pytest.mark.parametrize(
    ("made", "value", "native"), [("numeric(11,2)", 2**31 - 1, "integer"), ("numeric(4)", 32767, "smallint")]
)
def test_a_column_made_by_hand_is_widened_for_the_largest_integer(
    tmp_path, items, pg_target, made, value, native
):
    pg_target.run(f"CREATE TABLE orders (n {made})")
    loader = Loader(
        tmp_path, pg_target, {"url": items.url}, orders={"query": f"SELECT {value}::{native} AS n"}
    )
    loader.load()
    assert loader.rows() == [(value,)]


def test_a_staging_table_that_a_crash_of_the_server_emptied_is_filled_again(pg_loader):
    step(pg_loader, "freeze", "stage")
    pg_loader.target.run("TRUNCATE {0}, {0}_chunks".format(staging_of(pg_loader)))
    step(pg_loader, "publish")
    assert len(pg_loader.rows()) == 10


def test_a_kill_after_a_swap_leaves_nothing_behind_also_where_one_schema_has_all(
    tmp_path, items, pg_target, monkeypatch
):
    loader = Loader(tmp_path, pg_target, {"url": items.url}, work_schema="public", orders=QUERY)
    loader.load()
    before = identity(loader)
    items.run("TRUNCATE items")
    with monkeypatch.context() as patch:
        patch.setattr(Tables, "drop_staging", lambda self, snapshot=None: snapshot and sys.exit())
        with pytest.raises(SystemExit):
            loader.load()
    assert (swapped := identity(loader)) != before
    assert (loader.load().published.rows, loader.rows(), identity(loader)) == (0, [], swapped)
    assert loader.rows("tablename", "pg_tables WHERE schemaname = 'public'") == [("orders",), ("tables",)]


def test_the_staging_table_of_a_killed_load_goes_also_when_its_table_has_another_name_since(
    pg_loader, tmp_path, items
):
    step(pg_loader, "freeze", "stage")
    Loader(tmp_path, pg_loader.target, {"url": items.url}, orders={**QUERY, "table": "sales"}).load()
    assert pg_loader.rows("tablename", "pg_tables WHERE schemaname = '_feedgate'") == [("tables",)]
