"""Column types that hold every value, and the checksum of rows that have them."""

import re
from collections.abc import Iterable, Sequence

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.loading.errors import LoadError
from feedgate.loading.records import Column, Kind

DECIMAL_DIGITS = 38  # All that Arrow's and DuckDB's decimals hold. Longer numbers travel as text.
ANY_DIGITS = 1000
_FLOAT_DIGITS = 15  # A number with no more comes back from a float as it was.
_EXACT: set[Kind] = {"integer", "decimal"}

_ARROW_TYPES: dict[Kind, pa.DataType] = {
    "string": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
    "binary": pa.binary(),
}
_KINDS = {arrow: kind for kind, arrow in _ARROW_TYPES.items()}


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unmodified(native: str) -> str:
    """A PostgreSQL type without its sizes."""
    return re.sub(r"\(.*?\)", "", native)


def unreserved(name: str) -> str:
    """Every PostgreSQL table has hidden columns with these names."""
    return f"{name}_" if name in ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid") else name


def names_of(columns: Iterable[Column]) -> str:
    return ", ".join(quoted(column.name) for column in columns)


def widest(old: Column, new: Column) -> Column:
    """The narrowest column that rounds no value of either. Where there is no such number or time, text."""
    if "unknown" in (old.kind, new.kind):
        return new if old.kind == "unknown" else old
    kinds = {old.kind, new.kind}
    digits, scale = max(old.digits, new.digits), max(old.scale, new.scale)
    kind: Kind = "string"
    if len(kinds) == 1:
        kind = old.kind
    elif kinds == _EXACT:
        kind = "decimal"
    elif kinds - _EXACT == {"float"} and digits + scale <= _FLOAT_DIGITS:
        kind = "float"
    elif kinds in ({"date", "timestamp"}, {"date", "zoned"}):
        kind = "zoned" if "zoned" in kinds else "timestamp"
    if kind not in _EXACT:
        digits = scale = 0
    holds = kind == old.kind and kind in _EXACT and (digits, scale) == (old.digits, old.scale)
    if old.kind != new.kind and new.native and new.digits == digits:
        holds = False  # An integer type's largest values have one digit more than it always holds.
    native = old.native if holds or old.native == new.native else None
    return Column(name=old.name, kind=kind, digits=digits, scale=scale, native=native)


def united(*column_sets: Iterable[Column]) -> tuple[Column, ...]:
    by_name: dict[str, Column] = {}
    for columns in column_sets:
        for column in columns:
            by_name[column.name] = widest(by_name[column.name], column) if column.name in by_name else column
    return tuple(by_name.values())


def is_too_long(column: Column) -> bool:
    return column.kind == "decimal" and column.digits + column.scale > DECIMAL_DIGITS


def arrow_type(column: Column) -> pa.DataType:
    if column.kind == "decimal" and not is_too_long(column):
        return pa.decimal128(DECIMAL_DIGITS, column.scale)
    return _ARROW_TYPES.get(column.kind, pa.string())


def column_of(name: str, arrow: pa.DataType, extremes: Sequence[object]) -> Column:
    """For a column with values. Times with nanoseconds become text: neither target keeps them otherwise."""
    if pa.types.is_integer(arrow) or pa.types.is_decimal(arrow):
        digits = max((len(str(int(value)).lstrip("-")) for value in extremes), default=1)  # type: ignore[call-overload]
        if pa.types.is_integer(arrow):
            return Column(name=name, kind="integer", digits=digits)
        return Column(name=name, kind="decimal", digits=digits, scale=max(arrow.scale, 0))
    return Column(name=name, kind=_KINDS.get(arrow, "string"))


def measured(name: str, values: pa.Array) -> Column:
    if values.null_count == len(values):
        return Column(name=name)
    is_number = pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)
    return column_of(name, values.type, list(pc.min_max(values).as_py().values()) if is_number else ())


def conformed(rows: pa.Table, columns: Sequence[Column]) -> pa.Table:
    """The rows with exactly those columns. A cast that would lose anything is refused."""
    arrays, present = [], set(rows.column_names)
    for column in columns:
        kind = arrow_type(column)
        values = rows[column.name] if column.name in present else pa.nulls(len(rows), kind)
        try:
            arrays.append(_cast(values, kind))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise LoadError(
                f"The column {column.name} has a value that cannot be kept exactly as {column.kind}."
            ) from None
    return pa.table(arrays, names=[column.name for column in columns])


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if pa.types.is_decimal(values.type) and kind == pa.string():  # Arrow would write 1E-10.
        return pa.array([None if value is None else f"{value:f}" for value in values.to_pylist()], kind)
    if pa.types.is_decimal(values.type) and kind == pa.float64():  # Text gives the nearest float.
        values = values.cast(pa.string())
    elif pa.types.is_integer(values.type) and pa.types.is_decimal(kind):
        values = values.cast(pa.decimal128(DECIMAL_DIGITS, 0))
    return values.cast(kind)


def checksum_query(relation: str, names: Sequence[str]) -> str:
    """For DuckDB. A sum, so that it depends on no order and adds up over chunks."""
    return f"SELECT count(*), coalesce(sum(hash({', '.join(map(quoted, names))})), 0) FROM {relation}"


def checksum(engine: duckdb.DuckDBPyConnection, rows: pa.Table) -> int:
    names = [f"c{position}" for position in range(rows.num_columns)]
    engine.register("summed", rows.rename_columns(names))
    try:
        return int(engine.execute(checksum_query("summed", names)).fetchall()[0][1])
    finally:
        engine.unregister("summed")
