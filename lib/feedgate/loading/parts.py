"""Snapshots that are Parquet files in the store: a feed's clean files, or a read-only source's rows."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import pyarrow as pa
from pyarrow import parquet

from feedgate.core.scratch import scratch_file
from feedgate.loading.columns import column_of, measured, united
from feedgate.loading.errors import StaleSnapshotError
from feedgate.loading.records import DELIVERY_COLUMN, Chunk, Column, Piece
from feedgate.store.protocol import SourceChangedError, Store

_BATCH_ROWS = 65_536
_BATCH_BYTES = 16 << 20
_GONE = "A file of the snapshot has been withdrawn, changed or deleted since. Run the load again."


def packed(files: Iterable[Piece], chunk_rows: int) -> tuple[Chunk, ...]:
    """Every chunk but the last has `chunk_rows` rows: small files share one, and large files are cut."""
    chunks: list[list[Piece]] = []
    room = 0
    for file in files:
        offset = 0
        while offset < file.rows:
            if not room:
                chunks.append([])
                room = chunk_rows
            rows = min(room, file.rows - offset)
            chunks[-1].append(file.but(offset=offset, rows=rows))
            offset, room = offset + rows, room - rows
    return tuple(
        Chunk(number=number, rows=sum(piece.rows for piece in pieces), pieces=tuple(pieces))
        for number, pieces in enumerate(chunks)
    )


def write_part(store: Store, key: str, rows: pa.Table) -> Piece:
    with scratch_file() as path:
        parquet.write_table(rows, path, use_dictionary=False)
        store.write(key, path)
    return Piece(key=key, rows=len(rows))


def describe_file(store: Store, key: str) -> tuple[int, list[Column]]:
    """Its rows, and its columns as their values need them. One with no value has no type."""
    with store.fetch(key) as path, parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        columns = []
        for position, field in enumerate(file.schema_arrow):
            facts = [group.column(position).statistics for group in groups]
            if pa.types.is_null(field.type):
                columns.append(Column(name=field.name))
            elif not all(fact and fact.has_null_count for fact in facts):
                batches = file.iter_batches(columns=[field.name])
                columns += united(measured(field.name, batch[0]) for batch in batches)
            elif filled := [fact for fact in facts if fact.num_values]:
                is_number = pa.types.is_integer(field.type) or pa.types.is_decimal(field.type)
                extremes = [end for fact in filled for end in (fact.min, fact.max)] if is_number else []
                columns.append(column_of(field.name, field.type, extremes))
            else:
                columns.append(Column(name=field.name))
        return file.metadata.num_rows, columns


class PieceReader(ExitStack):
    """Keeps the last file at hand, so that a large one is fetched once for all its chunks."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._files: dict[str, parquet.ParquetFile] = {}

    def read(self, chunk: Chunk) -> Iterator[pa.Table]:
        for piece in chunk.pieces:
            for rows in self._slices(piece):
                if piece.delivery_id:
                    rows = rows.append_column(DELIVERY_COLUMN, pa.repeat(piece.delivery_id, len(rows)))
                yield rows

    def _slices(self, piece: Piece) -> Iterator[pa.Table]:
        file, start, end = self._open(piece.key), 0, piece.offset + piece.rows
        if file.metadata.num_rows < end:
            raise StaleSnapshotError(_GONE)
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if start < end and start + group.num_rows > piece.offset:
                size = min(_BATCH_ROWS, 1 + group.num_rows * _BATCH_BYTES // (group.total_byte_size + 1))
                at = start
                for batch in file.iter_batches(size, [number]):
                    first, last = max(piece.offset - at, 0), min(end - at, len(batch))
                    if first < last:
                        yield pa.table(batch.slice(first, last - first))
                    at += len(batch)
            start += group.num_rows

    def _open(self, key: str) -> parquet.ParquetFile:
        if key not in self._files:
            self.close()
            try:
                path = self.enter_context(self._store.fetch(key))
            except SourceChangedError:
                raise StaleSnapshotError(_GONE) from None
            self._files = {key: self.enter_context(parquet.ParquetFile(path, pre_buffer=False))}
        return self._files[key]
