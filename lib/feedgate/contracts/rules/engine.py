"""Runs rules over a table."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import duckdb

from feedgate.contracts.rules.conditions import NO_TYPE, quoted, text
from feedgate.contracts.rules.findings import KEPT_ROWS
from feedgate.contracts.rules.model import Rule, RuleResult
from feedgate.contracts.rules.queries import Part, Queries, QueriesOfParts, Surroundings, as_one_table
from feedgate.contracts.rules.sandbox import Sandbox, SqlLimits
from feedgate.core.database import connect_offline
from feedgate.core.scratch import scratch_folder

__all__ = ["KEPT_ROWS", "Engine", "Part", "Surroundings", "run_rules"]

_USUAL_LIMITS = SqlLimits()


def run_rules(
    rules: Sequence[Rule], rows: Path | duckdb.DuckDBPyRelation, around: Surroundings | None = None
) -> tuple[RuleResult, ...]:
    """One result for each rule, in order. `rows` is a Parquet file or a relation."""
    with Engine() as engine:
        return engine.run(rules, rows, around)


class Engine:
    """Keep one for many tables: it starts its database and its sandbox once. Safe to share between threads."""

    def __init__(self, limits: SqlLimits = _USUAL_LIMITS) -> None:
        with ExitStack() as resources:
            self._scratch = resources.enter_context(scratch_folder())
            self._database = resources.enter_context(connect_offline(Path(self._scratch, "spill")))
            # A caller may write other rows under the same name, and a cache would go on giving the old ones.
            self._database.execute("SET enable_external_file_cache = false")
            self._sandbox = resources.enter_context(Sandbox(limits))
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def run(
        self, rules: Sequence[Rule], rows: Path | duckdb.DuckDBPyRelation, around: Surroundings | None = None
    ) -> tuple[RuleResult, ...]:
        """A rule that cannot run is a result, `not_run`. Only a fault of the machine or the store raises."""
        with self._as_file(rows) as path, self._database.cursor() as connection:
            return Queries(connection, self._sandbox, path, around or Surroundings()).results(rules)

    def run_by_part(
        self, rules: Sequence[Rule], rows: Path, parts: Sequence[Part], around: Surroundings
    ) -> list[tuple[RuleResult, ...] | None]:
        """For files whose rows stand end to end: what `run` would give for each, or None where it must be asked."""
        with self._database.cursor() as connection:
            return QueriesOfParts(connection, self._sandbox, rows, around).results_by_part(rules, parts)

    def merge(self, paths: Sequence[Path], keys: Sequence[str], destination: Path) -> bool:
        """Writes those columns of the files as one file. False if it could not stand in for them."""
        with self._database.cursor() as connection:
            try:
                source, types = as_one_table(connection, paths, keys)
                if any(types[key] == NO_TYPE for key in keys):
                    return False
                connection.execute(
                    f"COPY (SELECT {', '.join(map(quoted, keys))} FROM ({source})) TO {text(destination)} "
                    "(FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION v2)"
                )
            except (duckdb.DataError, duckdb.BinderException):
                return False
        return True

    @contextmanager
    def _as_file(self, rows: Path | duckdb.DuckDBPyRelation) -> Iterator[Path]:
        if isinstance(rows, Path):
            yield rows
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:  # A file fixes the rows' order.
            rows.write_parquet(str(path := Path(folder, "rows.parquet")), compression="uncompressed")
            yield path
