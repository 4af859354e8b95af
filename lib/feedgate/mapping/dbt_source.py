"""A feed's clean files as a dbt source."""

import re
from collections.abc import Iterable

from feedgate.contracts.model import Column
from feedgate.mapping.dbt_text import jinja_text, needs_quotes, path_name
from feedgate.mapping.documents import Tree, filled
from feedgate.reading.options import ColumnType

SQL_TYPES: dict[ColumnType, str] = {
    "string": "varchar",
    "integer": "bigint",
    "decimal": "decimal",
    "float": "double",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "timestamp": "timestamp",
}
_SQL_TYPE_PATTERNS: dict[ColumnType, str] = {
    "integer": r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?|long|(number|numeric|decimal)\(\d+(,0)?\)",
    "decimal": r"((big)?(numeric|decimal)|number|money)(\(.*)?",
    "float": r"(float|double|real).*",
    "boolean": r"bool(ean)?",
    "timestamp": r"(timestamp|datetime).*",
    "date": r"date",
    "time": r"time.*",
    "string": r"(n?(var)?char|string|text|uuid).*",
}


def column_type_of(sql_type: str) -> ColumnType:
    """`NUMERIC(10, 2)` is a decimal."""
    word = "".join(sql_type.lower().split())
    return next((type for type, form in _SQL_TYPE_PATTERNS.items() if re.fullmatch(form, word)), "unknown")


def source_entry(
    source: str, table: str, columns: Iterable[Column], clean_location: str | None, description: str = ""
) -> Tree:
    """One item of `sources:`. Its columns are named by their keys."""
    table_entry = filled(
        name=path_name(table),
        description=jinja_text(description),
        config=clean_location and {"meta": {"external_location": _read_parquet(clean_location)}},
        columns=[
            column_entry(
                column.key,
                column.description,
                SQL_TYPES.get(column.type, ""),
                name_in_file=jinja_text(column.name),
                sensitive=column.sensitive,
            )
            for column in columns
        ],
    )
    return {"name": path_name(source), "tables": [table_entry]}


def column_entry(name: str, description: str, data_type: str = "", **meta: object) -> Tree:
    return filled(
        name=jinja_text(name),
        quote=needs_quotes(name),
        data_type=data_type,
        description=jinja_text(description),
        config=filled(meta=filled(**meta)),
    )


def _read_parquet(location: str) -> str:
    """What dbt-duckdb reads in place of a table. Other adapters ignore it."""
    folder = re.sub(r"[*?\[]", r"[\g<0>]", location.rstrip("/")).replace("'", "''")
    # Files of older versions lack the newer columns. dbt-duckdb fills in braces with str.format.
    call = f"read_parquet('{folder}/*.parquet', union_by_name = true)"
    return jinja_text(call.replace("{", "{{").replace("}", "}}"))
