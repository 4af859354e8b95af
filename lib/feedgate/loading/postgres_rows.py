"""Arrow's rows as PostgreSQL's COPY takes them. The server reads the binary form in half the time of CSV."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from feedgate.loading.columns import unmodified
from feedgate.loading.records import Column
from feedgate.reading.arrays import to_arrow, to_mask, to_numpy

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_ROWS_AT_ONCE = 8192
_EPOCH_DAYS = 10_957  # The server counts from the year 2000.
_EPOCH = {
    "date": _EPOCH_DAYS,
    "timestamp": _EPOCH_DAYS * 86_400 * 10**6,
    "zoned": _EPOCH_DAYS * 86_400 * 10**6,
}
_NUMBERS = {
    "integer": ">i8",
    "float": ">f8",
    "date": ">i4",
    "time": ">i8",
    "timestamp": ">i8",
    "zoned": ">i8",
}
_NARROWER = {"smallint": ">i2", "integer": ">i4", "real": ">f4"}
_PLAIN_TEXT = ("", "text", "character varying", "character", "bytea")
_DIGITS_IN_64_BITS = 18
_NEGATIVE = 0x4000


def has_binary_form(column: Column) -> bool:
    """Types such as json travel as text, for the server to parse. So do long decimals."""
    if column.kind == "decimal":
        return column.digits + 4 * _groups(column.scale) <= _DIGITS_IN_64_BITS
    return column.kind != "string" or unmodified(column.native or "") in _PLAIN_TEXT


def as_binary(columns: Sequence[Column], tables: Iterable[pa.Table]) -> Iterator[bytes]:
    yield _HEADER
    for batch in (batch for table in tables for batch in table.to_batches(_ROWS_AT_ONCE) if len(batch)):
        parts = [part for pair in zip(columns, batch.columns, strict=True) for part in _field(*pair)]
        count = _packed(np.full((len(batch), 1), len(columns), ">i2"))
        rows = pc.binary_join_element_wise(
            count, *parts, _packed(np.empty((1, 0)))[0], null_handling="replace"
        )
        yield rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()].to_pybytes()
    yield _TRAILER


def _field(column: Column, values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's length, which is -1 for a null, and its bytes."""
    is_valid = to_mask(pc.is_valid(values))
    if column.kind == "decimal":
        cells = _packed(_numerics(column, values), is_valid)
    elif column.kind == "boolean":
        cells = _packed(to_mask(values)[:, None], is_valid)
    elif form := _NUMBERS.get(column.kind):
        numbers = to_numpy(values, np.dtype(form[1:]).type)
        numbers = numbers - _EPOCH[column.kind] if column.kind in _EPOCH else numbers
        cells = _packed(numbers.astype(_NARROWER.get(column.native or "", form))[:, None], is_valid)
    else:
        cells = values.cast(pa.binary())
    lengths = np.where(is_valid, to_numpy(pc.binary_length(cells), np.int32), -1)
    return _packed(lengths.astype(">i4")[:, None]), cells


def _numerics(column: Column, values: pa.Array) -> NDArray[Any]:
    """A count of digits, the first one's weight, the sign, the scale, and then digits in base 10,000."""
    whole, fraction = _groups(column.digits), _groups(column.scale)
    low_words = np.frombuffer(values.buffers()[1], np.int64)[2 * values.offset :: 2][: len(values)]
    rest = np.abs(low_words) * 10 ** (4 * fraction - column.scale)
    words = np.empty((len(values), 4 + whole + fraction), ">i2")
    words[:, :4] = whole + fraction, whole - 1, 0, column.scale
    words[low_words < 0, 2] = _NEGATIVE
    for place in range(whole + fraction):
        rest, words[:, -1 - place] = np.divmod(rest, 10_000)
    return words


def _groups(digits: int) -> int:
    return -(-digits // 4)


def _packed(cells: NDArray[Any], is_valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Each row's bytes as one value."""
    validity = None if is_valid is None else to_arrow(is_valid).buffers()[1]
    offsets = np.arange(len(cells) + 1, dtype=np.int32) * (cells.shape[1] * cells.itemsize)
    return pa.Array.from_buffers(
        pa.binary(), len(cells), [validity, *map(pa.py_buffer, (offsets, cells.tobytes()))]
    )


def as_csv(rows: pa.Table) -> bytes:
    """Arrow quotes every text and no null, which is how PostgreSQL tells them apart."""
    for position, field in enumerate(rows.schema):
        if field.type == pa.binary():
            values = [None if value is None else f"\\x{value.hex()}" for value in rows[position].to_pylist()]
            rows = rows.set_column(position, field.name, pa.array(values, pa.string()))
    text = io.BytesIO()
    csv.write_csv(rows, text, csv.WriteOptions(include_header=False, batch_size=_ROWS_AT_ONCE))
    return text.getvalue()
