"""Copies the chunks of a snapshot that its staging table does not have yet."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from feedgate.core.database import connect_offline
from feedgate.loading.columns import checksum, conformed
from feedgate.loading.errors import StaleSnapshotError
from feedgate.loading.parts import PieceReader
from feedgate.loading.records import Chunk, Snapshot
from feedgate.loading.sources import Source
from feedgate.loading.tables import Tables
from feedgate.loading.targets import PostgresTarget
from feedgate.store.protocol import Store

if TYPE_CHECKING:
    from feedgate.loading.postgres_source import PostgresSource

ROWS_WORTH_A_WRITER = 100_000
_LOST = "The snapshot on the source is gone or has lost rows, as after a restart of its server. Run the load again."


class Staging:
    """Each writer has connections of its own, and a run of neighbouring chunks, which may share a file."""

    def __init__(
        self,
        snapshot: Snapshot,
        store: Store,
        open_tables: Callable[[], AbstractContextManager[Tables]],
        open_source: Callable[[], AbstractContextManager[Source]],
        on_progress: Callable[[int, int], None],  # Hears the rows and the chunks that are staged.
    ) -> None:
        self._snapshot, self._store, self._on_progress = snapshot, store, on_progress
        self._open_tables, self._open_source = open_tables, open_source
        self._rows = self._chunks = 0
        self._lock, self._stopped = threading.Lock(), threading.Event()

    def run(self) -> None:
        with self._open_tables() as tables:
            tables.make_staging(self._snapshot)
            done = tables.staged(self._snapshot)
            self._count([chunk for chunk in self._snapshot.chunks if chunk.number in done])
            left = [chunk for chunk in self._snapshot.chunks if chunk.number not in done]
            worth = sum(chunk.rows for chunk in left) // ROWS_WORTH_A_WRITER
            writers = max(1, min(tables.target.most_writers, worth, len(left)))
            first, *others = (
                left[len(left) * n // writers : len(left) * (n + 1) // writers] for n in range(writers)
            )
            with ThreadPoolExecutor(writers, "stage") as pool:
                running = [pool.submit(self._write, chunks) for chunks in others]
                self._write(first, tables)
                for writer in running:
                    writer.result()

    def _count(self, chunks: Sequence[Chunk]) -> None:
        with self._lock:
            self._rows += sum(chunk.rows for chunk in chunks)
            self._chunks += len(chunks)
            self._on_progress(self._rows, self._chunks)

    def _write(self, chunks: Sequence[Chunk], tables: Tables | None = None) -> None:
        try:
            with ExitStack() as stack:
                tables = tables or stack.enter_context(self._open_tables())
                copy = self._copier(stack, tables)
                for chunk in chunks:
                    if self._stopped.is_set():
                        return
                    tables.stage(self._snapshot, chunk, copy)
                    self._count([chunk])
        except BaseException:
            self._stopped.set()
            raise

    def _copier(self, stack: ExitStack, tables: Tables) -> Callable[[Chunk], int]:
        """Copies a chunk to the staging table, and gives the checksum that it has in the snapshot."""
        snapshot = self._snapshot
        target, staging, stored = tables.target, tables.staging(snapshot), tables.stored(snapshot.columns)
        source = None
        if any(not chunk.pieces for chunk in snapshot.chunks):
            source = stack.enter_context(self._open_source())
            if not source.has_snapshot():
                raise StaleSnapshotError(_LOST)

        def copy_undecoded(chunk: Chunk) -> int:
            blocks = cast("PostgresSource", source).copy_chunk(chunk, snapshot.columns)
            if cast(PostgresTarget, target).server.copy_in(staging, "binary", blocks) != chunk.rows:
                raise StaleSnapshotError(_LOST)
            return chunk.checksum or 0

        if snapshot.direct:
            return copy_undecoded
        files, engine = stack.enter_context(PieceReader(self._store)), stack.enter_context(connect_offline())

        def copy_as_arrow(chunk: Chunk) -> int:
            count = total = 0

            def batches() -> Iterator[pa.Table]:
                nonlocal count, total
                for found in source.read_chunk(chunk, snapshot.columns) if source else files.read(chunk):
                    rows = conformed(found, snapshot.columns)
                    count, total = count + len(rows), total + checksum(engine, rows)
                    yield rows

            target.write(staging, stored, batches())
            if count != chunk.rows:
                raise StaleSnapshotError(_LOST)
            return total

        return copy_as_arrow
