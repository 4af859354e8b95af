"""Runs rules over a table. All rules about single rows share one pass over it."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import duckdb
import numpy as np

from feedgate.contracts.rules import conditions, positions
from feedgate.contracts.rules.conditions import CannotRun, Field, fields_of, quoted, text
from feedgate.contracts.rules.model import Rule, RuleOutcome, RuleResult
from feedgate.contracts.rules.sandbox import Sandbox, SqlLimits
from feedgate.core.database import connect_offline
from feedgate.core.scratch import scratch_folder
from feedgate.core.words import counted, readable_age
from feedgate.reading.arrays import Integers, to_mask, to_numpy

KEPT_ROWS = 1_000  # Of a rule whose failing rows are not set aside.
ROW = "_row"
_ABOUT_SINGLE_ROWS = ("not_null", "range", "allowed_values", "pattern", "length", "comparison")
_NO_ROWS = np.empty(0, np.int64)
_USUAL_LIMITS = SqlLimits()


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What some rules need beside the rows. Files are asked for only by a rule that reads them."""

    as_of: datetime = field(default_factory=lambda: datetime.now(UTC))  # Ages are counted up to here.
    timezone: str = "UTC"  # Of dates, and of times that have no offset.
    earlier: Callable[[], Sequence[Path]] = tuple  # The Parquet files of older deliveries.
    later: Callable[[], Sequence[Path]] = tuple  # And of newer ones, which count only for uniqueness.
    rows_of_feed: Callable[[str], Sequence[Path]] = lambda _: ()
    optional: Collection[str] = ()  # Columns that count as empty where a file lacks them.
    is_snapshot: bool = False  # Each delivery repeats the last, so nothing is unique across them.
    may_quote_rule: bool = False  # Notes go to alerts and viewers, and a rule can hold sensitive values.


@dataclass(frozen=True, slots=True)
class _Found:
    failed: int
    rows: Integers = field(default_factory=lambda: _NO_ROWS)
    note: str = ""
    of: int | None = None  # What a share is taken of, if not of the rows.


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
            return _Run(connection, self._sandbox, path, around or Surroundings()).results(rules)

    @contextmanager
    def _as_file(self, rows: Path | duckdb.DuckDBPyRelation) -> Iterator[Path]:
        if isinstance(rows, Path):
            yield rows
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:  # A file fixes the rows' order.
            rows.write_parquet(str(path := Path(folder, "rows.parquet")), compression="uncompressed")
            yield path


class _Run:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, sandbox: Sandbox, path: Path, around: Surroundings
    ) -> None:
        self._connection, self._sandbox, self._path, self._around = connection, sandbox, path, around
        connection.execute(f"SET TimeZone = {text(around.timezone)}")
        source, self._types = self._read([path], around.optional)
        # The reader's own row number is quicker, but a column of the same name hides it.
        is_hidden = "file_row_number" in map(str.lower, self._types)
        number = "row_number() OVER () - 1" if is_hidden else "file_row_number"
        self._data = source.replace("SELECT", f"SELECT {number} AS {ROW},", 1)
        [(self._count,)] = connection.execute(f"SELECT count(*) FROM ({source})").fetchall()

    def results(self, rules: Sequence[Rule]) -> tuple[RuleResult, ...]:
        try:
            found = self._single_rows([rule for rule in rules if rule.kind in _ABOUT_SINGLE_ROWS])
        except CannotRun:  # Then each runs alone, so that one's fault stops no other.
            found = {}
        return tuple(self._result(rule, found.get(rule)) for rule in rules)

    def _result(self, rule: Rule, found: _Found | None) -> RuleResult:
        result = RuleResult(rule=rule.name, outcome="not_run", action=rule.action, checked=self._count)
        try:
            found = found or self._alone(rule)
        except CannotRun as error:
            return result.but(note=error.detail if self._around.may_quote_rule else str(error))
        outcome: RuleOutcome = "passed"
        if found.failed:
            outcome = "tolerated" if rule.tolerates(found.failed, found.of or self._count) else "breached"
        result = result.but(outcome=outcome, failed=found.failed, note=found.note)
        return result.but(rows=positions.pack(found.rows if result.sets_aside else found.rows[:KEPT_ROWS]))

    def _alone(self, rule: Rule) -> _Found:
        match rule.kind:
            case "unique":
                return self._repeats(rule)
            case "reference":
                return self._orphans(rule)
            case "row_count":
                return self._miscount(rule)
            case "freshness":
                return self._staleness(rule)
            case "sql":
                return self._custom(rule)
        return self._single_rows([rule])[rule]

    def _single_rows(self, rules: Sequence[Rule]) -> dict[Rule, _Found]:
        if not rules:
            return {}
        for rule in rules:
            if rule.pattern:
                self._try_pattern(rule.pattern)
        tests = [f"coalesce({conditions.failing(rule, self._fields(rule))}, false)" for rule in rules]
        query = f"SELECT {ROW}, {', '.join(tests)} FROM ({self._data}) WHERE {' OR '.join(tests)}"
        parts: list[list[Integers]] = [[_NO_ROWS] for _ in rules]
        with _explained():
            for batch in filter(len, self._connection.sql(query).to_arrow_table().to_batches()):
                rows = to_numpy(batch.column(0), np.int64)
                for part, fails in zip(parts, batch.columns[1:], strict=True):
                    part.append(rows[to_mask(fails)])
        return {rule: _these(np.concatenate(part)) for rule, part in zip(rules, parts, strict=True)}

    def _try_pattern(self, pattern: str) -> None:
        try:
            self._connection.execute(f"SELECT regexp_full_match('', {text(pattern)})").fetchall()
        except duckdb.Error as error:
            detail = f"Its pattern cannot be read: {str(error).partition(': ')[2]}."
            raise CannotRun("Its pattern cannot be read.", detail) from None

    def _repeats(self, rule: Rule) -> _Found:
        """The first row with a value is good, and each later one fails."""
        ours = self._fields(rule)
        keys = ", ".join(each.sql for each in ours)
        firsts = f"SELECT {keys}, min({ROW}) AS {ROW} FROM ({self._data}) GROUP BY {keys} HAVING count(*) > 1"
        query = (
            f"SELECT ours.{ROW} FROM ({self._data}) ours JOIN ({firsts}) theirs "
            f"ON {conditions.same_values(ours, ours)} WHERE ours.{ROW} > theirs.{ROW}"
        )
        around = self._around
        if (
            rule.across_deliveries
            and not around.is_snapshot
            and (paths := [*around.earlier(), *around.later()])
        ):
            query += f" UNION {self._joined(ours, 'SEMI', paths, rule.columns, rule.columns)}"
        return self._rows_of(query)

    def _orphans(self, rule: Rule) -> _Found:
        ours = self._fields(rule)
        if not (paths := self._around.rows_of_feed(rule.feed)):
            raise CannotRun(f"No file of {rule.feed} has passed, so there is nothing to look values up in.")
        filled = " AND ".join(f"ours.{each.sql} IS NOT NULL" for each in ours)
        return self._rows_of(f"{self._joined(ours, 'ANTI', paths, rule.feed_columns, ())} WHERE {filled}")

    def _joined(
        self,
        ours: list[Field],
        how: str,
        paths: Sequence[Path],
        keys: tuple[str, ...],
        optional: Collection[str],
    ) -> str:
        with _explained():
            source, types = self._read(paths, optional)
        same = conditions.same_values(ours, fields_of(keys, types))
        return f"SELECT ours.{ROW} FROM ({self._data}) ours {how} JOIN ({source}) theirs ON {same}"

    def _miscount(self, rule: Rule) -> _Found:
        bound = min(max(self._count, int(rule.minimum or 0)), int(rule.maximum or 2**62))
        if bound == self._count:
            return _Found(0)
        side = "fewer than the least" if self._count < bound else "more than the most"
        note = f"It has {counted(self._count, 'row')}, {side} expected, {bound:,}."
        return _Found(abs(self._count - bound), note=note, of=bound)

    def _staleness(self, rule: Rule) -> _Found:
        [column] = self._fields(rule)
        with _explained():
            [(newest,)] = self._connection.execute(
                f"SELECT {conditions.newest(column)} FROM ({self._data})"
            ).fetchall()
        if newest is None:
            return _Found(1, note=f"{column.key} has no values.") if self._count else _Found(0)
        if self._around.as_of.timestamp() - newest <= rule.hours * 3600:
            return _Found(0)
        allowed = (
            readable_age(timedelta(hours=rule.hours)) if rule.hours % 24 == 0 else f"{rule.hours:g} hours"
        )
        return _Found(1, note=f"The newest value of {column.key} is more than {allowed} old.")

    def _custom(self, rule: Rule) -> _Found:
        views, paths = {"data": self._data}, [self._path]
        if rule.looks_back:
            paths += (earlier := self._around.earlier())
            with _explained():
                none = f"SELECT * EXCLUDE ({ROW}) FROM ({self._data}) LIMIT 0"
                views["earlier"] = self._read(earlier, self._types)[0] if earlier else none
        failed, rows = self._sandbox.run(rule.sql, views, paths, self._around.timezone)
        if rows is None and rule.action == "set_aside":
            raise CannotRun(
                f"To set rows aside, the query must give their {ROW}. Start it with SELECT * FROM data."
            )
        if rows is None:
            return _Found(failed, note=f"Its query gives {counted(failed, 'row')}." if failed else "")
        if len(rows) and not 0 <= rows.min() <= rows.max() < self._count:
            raise CannotRun(
                f"The query gives a {ROW} that the file does not have. Leave that column as it is."
            )
        return _these(rows)

    def _fields(self, rule: Rule) -> list[Field]:
        return fields_of(rule.columns, self._types)

    def _rows_of(self, query: str) -> _Found:
        with _explained():
            chunks = self._connection.sql(query).to_arrow_table().column(0).chunks
        return _these(np.concatenate([_NO_ROWS, *(to_numpy(c, np.int64) for c in chunks if len(c))]))

    def _read(self, paths: Sequence[Path], optional: Collection[str]) -> tuple[str, Mapping[str, str]]:
        """A query for the files as one table, and its columns' types."""
        names = ", ".join(text(path.absolute()) for path in paths)
        files = f"read_parquet([{names}], union_by_name = true, hive_partitioning = false)"
        relation = self._connection.sql(f"FROM {files}")
        types = dict(zip(relation.columns, map(str, relation.types), strict=True))
        types.pop(ROW, None)
        absent = [key for key in optional if key not in types]
        columns = [*map(quoted, types), *(f"NULL AS {quoted(key)}" for key in absent)]
        return f"SELECT {', '.join(columns)} FROM {files}", types | dict.fromkeys(absent, '"NULL"')


def _these(rows: Integers) -> _Found:
    return _Found(len(rows), np.sort(rows))


@contextmanager
def _explained() -> Iterator[None]:
    """DuckDB's own messages can quote a cell."""
    try:
        yield
    except (duckdb.DataError, duckdb.BinderException, duckdb.NotImplementedException):
        raise CannotRun("The values are of a type or a size that it cannot compare.") from None
