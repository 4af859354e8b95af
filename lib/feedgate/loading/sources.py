"""Source databases: the query, and what each kind of source must offer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Protocol

import jinja2
import pyarrow as pa
from jinja2.sandbox import SandboxedEnvironment

from feedgate.core.load_settings import SourceSettings, TableSettings
from feedgate.loading.columns import literal
from feedgate.loading.errors import LoadError, needs_extra
from feedgate.loading.records import CHUNK_COLUMN, Chunk, Column

Batch = tuple[pa.Table, tuple[Column, ...]]  # Rows, and the columns that their values need.


class Source(Protocol):
    """Opened for one load, whose snapshot table always has the same name."""

    def read_query(self, query: str) -> Iterator[Batch]:
        """One statement, so one moment of the source. It gives a batch even when there are no rows."""

    def make_snapshot(self, query: str, chunk_rows: int) -> tuple[tuple[Column, ...], tuple[Chunk, ...]]: ...

    def has_snapshot(self) -> bool: ...

    def read_chunk(self, chunk: Chunk, columns: Sequence[Column]) -> Iterator[pa.Table]: ...

    def drop_snapshot(self) -> None: ...


def rendered(name: str, table: TableSettings, now: datetime, previous: datetime | None) -> str:
    environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined)
    environment.filters["literal"] = lambda value: "NULL" if value is None else literal(str(value))
    try:
        template = environment.from_string(table.query)
        query = template.render(name=name, params=table.params, now=now, previous=previous)
    except jinja2.TemplateError as error:
        raise LoadError(f"The query of {name} is not a valid template: {error}.") from None
    return f"\n{query.strip().rstrip(';')}\n"  # On lines of its own, because it may end in a comment.


def check_names(names: Sequence[str]) -> None:
    seen = {CHUNK_COLUMN}
    for name in names:
        if name.lower() in seen:
            raise LoadError(f"The query gives two columns the name {name}. Rename one with AS.")
        seen.add(name.lower())


@contextmanager
def open_source(name: str, settings: SourceSettings, snapshot_table: str) -> Iterator[Source]:
    try:
        if settings.dialect == "postgresql":
            from feedgate.loading.postgres_source import opened
        else:
            from feedgate.loading.sql_source import opened  # type: ignore[assignment]
    except ImportError:
        raise needs_extra("A database source") from None
    with opened(f"the source {name}", settings, snapshot_table) as source:
        yield source
