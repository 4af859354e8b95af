"""The little of each recent profile that tells what is usual, so that judging a file reads no old entry."""

import math
import zlib
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from feedgate.core.record import Record
from feedgate.ledger.records import Arrival
from feedgate.reading.profile import ColumnProfile, Profile

UNUSUAL = "unusual_delivery"
MOST_DATES, MOST_COLUMNS = 42, 100  # They bound what every checkpoint carries.


class ColumnSketch(NamedTuple):
    null_rate: float
    low: float | None
    high: float | None
    categories: tuple[int, ...] | None  # Checksums. None unless the profile lists every value.


class Sketch(Record):
    id: str
    data_date: date
    columns: dict[str, ColumnSketch]  # By key.


def with_sketch(sketches: Sequence[Sketch], arrival: Arrival, profile: Profile) -> list[Sketch]:
    """One for each data date: the last to pass."""
    if not profile.row_count:
        return list(sketches)
    columns = {column.key: sketch_of(column, profile.row_count) for column in profile.columns[:MOST_COLUMNS]}
    new = Sketch(id=arrival.id, data_date=arrival.data_date, columns=columns)
    others = (sketch for sketch in sketches if sketch.data_date != new.data_date)
    return sorted((*others, new), key=lambda sketch: sketch.data_date)[-MOST_DATES:]


def sketch_of(column: ColumnProfile, rows: int) -> ColumnSketch:
    is_measure = column.type in ("integer", "decimal", "float") and column.semantic_type != "identifier"
    low, high = (_finite(bound) if is_measure else None for bound in (column.min, column.max))
    is_listed = column.type == "string" and column.unique_count <= len(column.top_values)
    categories = tuple(checksum(value) for value, _ in column.top_values) if is_listed else None
    return ColumnSketch(round(column.null_count / rows, 4), low, high, categories)


def checksum(value: str) -> int:
    return zlib.crc32(value.encode(errors="replace"))


def _finite(bound: str | None) -> float | None:
    return float(bound) if bound and math.isfinite(float(bound)) else None
