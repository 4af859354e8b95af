"""The two kinds of target, behind one interface."""

import fcntl
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from feedgate.core.database import connect_offline
from feedgate.core.load_settings import TargetSettings
from feedgate.ledger.identity import digest
from feedgate.loading import columns as cols
from feedgate.loading import locking
from feedgate.loading.catalog import duckdb_file
from feedgate.loading.columns import literal, quoted
from feedgate.loading.errors import LoadError, LoadUnavailableError, needs_extra
from feedgate.loading.records import Column, Kind
from feedgate.loading.swapping import may_swap
from feedgate.loading.views import views_set_aside

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

_BATCH_ROWS = 65_536
_TYPES: dict[Kind, tuple[str, str]] = {  # As PostgreSQL's catalog and DuckDB's spell them.
    "string": ("text", "VARCHAR"),
    "unknown": ("text", "VARCHAR"),
    "integer": ("bigint", "BIGINT"),
    "decimal": ("numeric", "VARCHAR"),
    "float": ("double precision", "DOUBLE"),
    "boolean": ("boolean", "BOOLEAN"),
    "date": ("date", "DATE"),
    "time": ("time without time zone", "TIME"),
    "timestamp": ("timestamp without time zone", "TIMESTAMP"),
    "zoned": ("timestamp with time zone", "TIMESTAMP WITH TIME ZONE"),
    "binary": ("bytea", "BLOB"),
}


class Target(ABC):
    default_schema: str
    most_writers = 1

    def __init__(self, settings: TargetSettings) -> None:
        self.work_schema = settings.work_schema

    @abstractmethod
    def run(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def transaction(self, turn: str) -> AbstractContextManager[None]:
        """Transactions with the same `turn` run one after another."""

    @abstractmethod
    def sql_type(self, column: Column) -> str: ...

    @abstractmethod
    def describe(self, table: str) -> list[tuple[Column, str]]:
        """Each column of a table, with its type as the catalog spells it."""

    @abstractmethod
    def write(self, table: str, columns: Sequence[Column], batches: Iterable[pa.Table]) -> None:
        """The table and the batches have exactly those columns, in that order."""

    @abstractmethod
    def read(self, table: str, columns: Sequence[Column]) -> Iterator[pa.Table]: ...

    @abstractmethod
    def checksum(self, table: str, columns: Sequence[Column]) -> tuple[int, int]:
        """The rows that the table really holds, and their `columns.checksum`."""

    def staging_kind(self, final: str, is_whole: bool) -> str:
        return "TABLE"

    def alter(self, table: str, additions: Sequence[str], retypes: Sequence[str]) -> None:
        for change in (*additions, *retypes):
            self.run(f"ALTER TABLE {table} {change}")

    def index(self, table: str, key: Sequence[str]) -> None:
        return

    def stored_name(self, name: str) -> str:
        return name

    def column_name(self, name: str) -> str:
        return name

    def tables(self, schema: str) -> list[str]:
        where = f"table_schema = {literal(schema)} AND table_catalog = current_database()"
        return [
            name for (name,) in self.run(f"SELECT table_name FROM information_schema.tables WHERE {where}")
        ]

    @abstractmethod
    def exists(self, schema: str, table: str) -> bool: ...

    def ensure_schema(self, schema: str) -> None:
        """Asks first: even IF NOT EXISTS needs the right to create."""
        if not self.run(f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {literal(schema)}"):
            self.run(f"CREATE SCHEMA IF NOT EXISTS {quoted(schema)}")

    def definitions(self, columns: Sequence[Column]) -> str:
        return ", ".join(f"{quoted(column.name)} {self.sql_type(column)}" for column in columns)


class PostgresTarget(Target):
    default_schema = "public"
    most_writers = 2
    _LONGEST_NAME = 63

    def __init__(self, settings: TargetSettings, server: "Postgres") -> None:
        super().__init__(settings)
        self.server = server
        # A policy would hide old rows from the DELETE, and they would stay. It is an error instead.
        server.run("SET TimeZone = UTC; SET row_security = off")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.server.run(sql)

    @contextmanager
    def transaction(self, turn: str) -> Iterator[None]:
        with self.server.transaction():
            self.run(f"SELECT pg_advisory_xact_lock({int(digest(turn)[:15], 16)})")
            yield

    def sql_type(self, column: Column) -> str:
        return column.native or _TYPES[column.kind][0]

    def stored_name(self, name: str) -> str:
        """The server would cut a long name without a word, and two could then be one."""
        if len(name.encode()) <= self._LONGEST_NAME:
            return name
        return f"{name.encode()[: self._LONGEST_NAME - 9].decode(errors='ignore')}_{digest(name)[:8]}"

    def column_name(self, name: str) -> str:
        return self.stored_name(cols.unreserved(name))

    def exists(self, schema: str, table: str) -> bool:
        return self.run(f"SELECT to_regclass({literal(quoted(schema, table))})")[0][0] is not None

    def describe(self, table: str) -> list[tuple[Column, str]]:
        from feedgate.loading.postgres import column_of_type

        found = self.run(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = {literal(table)}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return [(column_of_type(name, native), native) for name, native in found]

    def write(self, table: str, columns: Sequence[Column], batches: Iterable[pa.Table]) -> None:
        self.server.write(table, columns, batches)

    def read(self, table: str, columns: Sequence[Column]) -> Iterator[pa.Table]:
        return self.server.read(table, columns)

    def checksum(self, table: str, columns: Sequence[Column]) -> tuple[int, int]:
        with connect_offline() as engine:
            sums = [(len(rows), cols.checksum(engine, rows)) for rows in self.read(table, columns)]
        return sum(count for count, _ in sums), sum(total for _, total in sums)

    def staging_kind(self, final: str, is_whole: bool) -> str:
        """Logged if it may become the final table. Else a crash empties it, and its list of chunks with it."""
        return "TABLE" if is_whole and may_swap(self.server, final) else "UNLOGGED TABLE"

    def alter(self, table: str, additions: Sequence[str], retypes: Sequence[str]) -> None:
        statement = f"ALTER TABLE {table} {', '.join((*additions, *retypes))}"
        if retypes:
            with views_set_aside(self.server, table):
                self.run(statement)
        elif additions:
            locking.lock(self.server, table, ())
            self.run(statement)

    def index(self, table: str, key: Sequence[str]) -> None:
        self.run(f"CREATE INDEX ON {table} ({', '.join(map(quoted, key))})")


class DuckTarget(Target):
    default_schema = "main"

    def __init__(self, settings: TargetSettings, label: str, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(settings)
        self._label, self._connection = label, connection
        self.run("SET TimeZone = 'UTC'")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._connection.execute(sql).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            quotable = (duckdb.CatalogException, duckdb.BinderException, duckdb.IOException)
            kind = re.sub("Exception$", " error", type(error).__name__).lower()
            cause = str(error).partition("\n")[0].rstrip(".!") if isinstance(error, quotable) else kind
            raise LoadError(f"DuckDB refused, on {self._label}: {cause}.") from None

    @contextmanager
    def transaction(self, turn: str) -> Iterator[None]:
        self.run("BEGIN")
        yield
        self.run("COMMIT")

    def sql_type(self, column: Column) -> str:
        if column.kind == "decimal" and not cols.is_too_long(column):
            return f"DECIMAL({cols.DECIMAL_DIGITS},{column.scale})"
        return _TYPES[column.kind][1]

    def exists(self, schema: str, table: str) -> bool:
        return table.lower() in map(str.lower, self.tables(schema))

    def describe(self, table: str) -> list[tuple[Column, str]]:
        kinds = {duck: kind for kind, (_, duck) in reversed(_TYPES.items())}
        kinds.update(TINYINT="integer", SMALLINT="integer", INTEGER="integer", FLOAT="float")
        described = []
        for name, spelled, *_ in self.run(f"DESCRIBE {table}"):
            column = Column(name=name, kind=kinds.get(spelled, "string"))
            if found := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", spelled):
                [(digits,)] = self.run(
                    f"SELECT coalesce(length(CAST(trunc(max(abs({quoted(name)}))) AS VARCHAR)), 0) FROM {table}"
                )
                column = column.but(kind="decimal", digits=digits, scale=int(found[2]))
            described.append((column.but(digits=19) if column.kind == "integer" else column, spelled))
        return described

    def write(self, table: str, columns: Sequence[Column], batches: Iterable[pa.Table]) -> None:
        for rows in batches:
            # A registered view would keep each batch in memory until the transaction ends.
            with self._explained():
                self._connection.from_arrow(rows).insert_into(table)

    def read(self, table: str, columns: Sequence[Column]) -> Iterator[pa.Table]:
        found = self._connection.sql(f"SELECT {cols.names_of(columns)} FROM {table}")
        for batch in found.to_arrow_reader(_BATCH_ROWS):
            yield cols.conformed(pa.table(batch), columns)

    def checksum(self, table: str, columns: Sequence[Column]) -> tuple[int, int]:
        [(count, total)] = self.run(cols.checksum_query(table, [column.name for column in columns]))
        return count, total


@contextmanager
def open_target(name: str, settings: TargetSettings) -> Iterator[Target]:
    label = f"the target {name}"
    if settings.dialect == "duckdb":
        with _turn_at(duckdb_file(settings), label) as connection:
            yield DuckTarget(settings, label, connection)
        return
    if settings.dialect != "postgresql":
        raise LoadError(f"The connection of {label} must be to PostgreSQL.")
    try:
        from feedgate.loading.postgres import connected
    except ImportError:
        raise needs_extra("A PostgreSQL target") from None
    with connected(label, settings) as server:
        yield PostgresTarget(settings, server)


@contextmanager
def _turn_at(path: Path, label: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Loads queue at a lock of their own. Another program that has the file is waited for, for a while."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a") as lock, connect_offline(f"{path}.tmp") as connection:
        fcntl.flock(lock, fcntl.LOCK_EX)
        give_up = time.monotonic() + locking.READER_PATIENCE
        while True:
            try:
                connection.execute(f"ATTACH {literal(str(path))} AS {quoted('feedgate target')}")
                break
            except duckdb.Error as error:
                if not re.search("Could not set lock|already attached|file handle conflict", str(error)):
                    raise LoadError(f"Could not open {label}, {path}, as a DuckDB file.") from None
                if time.monotonic() > give_up:
                    raise LoadUnavailableError(
                        f"Another program has {label} open, and DuckDB admits one at a time. Close {path} there."
                    ) from None
                time.sleep(0.2)
        connection.execute(f"USE {quoted('feedgate target')}; SET memory_limit = '1GB'")
        yield connection
