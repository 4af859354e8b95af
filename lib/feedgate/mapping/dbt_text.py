"""Names and text for dbt, which passes SQL and nearly every YAML value through Jinja."""

import hashlib
import re
from collections.abc import Collection
from functools import cache

from feedgate.contracts.matching.names import plain_key
from feedgate.core.column_names import column_key

_JINJA_MARK = re.compile(r"\{[{%#]|[#}%]\}")
_BARE_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_LONGEST_NAME = 63  # Bytes. PostgreSQL cuts a longer name without a word.
# Reserved in PostgreSQL, Snowflake, BigQuery or Redshift, though not in DuckDB.
_ALSO_RESERVED = (
    "current current_date current_time current_timestamp current_user grant increment localtime "
    "localtimestamp minus new no of old open partition range rows sample session_user set start tag top user"
)


def jinja_text(text: str) -> str:
    """Jinja that renders as exactly `text`."""
    return f"{{{{ {jinja_string(text)} }}}}" if _JINJA_MARK.search(text) else text


def jinja_string(text: str) -> str:
    return "'" + "".join(map(_in_jinja_string, text)) + "'"


def _in_jinja_string(character: str) -> str:
    if character in "{}'\\":
        return f"\\x{ord(character):02x}"
    return character if character.isprintable() else ascii(character)[1:-1]


def needs_quotes(name: str) -> bool:
    return not _BARE_NAME.fullmatch(name) or name in _keywords()


def sql_name(name: str) -> str:
    """A column's name in a model, quoted in the warehouse's own way where it has to be."""
    if not needs_quotes(name):
        return name
    text = jinja_string(name)
    if '"' in name or "`" in name:
        # Some adapters double a quote mark inside a name and some do not, so this does it for all.
        return f"{{% set q = adapter.quote('')[0] %}}{{{{ q ~ {text} | replace(q, q ~ q) ~ q }}}}"
    return f"{{{{ adapter.quote({text}) }}}}"


@cache
def _keywords() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as connection:
        query = "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
        return frozenset([word for (word,) in connection.execute(query).fetchall()] + _ALSO_RESERVED.split())


def clean_name(name: str, taken: Collection[str]) -> str:
    """`VendorID` gives `vendor_id`, or `vendor_id_2` where that is taken."""
    stem = plain_key(name) or "unnamed"
    stem = f"col_{stem}" if stem[0].isdigit() else stem
    candidate, number = _cut(stem, _LONGEST_NAME), 1
    while candidate in taken:
        number += 1
        candidate = f"{_cut(stem, _LONGEST_NAME - 5)}_{number}"
    return candidate


def path_name(name: str) -> str:
    """A source or table as part of a path and of a model's name. Different names stay different."""
    safe = _cut(column_key(name), _LONGEST_NAME)
    if safe and safe == name.lower():
        return safe
    return f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore").rstrip("_")
