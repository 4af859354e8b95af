"""Any other source that SQLAlchemy has a dialect for, SAP HANA among them."""

import re
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from operator import length_hint
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy import exc

from feedgate.core.load_settings import SourceSettings
from feedgate.loading.columns import measured, united
from feedgate.loading.errors import LoadError, LoadUnavailableError, needs_extra
from feedgate.loading.records import CHUNK_COLUMN, Chunk, Column
from feedgate.loading.sources import Batch, check_names

_FETCH_ROWS, _BATCH_ROWS, _BATCH_BYTES = 100, 50_000, 8 << 20
_ANY_ORDER = {"mssql": "ORDER BY (SELECT NULL)", "oracle": "ORDER BY NULL"}
_NAMES_A_MISSING_THING = re.compile(
    r"no such (table|column)|invalid (table|column|schema) name|does(n't| not) exist|unknown column"
    r"|invalid object name|syntax|readonly|read-only|privilege|denied",
    re.IGNORECASE,
)


class SnapshotSql:
    """The statements for one snapshot table, in one dialect."""

    def __init__(self, dialect: sa.Dialect, schema: str | None, table: str) -> None:
        self._dialect, self.schema, self.name = dialect, schema, table
        self._quote = dialect.identifier_preparer.quote
        self._table = ".".join(map(self._quote, filter(None, (schema, table))))
        self._chunk = dialect.identifier_preparer.quote_identifier(CHUNK_COLUMN)

    def create(self, query: str, chunk_rows: int) -> list[str]:
        name = self._dialect.name
        place = f"(ROW_NUMBER() OVER ({_ANY_ORDER.get(name, '')}) - 1) / {chunk_rows}"
        cells = f"SELECT q.*, {place if name == 'sqlite' else f'FLOOR({place})'} AS {self._chunk}"
        select = f"{cells} FROM ({query}) q"
        if name == "hana":  # A column table finds a chunk with no index.
            return [f"CREATE COLUMN TABLE {self._table} AS ({select}) WITH DATA"]
        index = f"CREATE INDEX {self._quote(f'{self.name}_ix')} ON {self._table} ({self._chunk})"
        if name == "mssql":
            return [f"{cells} INTO {self._table} FROM ({query}) q", index]
        return [f"CREATE TABLE {self._table} AS {select}", index]

    def counts(self) -> str:
        return f"SELECT {self._chunk}, COUNT(*) FROM {self._table} GROUP BY {self._chunk}"

    def rows(self, chunk: int) -> str:
        return f"SELECT * FROM {self._table} WHERE {self._chunk} = {chunk}"

    def drop(self) -> str:
        return f"DROP TABLE {self._table}"


@contextmanager
def opened(label: str, settings: SourceSettings, table: str) -> Iterator["SqlSource"]:
    try:
        url = sa.make_url(settings.url or "")
        if settings.password:
            url = url.set(password=settings.password.get_secret_value())
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except (exc.NoSuchModuleError, ImportError):
        if settings.dialect == "hana":
            raise needs_extra("SAP HANA", "hana") from None
        raise LoadError(
            f"Install a SQLAlchemy dialect and driver for {settings.dialect}, for {label}."
        ) from None
    except (exc.ArgumentError, ValueError):
        raise LoadError(f"The url of {label} is not one that SQLAlchemy reads.") from None
    if settings.dialect == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise LoadError(f"The file of {label}, {url.database}, does not exist.")  # SQLite would make it.
    try:
        connection = engine.connect()
    except exc.DBAPIError:
        raise LoadUnavailableError(
            f"Could not connect to {label}. Check that it is running, and its settings."
        ) from None
    with connection:
        try:
            yield SqlSource(connection, SnapshotSql(engine.dialect, settings.work_schema, table))
        except exc.DBAPIError as error:
            said = str(error.orig).partition("\n")[0]
            if error.connection_invalidated or "database is locked" in said:
                raise LoadUnavailableError(
                    f"The connection to {label} was lost, or is kept waiting."
                ) from None
            cause = said if _NAMES_A_MISSING_THING.search(said) else type(error.orig).__name__
            raise LoadError(f"The database refused, on {label}: {cause}.") from None


class SqlSource:
    """Types come from the values that the driver gives: declared types say too little, in SQLite nothing."""

    def __init__(self, connection: sa.Connection, sql: SnapshotSql) -> None:
        self._connection, self._sql = connection.execution_options(no_parameters=True), sql

    def read_query(self, query: str) -> Iterator[Batch]:
        return self._read(query, of_snapshot=False)

    def make_snapshot(self, query: str, chunk_rows: int) -> tuple[tuple[Column, ...], tuple[Chunk, ...]]:
        self.drop_snapshot()
        for statement in self._sql.create(query, chunk_rows):
            self._connection.exec_driver_sql(statement)
        self._connection.commit()
        counts: list[Any] = sorted(self._connection.exec_driver_sql(self._sql.counts()).all())
        chunks = tuple(Chunk(number=int(number), rows=rows) for number, rows in counts)
        numbers = [chunk.number for chunk in chunks] or [0]
        batches = (batch for number in numbers for batch in self._read(self._sql.rows(number)))
        return united(column for _, columns in batches for column in columns), chunks

    def has_snapshot(self) -> bool:
        return sa.inspect(self._connection).has_table(self._sql.name, self._sql.schema)

    def read_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[pa.Table]:
        return (rows for rows, _ in self._read(self._sql.rows(chunk.number)))

    def drop_snapshot(self) -> None:
        if self.has_snapshot():
            self._connection.exec_driver_sql(self._sql.drop())
        self._connection.commit()

    def _read(self, query: str, *, of_snapshot: bool = True) -> Iterator[Batch]:
        options = {"stream_results": True}
        with self._connection.exec_driver_sql(query, execution_options=options) as result:
            names = list(result.keys())[: -1 if of_snapshot else None]
            check_names(names)
            yield pa.table({name: pa.nulls(0) for name in names}), tuple(Column(name=name) for name in names)
            for columns in _batches(result, len(names)):
                arrays = list(map(_array, columns))
                yield pa.table(arrays, names=names), tuple(map(measured, names, arrays))


def _batches(result: sa.CursorResult[Any], width: int) -> Iterator[list[list[Any]]]:
    """As columns. Rows are weighed as they come, because short ones say nothing of the next."""
    while True:
        columns: list[list[Any]] = [[] for _ in range(width)]
        size = 0
        while (
            size < _BATCH_BYTES and len(columns[0]) < _BATCH_ROWS and (rows := result.fetchmany(_FETCH_ROWS))
        ):
            for column, values in zip(columns, zip(*rows, strict=True), strict=False):
                column += values
                size += 8 * len(values)
                if isinstance(next(filter(None, values), None), Sized):
                    size += sum(map(length_hint, values))
        if not size:
            return
        yield columns


def _array(values: Sequence[Any]) -> pa.Array:
    """Values of mixed or unusual types become text, where Arrow would guess."""
    kinds = set(map(type, values)) - {type(None)}
    present = (value for value in values if value is not None)
    zones = {value.utcoffset() is not None for value in present} if kinds in ({datetime}, {time}) else set()
    try:
        if kinds == {datetime} and zones == {True}:
            return pa.array([value and value.astimezone(UTC) for value in values], pa.timestamp("us", "UTC"))
        if kinds and kinds <= {bytes, bytearray, memoryview}:
            return pa.array([None if value is None else bytes(value) for value in values], pa.binary())
        if kinds in ({int, float}, {int, Decimal}) or (
            len(kinds) <= 1
            and kinds <= {str, int, float, bool, Decimal, date, datetime, time}
            and True not in zones
        ):
            return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        if kinds == {int}:
            return _array([None if value is None else Decimal(value) for value in values])
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if isinstance(value, bytes | bytearray | memoryview):
        return f"\\x{value.hex()}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
