"""A checksum that PostgreSQL computes by itself, so that no row has to leave it."""

from collections.abc import Sequence

from feedgate.loading.columns import quoted, unmodified
from feedgate.loading.records import Column

_AS_TEXT = 'hashtextextended({cell}::text COLLATE "C", {seed})'  # Types such as json have no hash.
_AS_RECORD = "hash_record_extended(ROW({cell}), {seed})"
# Called by name, these take a third less time than hashing the row as one record.
_HASHES = {
    "smallint": "hashint2extended({cell}, {seed})",
    "integer": "hashint4extended({cell}, {seed})",
    "bigint": "hashint8extended({cell}, {seed})",
    "real": "hashfloat4extended({cell}, {seed})",
    "double precision": "hashfloat8extended({cell}, {seed})",
    "numeric": "hash_numeric_extended({cell}, {seed})",
    "money": "hash_numeric_extended({cell}::numeric, {seed})",  # Its text depends on the locale.
    "boolean": "hashint4extended({cell}::integer, {seed})",
    "date": "CASE WHEN isfinite({cell}) THEN hashint4extended({cell} - date '2000-01-01', {seed}) "
    f"ELSE {_AS_RECORD} END",
    "time without time zone": "time_hash_extended({cell}, {seed})",
    "timestamp without time zone": "timestamp_hash_extended({cell}, {seed})",
    "timestamp with time zone": _AS_RECORD,
    "uuid": "uuid_hash_extended({cell}, {seed})",
    "bytea": _AS_RECORD,
}


def checksum_of(columns: Sequence[Column]) -> str:
    """An aggregate. It tells when a value changes, or moves to another row or column."""
    hashes = (
        _HASHES.get(unmodified(column.native or ""), _AS_TEXT).format(cell=quoted(column.name), seed=seed)
        for seed, column in enumerate(columns, 1)
    )
    return f"coalesce(sum({' # '.join(f'coalesce({cell}, 0)' for cell in hashes)}), 0)"
