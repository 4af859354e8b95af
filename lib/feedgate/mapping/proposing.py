"""The mapping that a schema suggests, before anyone has edited it."""

from collections.abc import Iterator, Mapping, Sequence

from feedgate.contracts.matching import suggest_renames
from feedgate.contracts.types import fits
from feedgate.core.column_names import column_key, match_names
from feedgate.mapping.dbt_text import clean_name
from feedgate.mapping.records import (
    COLUMN,
    ColumnMapping,
    DataTest,
    Schema,
    SchemaColumn,
    Target,
    TargetColumn,
)
from feedgate.reading.profile import ColumnProfile

_TESTED_MEANINGS = ("identifier", "temporal")
_ROWS_TO_SUGGEST_A_KEY = 20


def propose(schema: Schema, target: Target | None, earlier: Sequence[ColumnMapping]) -> list[ColumnMapping]:
    """`earlier` is the last run's proposal. Its names stay, and a test that it lost does not return."""
    before = {entry.source_column: entry for entry in earlier}
    entries = list(_onto_target(schema, target) if target else _with_clean_names(schema, before))
    tests = _tests(schema)
    for entry in entries:
        known = before.get(entry.source_column)
        suggested = tests.get(entry.source_column or "", [])
        # A column that came later is null in the older files.
        entry.tests = [test for test in suggested if not earlier or (known and test in known.tests)]
    return entries


def _with_clean_names(schema: Schema, before: Mapping[str | None, ColumnMapping]) -> Iterator[ColumnMapping]:
    kept = {
        c.source_column: before[c.source_column].target_column
        for c in schema.columns
        if c.source_column in before
    }
    taken = set(kept.values())
    for column in schema.columns:
        # The spelling that the key came from still has its capitals, and outlives a partner's renames.
        spellings = (name for name in (*column.aliases, column.name) if column_key(name) == column.key)
        name = kept.get(column.source_column) or clean_name(next(spellings, column.source_column), taken)
        taken.add(name)
        yield ColumnMapping(
            source_column=column.source_column, target_column=name, type=column.type or "unknown"
        )


def _onto_target(schema: Schema, target: Target) -> Iterator[ColumnMapping]:
    same = _same_names(schema.columns, target.columns)
    found = {same[at]: (schema.columns[at], 1.0, ["same name"]) for at in same}
    wanted = [ColumnProfile(column.name, column.name, column.type) for column in target.columns]
    offered = [ColumnProfile(c.name, c.source_column, c.type or "unknown") for c in schema.columns]
    positions = {column.name: position for position, column in enumerate(target.columns)}
    sources = {column.name: column for at, column in enumerate(schema.columns) if at not in same}
    for rename in suggest_renames(wanted, offered, same):
        found[positions[rename.old]] = (sources[rename.new], rename.confidence, list(rename.evidence))

    for position, (source, confidence, evidence) in sorted(found.items()):
        column, type = target.columns[position], source.type or "unknown"
        needs_cast = bool(column.sql_type) and column.type != type
        if needs_cast and not fits(type, column.type):
            evidence.append(f"but the cast from {type} to {column.sql_type} may fail or lose detail")
            confidence = round(confidence * 0.7, 2)
        yield ColumnMapping(
            source_column=source.source_column,
            target_column=column.name,
            type=type if column.type == "unknown" else column.type,
            transformation=f"cast({COLUMN} as {column.sql_type})" if needs_cast else COLUMN,
            confidence=confidence,
            evidence=evidence,
        )


def _same_names(sources: Sequence[SchemaColumn], targets: Sequence[TargetColumn]) -> dict[int, int]:
    """Source positions to target positions, by any name that either has had. Current names go first."""
    spellings = [(column.name, column.source_column, *column.aliases) for column in sources]
    free = {str(at): (column.name, *column.aliases) for at, column in enumerate(targets)}
    same: dict[int, int] = {}
    for rank in range(max(map(len, spellings))):
        tried = [at for at, names in enumerate(spellings) if at not in same and rank < len(names)]
        for index, key in match_names([spellings[at][rank] for at in tried], free).items():
            same[tried[index]] = int(key)
            del free[key]
    return same


def _tests(schema: Schema) -> dict[str, list[DataTest]]:
    """For identifiers and dates, which rows are found by, or else for the first column with no gaps."""
    always = [column for column in schema.columns if column.required and not column.required_from]
    full = [column for column in always if schema.row_count and column.null_count == 0]
    chosen = [column for column in full if column.semantic_type in _TESTED_MEANINGS] or full[:1]
    tests: dict[str, list[DataTest]] = {column.source_column: ["not_null"] for column in chosen}
    for column in chosen if schema.files_are == "increments" else ():  # Each snapshot repeats its keys.
        if (
            column.semantic_type == "identifier"
            and column.unique_count == schema.row_count >= _ROWS_TO_SUGGEST_A_KEY
        ):
            tests[column.source_column].append("unique")
            break
    return tests
