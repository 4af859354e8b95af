"""PostgreSQL as a source, read with COPY."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from feedgate.core.load_settings import SourceSettings
from feedgate.loading.columns import ANY_DIGITS, conformed, literal, names_of, quoted, unreserved
from feedgate.loading.postgres import Postgres, connected
from feedgate.loading.postgres_checksum import checksum_of
from feedgate.loading.records import Chunk, Column
from feedgate.loading.sources import Batch, check_names

_IN_ADDRESS_ORDER = """
    SET LOCAL enable_seqscan = off; SET LOCAL synchronize_seqscans = off;
    SET LOCAL max_parallel_workers_per_gather = 0
"""


@contextmanager
def opened(label: str, settings: SourceSettings, table: str) -> Iterator["PostgresSource"]:
    with connected(label, settings) as server:
        if settings.read_only:
            server.run("SET default_transaction_read_only = on")
        yield PostgresSource(server, quoted(*filter(None, (settings.work_schema, table))))


class PostgresSource:
    def __init__(self, server: Postgres, table: str) -> None:
        self.server, self._table = server, table
        # Set when the target takes its rows as they are, and computes the same checksum.
        self.is_direct = False

    def read_query(self, query: str) -> Iterator[Batch]:
        columns = self._describe(query)
        yield conformed(pa.table({}), columns), tuple(map(_unmeasured, columns))
        for rows in self.server.read(f"({query}) AS q", columns):
            yield rows, tuple(_measured(column, rows) for column in columns)

    def make_snapshot(self, query: str, chunk_rows: int) -> tuple[tuple[Column, ...], tuple[Chunk, ...]]:
        columns = self._describe(query)
        stored = _stored(columns)
        cells = ", ".join(quoted(c.name) + "::text" * (c.native == "text") for c in columns)
        with self.server.transaction():
            self.drop_snapshot()
            self.server.run(
                f"CREATE UNLOGGED TABLE {self._table} ({names_of(stored)}) WITH (autovacuum_enabled = false) AS "
                f"SELECT {cells} FROM ({query}) AS q"
            )
            # Before the commit: after it, the first to read each page writes it again.
            chunks = tuple(self._chunks(stored, chunk_rows))
        if not self.is_direct:
            columns = tuple(
                self.server.sized(self._table, kept).but(name=column.name)
                for column, kept in zip(columns, stored, strict=True)
            )
        return columns, chunks

    def _chunks(self, columns: Sequence[Column], chunk_rows: int) -> Iterator[Chunk]:
        """Each is a range of row addresses, which spares the table a column and an index."""
        # The zone is the target's, because an array or a range of times is hashed as text.
        self.server.run(f"{_IN_ADDRESS_ORDER}; SET LOCAL TimeZone = UTC")
        cells, checksum = (
            (f"ctid, {names_of(columns)}", checksum_of(columns)) if self.is_direct else ("ctid", "NULL")
        )
        after = "(0,0)"
        for number in count():
            [(rows, last, total)] = self.server.run(
                f"SELECT count(*), max(ctid)::text, {checksum} "
                f"FROM (SELECT {cells} FROM {self._table} WHERE ctid > '{after}' LIMIT {chunk_rows}) AS chunk"
            )
            if not rows:
                return
            yield Chunk(
                number=number, rows=rows, span=(after, last), checksum=None if total is None else int(total)
            )
            after = last

    def has_snapshot(self) -> bool:
        return self.server.run(f"SELECT to_regclass({literal(self._table)})")[0][0] is not None

    def read_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[pa.Table]:
        return self.server.read(f"({self._rows_of(chunk, columns)}) AS q ({names_of(columns)})", columns)

    def copy_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[bytearray]:
        return self.server.copy_out(self._rows_of(chunk, columns), "binary")

    def drop_snapshot(self) -> None:
        self.server.run(f"DROP TABLE IF EXISTS {self._table}")

    def _rows_of(self, chunk: Chunk, columns: Sequence[Column]) -> str:
        after, last = map(literal, chunk.span or ())
        return (
            f"SELECT {names_of(_stored(columns))} FROM {self._table} WHERE ctid > {after} AND ctid <= {last}"
        )

    def _describe(self, query: str) -> tuple[Column, ...]:
        columns = self.server.describe(query)
        check_names([column.name for column in columns])
        return columns


def _stored(columns: Sequence[Column]) -> list[Column]:
    return [column.but(name=unreserved(column.name)) for column in columns]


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
