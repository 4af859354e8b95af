"""Moves between Arrow and NumPy without copying.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than reading most files.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

CACHED_BYTES = 512 * 1024  # Several steps over this much stay in the processor's cache, and reuse memory.


def to_arrow(values: NDArray[Any], kind: pa.DataType | None = None, valid: Mask | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(kind or pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def with_nulls(texts: pa.Array, valid: Mask) -> pa.Array:
    offsets, data = text_parts(texts)
    return pa.Array.from_buffers(pa.string(), len(valid), [_bits(valid), *map(pa.py_buffer, (offsets, data))])


def to_numpy(array: pa.Array, dtype: type[np.generic]) -> NDArray[Any]:
    """The values of a fixed-width array that has no nulls."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def to_mask(array: pa.Array) -> Mask:
    bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def texts_at(array: pa.Array, rows: Integers) -> list[str]:
    texts: list[str] = array.take(to_arrow(rows)).to_pylist()
    return texts


def text_parts(array: pa.Array) -> tuple[Integers, Bytes]:
    """A text array's offsets, counted from 0, and its bytes."""
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(array) + 1, 4 * array.offset)
    first = int(offsets[0])
    data = np.frombuffer(data_buffer, np.uint8, int(offsets[-1]) - first, first)
    return offsets - first if first else offsets, data


def text_from_parts(offsets: Integers, data: Bytes | bytes) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    return text_from_parts(np.cumsum([0, *map(len, encoded)]), b"".join(encoded))
