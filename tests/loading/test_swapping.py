"""Replacing a PostgreSQL table's rows: by a swap where that loses nothing, and else by a copy."""

import threading

import pytest

from feedgate.loading import publishing
from feedgate.loading.postgres import column_of_type
from feedgate.loading.postgres_checksum import checksum_of
from tests.support.loads import Loader, identity
from tests.support.waiting import wait_for


@pytest.fixture
def loader(tmp_path, items, pg_target):
    """Its table has ten rows, and its next load brings two."""
    loader = Loader(tmp_path, pg_target, {"url": items.url}, orders={"query": "SELECT * FROM items"})
    loader.load()
    items.run("DELETE FROM items WHERE id > 2")
    return loader


def test_a_swap_keeps_views_grants_and_comments_and_gives_no_new_right(loader):
    target, role = loader.target, f"reader_{loader.target.url[-12:]}"
    target.run(f"""
        CREATE ROLE {role}; GRANT SELECT (id) ON orders TO {role}; GRANT INSERT ON orders TO {role};
        COMMENT ON TABLE orders IS 'it''s 100%'; COMMENT ON COLUMN orders.name IS '{{name}}';
        CREATE VIEW low WITH (security_barrier) AS SELECT * FROM orders; GRANT SELECT ON low TO {role};
        CREATE VIEW high AS SELECT id FROM low; CREATE MATERIALIZED VIEW kept AS SELECT * FROM low;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC""")
    before = identity(loader)
    loader.load()
    assert identity(loader) != before
    assert loader.rows(table="high") == [(1,), (2,)]
    assert target.run(f"""
        SELECT has_table_privilege('{role}', 'orders', 'INSERT'), has_table_privilege('{role}', 'low', 'SELECT'),
            has_column_privilege('{role}', 'orders', 'id', 'SELECT'),
            has_column_privilege('{role}', 'orders', 'name', 'SELECT'),
            obj_description('orders'::regclass), col_description('orders'::regclass, 2),
            (SELECT reloptions FROM pg_class WHERE relname = 'low'),
            (SELECT relpersistence FROM pg_class WHERE relname = 'orders'),
            (SELECT count(*) FROM pg_tables WHERE tablename LIKE 'stage%')
    """) == [(True, True, True, False, "it's 100%", "{name}", ["security_barrier=true"], "p", 0)]


@pytest.mark.parametrize(("columns", "analyzed"), [(100, 100), (101, 0)])
def test_a_swap_waits_for_statistics_only_of_a_narrow_table(tmp_path, items, pg_target, columns, analyzed):
    query = f"SELECT {', '.join(f'id AS c{n}' for n in range(columns))} FROM items"
    loader = Loader(tmp_path, pg_target, {"url": items.url}, orders={"query": query})
    loader.load()
    before = identity(loader)
    loader.load()
    assert identity(loader) != before
    assert pg_target.run("SELECT count(*) FROM pg_stats WHERE tablename = 'orders'") == [(analyzed,)]


def test_a_new_table_gets_the_default_grants_of_its_own_schema(loader):
    role = f"reader_{loader.target.url[-12:]}"
    loader.target.run(f"""
        DROP TABLE orders; CREATE ROLE {role};
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {role};
        ALTER DEFAULT PRIVILEGES IN SCHEMA _feedgate GRANT DELETE ON TABLES TO {role}""")
    loader.load()
    rights = ", ".join(
        f"has_table_privilege('{role}', 'orders', '{right}')" for right in ("SELECT", "DELETE")
    )
    assert loader.target.run(f"SELECT {rights}") == [(True, False)]


@pytest.mark.parametrize(
    "attachment",
    [
        "CREATE INDEX ON orders (id)",
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE orders ALTER id SET NOT NULL",
        "ALTER TABLE orders ADD CHECK (id > 0)",
        "ALTER TABLE orders ADD note text",
        "ALTER TABLE orders SET (fillfactor = 70)",
        "CREATE TABLE parent (); ALTER TABLE orders INHERIT parent",
        "CREATE MATERIALIZED VIEW kept AS SELECT * FROM orders",
        "CREATE FUNCTION some_orders() RETURNS SETOF orders LANGUAGE sql AS 'TABLE orders'",
        "CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')",
    ],
)
def test_a_table_with_more_to_it_stays_the_same_table(loader, attachment):
    loader.target.run(attachment)
    before = identity(loader)
    loader.load()
    assert (identity(loader), loader.rows("id")) == (before, [(1,), (2,)])


@pytest.mark.parametrize("first_query", ["SELECT 1", "SELECT * FROM orders"])
def test_readers_see_the_old_rows_until_the_commit_even_in_a_long_transaction(
    loader, monkeypatch, first_query
):
    seen, publish = [], publishing.publish

    def watched(*arguments):
        state = publish(*arguments)
        seen.append(len(loader.rows()))
        return state

    monkeypatch.setattr(publishing, "publish", watched)
    with loader.target.connect() as reader:
        reader.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {first_query}")
        loader.load()
        seen.append(reader.execute("SELECT count(*) FROM orders").fetchone()[0])
    assert (seen, len(loader.rows())) == ([10, 10], 2)


def test_a_reader_who_holds_the_table_is_not_waited_for(loader):
    before = identity(loader)
    with loader.target.connect() as reader:
        reader.execute("BEGIN; LOCK orders IN ACCESS SHARE MODE")
        loader.load()
    assert (identity(loader), len(loader.rows())) == (before, 2)


def test_a_view_that_is_read_all_the_time_is_always_whole(loader):
    loader.target.run("CREATE VIEW low AS SELECT * FROM orders")
    seen, done = set(), threading.Event()

    def read():
        with loader.target.connect() as reader:
            while not done.is_set():
                try:
                    seen.add(reader.execute("SELECT count(*) FROM low").fetchone()[0])
                except Exception as error:
                    seen.add(error)

    (reading := threading.Thread(target=read)).start()
    try:
        for _ in range(3):
            loader.load()
        wait_for(lambda: 2 in seen, "the reader to see the new rows")
    finally:
        done.set()
        reading.join()
    assert seen - {10} == {2}


@pytest.mark.parametrize(
    ("native", "one", "other"),
    [
        ("smallint", "1", "2"),
        ("bigint", "1", "4294967297"),
        ("real", "0.1", "0.2"),
        ("numeric(9,2)", "0.01", "1"),
        ("boolean", "yes", "no"),
        ("date", "2026-01-01", "5874897-01-01"),
        ("date", "infinity", "-infinity"),
        ("time without time zone", "10:00", "10:00:00.000001"),
        ("timestamp(3) with time zone", "2026-01-01 10:00Z", "2026-01-01 10:00+01"),
        ("uuid", "0" * 32, "1" * 32),
        ("bytea", "", "a"),
        ("json", "{}", "{ }"),
        ("text", "", "a"),
    ],
)
def test_the_servers_checksum_tells_values_of_each_type_apart(postgres, native, one, other):
    checksum = checksum_of([column_of_type('a "{cell}"', native)])
    sums = [
        postgres.run(f'SELECT {checksum} FROM (SELECT {value}::{native} AS "a ""{{cell}}""") AS one_row')[0]
        for value in (f"'{one}'", f"'{other}'", "NULL")
    ]
    assert len(set(sums)) == 3
