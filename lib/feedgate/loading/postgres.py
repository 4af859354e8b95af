"""A PostgreSQL connection, as a source or as a target."""

import re
import selectors
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict
from pyarrow import csv

from feedgate.core.load_settings import Database
from feedgate.loading.columns import ANY_DIGITS, arrow_type, names_of, quoted, unmodified
from feedgate.loading.errors import LoadError, LoadUnavailableError
from feedgate.loading.postgres_rows import as_binary, as_csv, has_binary_form
from feedgate.loading.records import Column, Kind

_BLOCK_BYTES = 8 << 20
_SEND_BYTES = 1 << 17
_FIRST_USER_TYPE = 16_384
_DEFAULTS = {
    "application_name": "feedgate",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "6",
}
# Text forms must not depend on the server's configuration.
_SESSION = """
    SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex;
    SET standard_conforming_strings = on; SET client_min_messages = warning; SET jit = off;
    SET default_transaction_isolation = 'read committed'
"""
# Classes of error whose messages name objects, and quote no value.
_QUOTABLE = ("08", "0A", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57")
_PASSING = ("08", "40", "53", "55P03", "57")
_KINDS: dict[str, tuple[Kind, int]] = {
    "smallint": ("integer", 4),
    "integer": ("integer", 9),
    "bigint": ("integer", 19),
    "real": ("float", 0),
    "double precision": ("float", 0),
    "boolean": ("boolean", 0),
    "date": ("date", 0),
    "time without time zone": ("time", 0),
    "timestamp without time zone": ("timestamp", 0),
    "timestamp with time zone": ("zoned", 0),
    "bytea": ("binary", 0),
}


def column_of_type(name: str, native: str) -> Column:
    if found := re.fullmatch(r"numeric(?:\((\d+),(-?\d+)\))?", native):
        precision, scale = map(int, found.groups()) if found[1] else (2 * ANY_DIGITS, ANY_DIGITS)
        digits = max(precision - scale, 0)
        return Column(name=name, kind="decimal", digits=digits, scale=max(scale, 0), native=native)
    kind, digits = _KINDS.get(unmodified(native), ("string", 0))
    return Column(name=name, kind=kind, digits=digits, native=native)


@contextmanager
def connected(label: str, database: Database) -> Iterator["Postgres"]:
    """`label` names it in errors: "the source erp"."""
    try:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(
            "postgresql:" + (database.url or "").partition(":")[2]
        )
        if database.password:
            options["password"] = database.password.get_secret_value()
        connection = psycopg.connect(
            **options | {"client_encoding": "UTF8"}, autocommit=True, prepare_threshold=None
        )
    except psycopg.Error as error:
        cause = str(error).strip().partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        raise LoadUnavailableError(
            f"Could not connect to {label}: {cause}. Check that it is running, and its settings."
        ) from None
    try:
        server = Postgres(label, connection)
        server.run(_SESSION)
        yield server
    finally:
        connection.close()


class Postgres:
    def __init__(self, label: str, connection: psycopg.Connection[Any]) -> None:
        self._label, self._connection = label, connection

    @property
    def hashing(self) -> str | None:
        """Two servers with the same value compute the same checksums. None: this one cannot."""
        info = self._connection.info
        return info.parameter_status("server_encoding") if info.server_version >= 140_000 else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            code, details = error.sqlstate or "", error.diag
            if self._connection.closed or not code:
                raise LoadUnavailableError(f"The connection to {self._label} was lost.") from None
            cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
            if code.startswith(_QUOTABLE):
                cause = details.message_primary or cause
            elif place := details.constraint_name or details.column_name:
                cause += f" ({place})"
            elif code == "22021":
                cause = "a text holds a character that it cannot store, such as NUL"
            kind = LoadUnavailableError if code.startswith(_PASSING) else LoadError
            raise kind(f"PostgreSQL refused, on {self._label}: {cause}.") from None

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        with self._explained():
            cursor = self._connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """An error ends the stage and closes the connection, which rolls back."""
        self.run("BEGIN")
        yield
        self.run("COMMIT")

    def describe(self, query: str) -> tuple[Column, ...]:
        """A type of the source's own, such as an enum, is text: the target does not have it. So is a `regclass`."""
        with self._explained():
            result = self._connection.execute(f"SELECT * FROM ({query}) AS q LIMIT 0".encode()).pgresult
        assert result is not None
        fields = range(result.nfields)
        types = (
            f"format_type({result.ftype(n)}, {result.fmod(n)})"
            if result.ftype(n) < _FIRST_USER_TYPE
            else "'text'"
            for n in fields
        )
        [found] = self.run(f"SELECT {', '.join(types)}")
        natives = ["text" if native.startswith("reg") else native for native in found]
        return tuple(column_of_type((result.fname(n) or b"").decode(), natives[n]) for n in fields)

    def sized(self, table: str, column: Column) -> Column:
        """A numeric with no declared size, with the size that its values in that table need."""
        if column.digits != ANY_DIGITS:
            return column
        name = quoted(column.name)
        [(largest, scale)] = self.run(
            f"SELECT trunc(max(abs({name})))::text, max(scale({name})) FROM {table}"
        )
        if largest and not largest.isdigit():  # NaN or Infinity, which stay text on the way.
            return column
        return column.but(digits=len(largest or ""), scale=scale or 0)

    def copy_out(self, query: str, form: str) -> Iterator[bytearray]:
        """Blocks of whole rows. The server sends each row alone, and psycopg's own loop is slow at that."""
        wire = self._connection.pgconn
        with self._explained(), selectors.DefaultSelector() as selector:
            wire.send_query(f"COPY ({query}) TO STDOUT (FORMAT {form})".encode())
            selector.register(wire.socket, selectors.EVENT_READ)
            while wire.flush():
                selector.select(0.01)
            while wire.is_busy():
                selector.select()
                wire.consume_input()
            self._check(wire.get_result())
            block, take = bytearray(), wire.get_copy_data
            while True:
                size, row = take(1)
                if size > 0:
                    block += row
                elif size < 0:
                    break
                elif len(block) >= (_SEND_BYTES if form == "binary" else _BLOCK_BYTES):
                    yield block
                    block = bytearray()
                else:
                    selector.select()
                    wire.consume_input()
            while result := wire.get_result():
                self._check(result)
        if block:
            yield block

    def _check(self, result: pq.abc.PGresult | None) -> None:
        if result and result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)

    def copy_in(self, table: str, form: str, blocks: Iterable[bytes | bytearray]) -> int:
        wire = self._connection.pgconn
        with self._explained(), selectors.DefaultSelector() as selector:
            cursor = self._connection.cursor()
            selector.register(wire.socket, selectors.EVENT_WRITE)
            with cursor.copy(f"COPY {table} FROM STDIN (FORMAT {form})".encode()) as copy:
                for block in blocks:
                    copy.write(memoryview(block))
                    while wire.flush():  # Else libpq keeps in memory all that a slow server has not taken.
                        selector.select(1)
            return cursor.rowcount

    def read(self, relation: str, columns: Sequence[Column]) -> Iterator[pa.Table]:
        """As Arrow. `relation` may end in a WHERE."""
        cells = ", ".join(
            f"{quoted(c.name)} AT TIME ZONE 'UTC'" if c.kind == "zoned" else quoted(c.name) for c in columns
        )
        with ThreadPoolExecutor(1) as parser:  # So that the server goes on sending meanwhile.
            parsing: deque[Future[pa.Table]] = deque()
            for block in self.copy_out(f"SELECT {cells} FROM {relation}", "csv"):
                parsing.append(parser.submit(self._parsed, block, columns))
                if len(parsing) > 1:
                    yield parsing.popleft().result()
            yield from map(Future.result, parsing)

    def _parsed(self, block: bytearray, columns: Sequence[Column]) -> pa.Table:
        names = [column.name for column in columns]
        types = {c.name: pa.timestamp("us") if c.kind == "zoned" else arrow_type(c) for c in columns}
        data = (
            b"-\n" + block
        )  # A line to skip, or a first cell's byte order mark would be taken for the file's.
        try:
            rows = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, skip_rows=1, block_size=len(data) + 1, use_threads=False),
                csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=types,
                    null_values=[""],
                    true_values=["t"],
                    false_values=["f"],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid as error:
            found = re.match(r"In CSV column #(\d+)", str(error))
            raise LoadError(
                f"{f'The column {names[int(found[1])]}' if found else 'A column'} of {self._label} has a value "
                "that only PostgreSQL can hold, such as infinity. Cast it to text in the query."
            ) from None
        for position, column in enumerate(columns):
            if column.kind == "zoned":
                rows = rows.set_column(position, column.name, rows[position].cast(arrow_type(column)))
            elif column.kind == "binary":
                values = [text and bytes.fromhex(text[2:].decode()) for text in rows[position].to_pylist()]
                rows = rows.set_column(position, column.name, pa.array(values, pa.binary()))
        return rows

    def write(self, table: str, columns: Sequence[Column], batches: Iterable[pa.Table]) -> int:
        into = f"{table} ({names_of(columns)})"
        if all(map(has_binary_form, columns)):
            return self.copy_in(into, "binary", as_binary(columns, batches))
        return self.copy_in(into, "csv", map(as_csv, batches))
