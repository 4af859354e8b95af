"""Publishes in PostgreSQL by giving the staging table the final table's name, where nobody could tell.

That spares writing each row twice, and leaves no dead rows. Where a swap would lose anything that the
final table has, or show any reader a part of the rows, they are copied instead.
"""

import time
from typing import TYPE_CHECKING

from feedgate.loading.columns import quoted
from feedgate.loading.errors import LoadError
from feedgate.loading.locking import try_lock
from feedgate.loading.relations import RIGHTS, View, extras_of, give_extras, oid_of, views_above

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

_ROWS_COPIED_A_SECOND = 500_000
# ANALYZE takes time by the square of the columns, most of a minute for 1,000. Autovacuum does wider tables later.
_MOST_ANALYZED_COLUMNS = 100

# Its subscribers would be sent the staging table's rows, and would not hear of the swap.
_IS_PUBLISHED = """
    SELECT EXISTS (SELECT FROM pg_publication)
        OR EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())
"""
# Anything but its own row type, its long values and views: an index, a trigger, a policy, a parent.
_HAS_ATTACHMENTS = """
    SELECT EXISTS (
        SELECT FROM pg_depend d
        LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
        LEFT JOIN pg_class v ON v.oid = r.ev_class
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = {table}
            AND NOT (d.deptype = 'i' OR coalesce(r.rulename = '_RETURN' AND v.relkind = 'v', false))
    ) OR EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = {table}
            AND refclassid IN ('pg_class'::regclass, 'pg_extension'::regclass)
    ) OR EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = {table})
"""
# The owner would give such a right anew, and it would then outlive the grant option that it came from.
_HAS_RIGHTS_PASSED_ON = f"""
    SELECT EXISTS (SELECT FROM {RIGHTS} WHERE grantor <> (SELECT relowner FROM pg_class WHERE oid = {{table}}))
"""
# All that the catalog says, less what is known not to matter: a later server's new setting then counts too.
_SHAPE = """
    SELECT to_jsonb(c) - '{{oid, relname, relnamespace, reltype, relfilenode, relpages, reltuples, relallvisible,
            relallfrozen, reltoastrelid, relnatts, relfrozenxid, relminmxid, relacl}}'::text[],
        (SELECT jsonb_agg(to_jsonb(a) - '{{attrelid, attnum, attacl}}'::text[] ORDER BY attnum)
         FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class c WHERE oid = {table}
"""
_OLDER_TRANSACTIONS = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND greatest(age(backend_xmin), age(backend_xid)) >= (SELECT min(age(xmin)) FROM {notes})
"""
# Autovacuum has no user. Another load reads in single statements, and none that has begun names a new table.
_MAY_HAVE_OLDER_READERS = f"""
    SELECT EXISTS ({_OLDER_TRANSACTIONS} AND usesysid IS NOT NULL AND application_name <> 'feedgate')
        OR EXISTS (SELECT FROM pg_stat_replication)
"""
_IS_FROZEN = """
    SELECT age(relfrozenxid) < ALL (SELECT age(xmin) FROM {notes}) FROM pg_class WHERE oid = {table}
"""


def may_swap(server: "Postgres", final: str) -> bool:
    """As far as can be told before there is a staging table. `final` need not exist."""
    hindrances = " UNION ALL ".join((_IS_PUBLISHED, _HAS_ATTACHMENTS, _HAS_RIGHTS_PASSED_ON))
    return (True,) not in server.run(hindrances.format(table=oid_of(final)))


def is_alike(server: "Postgres", staging: str, final: str) -> bool:
    shapes = [server.run(_SHAPE.format(table=oid_of(table))) for table in (staging, final)]
    return shapes[0] == shapes[1] and may_swap(server, final)


def has_older_readers(server: "Postgres", notes: str) -> bool:
    """Whether someone may see only the chunks that were staged when their transaction began."""
    return bool(server.run(_MAY_HAVE_OLDER_READERS.format(notes=notes))[0][0])


def show_to_every_reader(server: "Postgres", staging: str, notes: str, rows: int, columns: int) -> bool:
    """Not in a transaction. `notes` has a row from each transaction that wrote to the staging table.

    Once its rows are frozen, even a reader whose transaction is older than they are sees them all, on a
    replica too. The server freezes none while it knows of such a reader.
    """
    give_up = time.monotonic() + rows / _ROWS_COPIED_A_SECOND
    while server.run(_OLDER_TRANSACTIONS.format(notes=notes)) and time.monotonic() < give_up:
        time.sleep(0.05)
    server.run(f"VACUUM (FREEZE, ANALYZE {columns <= _MOST_ANALYZED_COLUMNS}) {staging}")
    return bool(server.run(_IS_FROZEN.format(table=oid_of(staging), notes=notes))[0][0])


def swap(server: "Postgres", staging: tuple[str, str], final: tuple[str, str]) -> bool:
    """In a transaction, with each table as its schema and name. False where it changed nothing."""
    table = quoted(*final)
    views = _views_of(server, table)
    try:
        if not try_lock(server, f"{table}, {quoted(*staging)}", views):
            return False
        if is_swapped := is_alike(server, quoted(*staging), table):
            _exchange(server, staging, final)
    except LoadError:  # As when another role owns a view. A lost connection fails again below.
        is_swapped = False
    server.run("SET LOCAL lock_timeout TO DEFAULT" if is_swapped else "ROLLBACK TO SAVEPOINT locking")
    return is_swapped


def _views_of(server: "Postgres", table: str) -> list[View]:
    return [view for view in views_above(server, table) if view.reads_the_table]


def _exchange(server: "Postgres", staging: tuple[str, str], final: tuple[str, str]) -> None:
    (schema, name), table, retired = final, quoted(*final), f"{staging[1]}_old"
    views = _views_of(server, table)  # Again, now that no one can change them.
    server.run(f"ALTER TABLE {table} RENAME TO {quoted(retired)}")
    # A GRANT takes no lock, but one on the table waits for the renaming.
    extras = extras_of(server, quoted(schema, retired), table)
    server.run(f"ALTER TABLE {quoted(*staging)} SET SCHEMA {quoted(schema)}")
    server.run(f"ALTER TABLE {quoted(schema, staging[1])} RENAME TO {quoted(name)}")
    give_extras(server, table, extras)
    for view in views:  # Each now reads the new table, and keeps its grants and what is built on it.
        server.run(f"CREATE OR REPLACE VIEW {view.name} {view.definition}")
    server.run(f"DROP TABLE {quoted(schema, retired)}")
