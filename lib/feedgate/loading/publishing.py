"""From a staging table to the final table. Everything here runs in the caller's one transaction."""

import re
from collections.abc import Sequence

from feedgate.core.words import counted, listed
from feedgate.loading.columns import literal, names_of, quoted, united, widest
from feedgate.loading.errors import BadRowsError, LoadError, ReconciliationError
from feedgate.loading.postgres_checksum import checksum_of
from feedgate.loading.records import DELIVERY_COLUMN, Column, Snapshot, TableState
from feedgate.loading.relations import followers_of, may_divert_rows
from feedgate.loading.tables import Tables
from feedgate.loading.targets import DuckTarget, PostgresTarget


def reconcile(tables: Tables, snapshot: Snapshot) -> None:
    target, staging, columns = tables.target, tables.staging(snapshot), tables.stored(snapshot.columns)
    if snapshot.direct and isinstance(target, PostgresTarget):
        [(rows, checksum)] = target.run(f"SELECT count(*), {checksum_of(columns)} FROM {staging}")
    else:
        rows, checksum = target.checksum(staging, columns)
    if rows != snapshot.rows:
        raise ReconciliationError(
            f"The staging table has {counted(rows, 'row')}, and the snapshot {snapshot.rows:,}. "
            "Retry, to copy the snapshot again."
        )
    if int(checksum) != sum(tables.staged(snapshot).values()):
        raise ReconciliationError(
            "The staging table's checksum differs from the snapshot's. Retry, to copy the snapshot again."
        )


def check_key(tables: Tables, snapshot: Snapshot) -> None:
    """Two rows of one snapshot or one delivery with the same key would leave the winner to chance."""
    load, target, staging = tables.load, tables.target, tables.staging(snapshot)
    if missing := [name for name in load.key if name not in {column.name for column in snapshot.columns}]:
        raise LoadError(f"The key names {listed(missing)}, which is not among the columns.")
    key = [quoted(target.column_name(name)) for name in load.key]
    part = DELIVERY_COLUMN if load.feed else "NULL"
    empty = " OR ".join(f"{name} IS NULL" for name in key)
    groups = ", ".join([*key, *[DELIVERY_COLUMN] * bool(load.feed)])
    [(rows, delivery)] = target.run(
        f"SELECT sum(n), min(part) FROM (SELECT count(*) AS n, {part} AS part FROM {staging} "
        f"GROUP BY {groups} HAVING count(*) > 1 OR {empty}) AS bad"
    )
    if rows:
        remedy = f"Withdraw the delivery {delivery}" if delivery else "Correct the source"
        raise BadRowsError(
            f"The key ({listed(load.key)}) is empty or repeated in {counted(int(rows), 'row')}. "
            f"{remedy}, or choose another key."
        )


def publish(tables: Tables, snapshot: Snapshot, before: TableState | None, may_swap: bool) -> TableState:
    load, target, final = tables.load, tables.target, tables.final
    is_new = not tables.has_final()
    if is_new:  # Also before a swap, which takes over the grants that its schema gives a new table.
        target.run(f"CREATE TABLE {final} ({target.definitions(tables.stored(snapshot.columns))})")
    columns = snapshot.columns if is_new else _evolve(tables, snapshot, before)
    empties = snapshot.rebuild or (load.mode == "replace" and not load.feed)
    if not (may_swap and (is_new or empties) and tables.swap(snapshot)):
        _copy_rows(tables, snapshot, columns, is_new or empties)
    if load.key and is_new:
        target.index(final, [target.column_name(name) for name in load.key])
    is_known = (is_new or empties) and not load.key
    state = TableState(
        owner=load.name,
        definition=load.definition,
        snapshot=snapshot.id,
        frozen_at=snapshot.at,
        rows=snapshot.rows if is_known else target.run(f"SELECT count(*) FROM {final}")[0][0],
        columns=columns,
        deliveries=snapshot.deliveries,
    )
    tables.keep(state)
    return state


def _copy_rows(tables: Tables, snapshot: Snapshot, columns: Sequence[Column], empties: bool) -> None:
    load, target, final = tables.load, tables.target, tables.final
    # Not TRUNCATE: it blocks readers, and shows an empty table to those whose transaction began earlier.
    if empties:
        _check_followers(tables)
        target.run(f"DELETE FROM {final}")
    elif snapshot.remove:
        ids = ", ".join(map(literal, snapshot.remove))
        target.run(f"DELETE FROM {final} WHERE {DELIVERY_COLUMN} IN ({ids})")
    staged = tables.stored(snapshot.columns)
    types = {column.name: target.sql_type(column) for column in tables.stored(columns)}
    cells = ", ".join(f"{_as(c.name, target.sql_type(c), types[c.name])} AS {quoted(c.name)}" for c in staged)
    rows = f"SELECT {cells} FROM {tables.staging(snapshot)}"
    key = [target.column_name(name) for name in load.key]
    if key and load.feed and snapshot.rows:
        rows = _newest_of_each_key(rows, staged, key, list(snapshot.deliveries))
    if key and not empties:
        _merge(tables, snapshot, rows, staged, key)
    else:
        target.run(f"INSERT INTO {final} ({names_of(staged)}) {rows}")
    if empties and not key:
        _check_count(tables, snapshot)


def _check_followers(tables: Tables) -> None:
    target = tables.target
    if isinstance(target, PostgresTarget) and (followers := followers_of(target.server, tables.final)):
        raise LoadError(
            f"Filling {tables.load.destination} anew would also delete or change rows of {listed(followers)}. "
            "Make that foreign key ON DELETE NO ACTION and INITIALLY DEFERRED, and retry."
        )


def _check_count(tables: Tables, snapshot: Snapshot) -> None:
    target = tables.target
    if isinstance(target, PostgresTarget) and may_divert_rows(target.server, tables.final):
        [(rows,)] = target.run(f"SELECT count(*) FROM {tables.final}")
        if rows != snapshot.rows:
            raise LoadError(
                f"{tables.load.destination} would have {counted(rows, 'row')}, and the snapshot has "
                f"{snapshot.rows:,}. A trigger or a rule of the table is in the way. Change it, and retry."
            )


def _evolve(tables: Tables, snapshot: Snapshot, before: TableState | None) -> tuple[Column, ...]:
    """Adds columns and widens types. It drops none, and narrows only a feed's table that is filled anew."""
    target, final = tables.target, tables.final
    fold = str.lower if isinstance(target, DuckTarget) else str
    present = {fold(column.name): (column, spelled) for column, spelled in target.describe(final)}
    known = {column.name: column for column in before.columns} if before else {}
    columns, additions, retypes = [], [], []
    for column in snapshot.columns:
        stored = target.column_name(column.name)
        if fold(stored) not in present:
            additions.append(f"ADD COLUMN {quoted(stored)} {target.sql_type(column)}")
            columns.append(column)
            continue
        declared, spelled = present[fold(stored)]
        old = known.get(column.name)
        if old is None or target.sql_type(old) != spelled:  # Someone else made the column, or changed it.
            old = declared.but(name=column.name)
        narrows = snapshot.rebuild and column.kind not in ("unknown", old.kind)
        columns.append(new := column if narrows else widest(old, column))
        if (wanted := target.sql_type(new)) != spelled:
            if column.name not in known and new.kind == "string" and not re.search("(?i)char|text", spelled):
                raise LoadError(
                    f"The column {column.name} of {tables.load.destination} is {spelled}, and its new values are "
                    f"{target.sql_type(column)}. Feedgate did not make it: cast them in the query, or alter it."
                )
            values = f"CAST(NULL AS {wanted})" if snapshot.rebuild else _as(stored, spelled, wanted)
            retypes.append(f"ALTER COLUMN {quoted(stored)} TYPE {wanted} USING {values}")
    target.alter(final, additions, retypes)
    names = {column.name for column in columns}
    return united(columns, (column for column in known.values() if column.name not in names))


def _as(name: str, old_type: str, new_type: str) -> str:
    """By way of text, which both targets write and read exactly."""
    return quoted(name) if old_type == new_type else f"CAST(CAST({quoted(name)} AS text) AS {new_type})"


def _newest_of_each_key(rows: str, columns: Sequence[Column], key: Sequence[str], ids: Sequence[str]) -> str:
    ages = ", ".join(f"({literal(id)}, {age})" for age, id in enumerate(ids))
    order = ", ".join(f"s.{quoted(name)}" for name in key)
    return (
        f"SELECT DISTINCT ON ({order}) {', '.join(f's.{quoted(c.name)}' for c in columns)} FROM ({rows}) AS s "
        f"JOIN (VALUES {ages}) AS ages (id, age) ON ages.id = s.{DELIVERY_COLUMN} ORDER BY {order}, ages.age DESC"
    )


def _merge(
    tables: Tables, snapshot: Snapshot, rows: str, columns: Sequence[Column], key: Sequence[str]
) -> None:
    """An update, so that a row keeps its values in columns that the source no longer has."""
    target, final = tables.target, tables.final
    target.run(f"ANALYZE {tables.staging(snapshot)}")
    same = " AND ".join(f"f.{quoted(name)} = n.{quoted(name)}" for name in key)
    if changes := [f"{quoted(c.name)} = n.{quoted(c.name)}" for c in columns if c.name not in key]:
        target.run(f"UPDATE {final} AS f SET {', '.join(changes)} FROM ({rows}) AS n WHERE {same}")
    target.run(
        f"INSERT INTO {final} ({names_of(columns)}) SELECT * FROM ({rows}) AS n "
        f"WHERE NOT EXISTS (SELECT 1 FROM {final} AS f WHERE {same})"
    )
