"""Sets of row numbers, counted from 0, small enough to be kept in the log."""

import base64
import zlib
from collections.abc import Iterable

import numpy as np

from feedgate.contracts.rules.model import RuleResult
from feedgate.reading.arrays import Integers


def pack(rows: Integers) -> str:
    """`rows` ascend. The steps between them are small or repeat, and so compress well."""
    if not len(rows):
        return ""
    return base64.b64encode(zlib.compress(np.diff(rows, prepend=0).astype("<i8").tobytes())).decode()


def unpack(packed: str) -> Integers:
    return np.cumsum(np.frombuffer(zlib.decompress(base64.b64decode(packed)) if packed else b"", "<i8"))


def union(results: Iterable[RuleResult]) -> Integers:
    return np.unique(np.concatenate([unpack(""), *(unpack(result.rows) for result in results)]))


def set_aside(results: Iterable[RuleResult]) -> Integers:
    return union(result for result in results if result.sets_aside)
