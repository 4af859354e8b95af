"""A profiled table's typed values: as plain text, and as Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from feedgate.core.errors import FeedgateError, InvalidRequestError
from feedgate.reading.arrays import to_arrow, with_nulls
from feedgate.reading.blocks import Block
from feedgate.reading.cells import present
from feedgate.reading.distinct import EXACT_UP_TO
from feedgate.reading.formats import Syntax
from feedgate.reading.inference import FAMILIES, STRING, Verdict
from feedgate.reading.numbers import DECIMAL_DIGITS
from feedgate.reading.options import ColumnType, OutputColumn
from feedgate.reading.profile import Profile
from feedgate.reading.profiler import ColumnPlan
from feedgate.reading.table import Table

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter

_WIDER: dict[ColumnType, tuple[ColumnType, ...]] = {
    "integer": ("decimal", "float"),
    "decimal": ("float",),
    "date": ("timestamp",),
}


def plain_rows(table: Table, plans: Sequence[ColumnPlan], limit: int) -> list[list[str | None]]:
    rows: list[list[str | None]] = []
    with closing(table.blocks()) as blocks:
        while len(rows) < limit and (block := next(blocks, None)) is not None:
            columns = [_plain(block.columns[plan.field][: limit - len(rows)], plan) for plan in plans]
            rows += map(list, zip(*columns, strict=True))
    return rows


def _plain(column: pa.Array, plan: ColumnPlan) -> list[str | None]:
    cells, filled = present(column, plan.null_words)
    form = STRING if plan.verdict.open_choices else plan.verdict.format
    family = FAMILIES[form.syntax.family]
    values = iter(family.values(cells, form.syntax, np.arange(len(cells))) if len(cells) else ())
    return [family.plain(next(values), form) if has_value else None for has_value in filled.tolist()]


class Recipe(NamedTuple):
    """How each column of a Parquet file is made. One with no plan is all null."""

    schema: pa.Schema
    plans: Sequence[ColumnPlan | None]

    def batch_of(self, block: Block) -> pa.RecordBatch:
        arrays = [_typed(block, *pair) for pair in zip(self.plans, self.schema.types, strict=True)]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def is_like(self, other: "Recipe") -> bool:
        def sources(recipe: Recipe) -> list[object]:
            pairs = zip(recipe.plans, recipe.schema.types, strict=True)
            return [plan and (plan.field, _syntax(plan, kind)) for plan, kind in pairs]

        return bool(self.schema == other.schema) and sources(self) == sources(other)


def can_write(found: ColumnType, wanted: ColumnType) -> bool:
    return wanted in (found, "string", *_WIDER.get(found, ()))


def recipe_for(profile: Profile, plans: Sequence[ColumnPlan], columns: Sequence[OutputColumn]) -> Recipe:
    sources: list[ColumnPlan | None] = []
    for column in columns:
        found = None if column.position is None else profile.columns[column.position]
        if column.position is None or found is None or found.null_count == profile.row_count:
            sources.append(None)
        elif can_write(found.type, column.type):
            sources.append(plans[column.position])
        else:
            raise InvalidRequestError(
                f"“{found.name}” is {found.type}, and cannot be written as {column.type}."
            )
    schema = pa.schema((c.name, arrow_type(c.type, plan)) for c, plan in zip(columns, sources, strict=True))
    return Recipe(schema, sources)


@contextmanager
def parquet_writer(destination: Path, schema: pa.Schema, repeating: list[str]) -> Iterator["ParquetWriter"]:
    from pyarrow.parquet import ParquetWriter  # Slow to import, and `inspect` has no use for it.

    with (
        pa.OSFile(str(destination), "wb") as file,
        ParquetWriter(file, schema, use_dictionary=repeating, store_decimal_as_integer=True) as writer,
    ):
        yield writer


def write_parquet(
    table: Table, profile: Profile, recipe: Recipe, destination: Path, columns: Sequence[OutputColumn]
) -> None:
    few = min(EXACT_UP_TO, profile.row_count / 2)
    repeating = [
        c.name for c in columns if c.position is not None and profile.columns[c.position].unique_count <= few
    ]

    try:
        written = 0
        with (
            parquet_writer(destination, recipe.schema, repeating) as writer,
            closing(table.map(recipe.batch_of)) as batches,
        ):
            for batch in filter(len, batches):
                writer.write_batch(batch)
                written += len(batch)
        if written != profile.row_count:
            raise FeedgateError("The file changed while it was being read. Try again.")
    except BaseException:
        if destination.is_file():
            destination.unlink()
        raise


def arrow_type(kind: ColumnType, plan: ColumnPlan | None) -> pa.DataType:
    verdict = plan.verdict if plan else Verdict()
    unit = "ns" if "nanoseconds" in verdict.facts.traits else "us"
    if kind == "decimal":
        # Not always 38 digits: to read files together, DuckDB keeps the most whole digits that any of
        # them declares, and rounds away the decimals that no longer fit beside those.
        digits = max(verdict.facts.whole_digits, 10) + verdict.facts.scale
        return pa.decimal128(min(digits, DECIMAL_DIGITS), verdict.facts.scale)
    if kind == "timestamp":
        return pa.timestamp(unit, "UTC" if verdict.format.syntax.family == "zoned" else None)
    if kind == "time":
        return pa.time64(unit)
    return pa.type_for_alias(
        {"integer": "int64", "float": "double", "date": "date32", "unknown": "null"}.get(kind, kind)
    )


def _syntax(plan: ColumnPlan, kind: pa.DataType) -> Syntax:
    return (STRING if kind == pa.string() else plan.verdict.format).syntax


def _typed(block: Block, plan: ColumnPlan | None, kind: pa.DataType) -> pa.Array:
    if plan is None:
        return pa.nulls(len(block), kind)
    cells, filled = block.present(plan.field, plan.null_words)
    if not len(cells):
        return pa.nulls(len(block), kind)
    syntax = _syntax(plan, kind)
    family = FAMILIES[syntax.family]
    if plan.repetitive and syntax.family != "text":
        values = family.convert(cells.different, syntax, kind).take(cells.encoded.indices)
    else:
        values = family.convert(cells, syntax, kind)
    if len(cells) == len(block):
        return values
    if syntax.family == "text":  # The column as it stands has every text in its place already.
        return with_nulls(block.columns[plan.field], filled)
    return values.take(to_arrow(np.cumsum(filled) - filled, valid=filled))
