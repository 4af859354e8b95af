"""What others have built on a PostgreSQL final table, and what they see of it during a load."""

import threading

import pytest

from feedgate.loading import locking
from feedgate.loading.tables import Tables
from tests.support.loads import Loader, identity
from tests.support.waiting import wait_for

QUERY = {"query": "SELECT * FROM items"}


@pytest.fixture
def roles(pg_target):
    """Three that are no superusers. Roles belong to the whole server, so they are named for the database."""
    names = [f"{kind}_{pg_target.url[-12:]}" for kind in ("loader", "analyst", "guest")]
    pg_target.run("; ".join(f"CREATE ROLE {name} LOGIN" for name in names))
    pg_target.run(f"""
        GRANT CREATE ON DATABASE {pg_target.url.rpartition("/")[2]} TO {names[0]};
        GRANT ALL ON SCHEMA public TO PUBLIC""")
    return names


@pytest.fixture
def unloaded(tmp_path, items, pg_target, roles):
    """It loads as the first of the roles, and the test looks on as a superuser."""
    loader = Loader(tmp_path, pg_target.as_role(roles[0]), {"url": items.url}, orders=QUERY)
    loader.target = pg_target
    return loader


@pytest.fixture
def loader(unloaded, items):
    """Its table has ten rows, and its next load brings two."""
    unloaded.load()
    items.run("DELETE FROM items WHERE id > 2")
    return unloaded


def rights(loader):
    return loader.target.run(
        "SELECT acl::text FROM pg_class, unnest(coalesce(relacl, acldefault('r', relowner))) AS acl "
        "WHERE relname = 'orders' ORDER BY 1"
    )


def test_a_swap_by_no_superuser_leaves_every_right_as_it_was(loader, roles):
    loader.target.run(
        f"GRANT SELECT ON orders TO {roles[1]} WITH GRANT OPTION; REVOKE TRUNCATE ON orders FROM {roles[0]}"
    )
    table, before = identity(loader), rights(loader)
    loader.load()
    assert identity(loader) != table
    assert rights(loader) == before


@pytest.mark.parametrize("part", ["", "(id)"])
def test_a_right_that_was_passed_on_still_ends_with_the_one_that_it_came_from(loader, roles, part):
    _, analyst, guest = roles
    loader.target.run(f"GRANT SELECT {part} ON orders TO {analyst} WITH GRANT OPTION")
    loader.target.as_role(analyst).run(f"GRANT SELECT {part} ON orders TO {guest}")
    loader.load()
    assert loader.target.as_role(guest).run("SELECT count(id) FROM orders") == [(2,)]
    loader.target.run(f"REVOKE SELECT {part} ON orders FROM {analyst} CASCADE")
    assert loader.target.run(f"SELECT has_column_privilege('{guest}', 'orders', 'id', 'SELECT')") == [
        (False,)
    ]


def test_a_table_and_a_view_keep_their_owners(loader, roles, items):
    own, analyst, guest = roles
    loader.target.run(f"GRANT SELECT ON orders TO {analyst}")
    loader.target.as_role(analyst).run("CREATE VIEW report AS SELECT id FROM orders")
    loader.load()
    loader.target.run(f"ALTER TABLE orders OWNER TO {guest}; GRANT {guest} TO {own}")
    loader.load()
    items.run("ALTER TABLE items ALTER id TYPE numeric")
    assert "must be owner of view report" in str(loader.attempt().error)
    assert loader.rows(table="report") == [(1,), (2,)]
    owners = (
        "SELECT relowner::regrole::text FROM pg_class WHERE relname IN ('orders', 'report') ORDER BY relname"
    )
    assert loader.target.run(owners) == [(guest,), (analyst,)]


def test_a_view_keeps_its_defaults_through_a_wider_type(loader, roles, items):
    loader.target.as_role(roles[0]).run(
        "CREATE VIEW entry AS SELECT * FROM orders; ALTER VIEW entry ALTER name SET DEFAULT 'by hand'"
    )
    items.run("ALTER TABLE items ALTER id TYPE numeric")
    loader.load()
    assert loader.target.run("INSERT INTO entry (id) VALUES (0.5) RETURNING name") == [("by hand",)]


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (
            "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
            "CREATE POLICY few ON orders USING (id > 5) WITH CHECK (true)",
            "row-level security",
        ),
        ("CREATE RULE kept AS ON DELETE TO orders DO INSTEAD NOTHING", "would have 12 rows"),
        (
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
            "CREATE TRIGGER skip BEFORE INSERT ON orders FOR EACH ROW WHEN (new.id = 1) EXECUTE FUNCTION skip()",
            "would have 1 row",
        ),
        (
            "ALTER TABLE orders ADD UNIQUE (id); CREATE TABLE remarks (id int REFERENCES orders (id) "
            "ON DELETE CASCADE); INSERT INTO remarks VALUES (1)",
            "would also delete or change rows of remarks",
        ),
    ],
    ids=["policy", "rule", "trigger", "cascade"],
)
def test_a_table_that_would_end_doubled_or_short_or_empty_another_is_left_as_it_was(loader, obstacle, words):
    loader.target.run(obstacle)
    assert words in str(loader.attempt().error)
    assert len(loader.rows()) == 10


def test_prepared_statements_and_cursors_work_across_a_load(loader, items):
    loader.target.run("""
        CREATE FUNCTION last_id() RETURNS int LANGUAGE plpgsql AS
        'DECLARE r orders%ROWTYPE; BEGIN SELECT * INTO r FROM orders ORDER BY id DESC; RETURN r.id; END'""")
    before = identity(loader)
    with loader.target.connect() as reader:
        reader.execute("PREPARE counted AS SELECT count(*), last_id() FROM orders")
        assert reader.execute("EXECUTE counted").fetchall() == [(10, 10)]
        loader.load()
        assert identity(loader) != before
        assert reader.execute("EXECUTE counted").fetchall() == [(2, 2)]
        reader.execute("BEGIN; DECLARE open CURSOR FOR SELECT id FROM orders; FETCH 1 open")
        items.run("TRUNCATE items")
        loader.load()
        assert (reader.execute("FETCH ALL open").fetchall(), loader.rows()) == ([(2,)], [])


def test_a_transaction_that_began_while_a_new_table_was_staged_sees_no_part_of_it(unloaded, monkeypatch):
    stage = Tables.stage
    with unloaded.target.connect() as reader:

        def begin_midway(self, snapshot, chunk, copy):
            if chunk.number == 2:
                reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            stage(self, snapshot, chunk, copy)

        monkeypatch.setattr(Tables, "stage", begin_midway)
        unloaded.load()
        assert (reader.execute("TABLE orders").fetchall(), len(unloaded.rows())) == ([], 10)


@pytest.mark.parametrize("change", ["ADD size int", "ADD size int, ALTER id TYPE numeric"])
def test_a_change_of_columns_keeps_no_reader_queued_behind_a_long_one(
    loader, roles, items, monkeypatch, change
):
    loader.target.as_role(roles[0]).run("CREATE VIEW report AS SELECT id FROM orders")
    items.run(f"ALTER TABLE items {change}")
    with loader.target.connect() as reader:
        reader.execute("BEGIN; TABLE report")
        with monkeypatch.context() as patch:
            patch.setattr(locking, "READER_PATIENCE", 0)
            error = loader.attempt().error
        assert ("A reader has held" in str(error), error.retryable) == (True, True)
        monkeypatch.setattr(locking, "_pause", lambda: reader.execute("COMMIT"))
        assert loader.attempt().resumed_at == "publish"
    assert loader.rows("id, size") == [(1, None), (2, None)]


def test_a_view_that_is_changed_while_a_swap_waits_for_it_keeps_the_change(loader, roles, monkeypatch):
    owner, swap = loader.target.as_role(roles[0]), Tables.swap
    owner.run("CREATE VIEW report AS SELECT id FROM orders")
    monkeypatch.setattr(locking, "_QUEUE_MS", 600_000)
    with owner.connect() as editor:

        def commit_when_waited_for():
            wait_for(
                lambda: owner.run("SELECT 1 FROM pg_locks WHERE NOT granted"), "the swap to wait", 60, 0.005
            )
            editor.execute("COMMIT")

        def swap_during_an_edit(self, snapshot):
            editor.execute("BEGIN; CREATE OR REPLACE VIEW report AS SELECT -id AS id FROM orders")
            committing.start()
            return swap(self, snapshot)

        committing = threading.Thread(target=commit_when_waited_for)
        monkeypatch.setattr(Tables, "swap", swap_during_an_edit)
        loader.load()
        committing.join()
    assert loader.rows(table="report") == [(-2,), (-1,)]
