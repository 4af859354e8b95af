"""PostgreSQL as a source, read with COPY."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from feedgate.core.load_settings import SourceSettings
from feedgate.loading.columns import ANY_DIGITS, conformed, literal, names_of, quoted
from feedgate.loading.postgres import Postgres, checksum_of, connected
from feedgate.loading.records import CHUNK_COLUMN, Chunk, Column
from feedgate.loading.sources import Batch, check_names


@contextmanager
def opened(label: str, settings: SourceSettings, table: str) -> Iterator["PostgresSource"]:
    with connected(label, settings) as server:
        if settings.read_only:
            server.run("SET default_transaction_read_only = on")
        yield PostgresSource(server, quoted(*filter(None, (settings.work_schema, table))))


class PostgresSource:
    def __init__(self, server: Postgres, table: str) -> None:
        self.server, self._table = server, table
        self.is_direct = (
            False  # Set when the target takes its rows as they are, and computes the same checksum.
        )

    def read_query(self, query: str) -> Iterator[Batch]:
        columns = self._describe(query)
        yield conformed(pa.table({}), columns), tuple(map(_unmeasured, columns))
        for rows in self.server.read(f"({query}) AS q", columns):
            yield rows, tuple(_measured(column, rows) for column in columns)

    def make_snapshot(self, query: str, chunk_rows: int) -> tuple[tuple[Column, ...], tuple[Chunk, ...]]:
        columns = self._describe(query)
        cells = ", ".join(quoted(c.name) + "::text" * (c.native == "text") for c in columns)
        with self.server.transaction():
            self.drop_snapshot()
            self.server.run(
                f"CREATE UNLOGGED TABLE {self._table} WITH (autovacuum_enabled = false) AS SELECT {cells}, "
                f"CAST((row_number() OVER () - 1) / {chunk_rows} AS integer) AS {CHUNK_COLUMN} FROM ({query}) AS q"
            )
        # One pass gives each chunk's rows, its checksum, and the addresses that spare it an index.
        self.server.run("SET enable_sort = off")
        found = self.server.run(
            f"SELECT {CHUNK_COLUMN}, count(*), min(ctid)::text, max(ctid)::text, "
            f"{checksum_of(columns) if self.is_direct else 'NULL'} FROM {self._table} GROUP BY 1"
        )
        chunks = tuple(
            Chunk(
                number=number, rows=rows, span=(first, last), checksum=None if total is None else int(total)
            )
            for number, rows, first, last, total in sorted(found)
        )
        if not self.is_direct:
            columns = tuple(self.server.sized(self._table, column) for column in columns)
        return columns, chunks

    def has_snapshot(self) -> bool:
        return self.server.run(f"SELECT to_regclass({literal(self._table)})")[0][0] is not None

    def read_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[pa.Table]:
        return self.server.read(self._rows_of(chunk), columns)

    def copy_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[bytearray]:
        return self.server.copy_out(f"SELECT {names_of(columns)} FROM {self._rows_of(chunk)}", "binary")

    def drop_snapshot(self) -> None:
        self.server.run(f"DROP TABLE IF EXISTS {self._table}")

    def _rows_of(self, chunk: Chunk) -> str:
        first, last = map(literal, chunk.span or ())
        return f"{self._table} WHERE ctid >= {first} AND ctid <= {last} AND {CHUNK_COLUMN} = {chunk.number}"

    def _describe(self, query: str) -> tuple[Column, ...]:
        columns = self.server.describe(query)
        check_names([column.name for column in columns])
        return columns


def _unmeasured(column: Column) -> Column:
    return column.but(digits=0, scale=0) if column.digits == ANY_DIGITS else column


def _measured(column: Column, rows: pa.Table) -> Column:
    """A numeric with no declared size arrives as text, and needs what its values need."""
    if column.digits != ANY_DIGITS:
        return column
    texts = rows[column.name]
    if pc.any(
        pc.match_substring_regex(texts, "[NI]")
    ).as_py():  # NaN or Infinity, which stay text on the way.
        return column

    def longest(without: str) -> int:
        return pc.max(pc.binary_length(pc.replace_substring_regex(texts, without, ""))).as_py() or 0

    return column.but(digits=longest(r"-|\..*"), scale=longest(r"^[^.]*\.?"))
