"""The queries that rules make of one Parquet file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from feedgate.contracts.rules import conditions
from feedgate.contracts.rules.conditions import NO_TYPE, CannotRun, Field, fields_of, quoted, text
from feedgate.contracts.rules.findings import NO_ROWS, Found, miscount, result_of, staleness, these
from feedgate.contracts.rules.model import Rule, RuleResult
from feedgate.contracts.rules.sandbox import Sandbox
from feedgate.core.words import counted
from feedgate.reading.arrays import Integers, to_mask, to_numpy

ROW = "_row"
_ABOUT_SINGLE_ROWS = ("not_null", "range", "allowed_values", "pattern", "length", "comparison")
_LARGE = 100_000  # Rows. Below this, a query costs more to plan than to run.
_MOST_HASHED = 30_000_000  # Rows. Their hashes are sorted in memory, whereas DuckDB can spill to disk.
_MOST_SUSPECTS = 100_000

Keys = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What some rules need beside the rows: Parquet files, which are asked for only by a rule that reads them."""

    as_of: datetime = field(default_factory=lambda: datetime.now(UTC))  # Ages are counted up to here.
    timezone: str = "UTC"  # Of dates, and of times that have no offset.
    earlier: Callable[[], Sequence[Path]] = tuple  # The older deliveries, for a query.
    # These two are told which columns are wanted, and need not give the rest.
    other_deliveries: Callable[[Keys], Sequence[Path]] = lambda _: ()
    rows_of_feed: Callable[[str, Keys], Sequence[Path]] = lambda *_: ()
    optional: Collection[str] = ()  # Columns that count as empty where a file lacks them.
    names: Mapping[str, str] = field(default_factory=dict)  # Of the columns, by key, for notes.
    may_quote_rule: bool = False  # Notes go to alerts and viewers, and a rule can hold sensitive values.


class Queries:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, sandbox: Sandbox, path: Path, around: Surroundings
    ) -> None:
        self._connection, self._sandbox, self._path, self._around = connection, sandbox, path, around
        connection.execute(f"SET TimeZone = {text(around.timezone)}")
        source, self._types = as_one_table(connection, [path], around.optional)
        # The reader's own row number is quicker, but a column of the same name hides it.
        is_hidden = "file_row_number" in map(str.lower, self._types)
        number = "row_number() OVER () - 1" if is_hidden else "file_row_number"
        self._data = source.replace("SELECT", f"SELECT {number} AS {ROW},", 1)
        [(self._count,)] = connection.execute(f"SELECT count(*) FROM ({source})").fetchall()

    def results(self, rules: Sequence[Rule]) -> tuple[RuleResult, ...]:
        found = self._together(rules)
        return tuple(self._result(rule, found.get(rule)) for rule in rules)

    def _result(self, rule: Rule, found: Found | None) -> RuleResult:
        try:
            return result_of(rule, self._count, found or self._alone(rule))
        except CannotRun as error:
            note = error.detail if self._around.may_quote_rule else str(error)
            return RuleResult(
                rule=rule.name, outcome="not_run", action=rule.action, checked=self._count, note=note
            )

    def _together(self, rules: Sequence[Rule]) -> dict[Rule, Found]:
        """The rules about single rows. Where one cannot run, those beside it are left out, to run alone.

        A test of one column is made inside the Parquet reader, and there only once for each entry of a dictionary,
        so a large file gets a pass for each column. No column is decoded more often for that.
        """
        passes, found = defaultdict(list), dict[Rule, Found]()
        for rule in rules:
            if rule.kind in _ABOUT_SINGLE_ROWS:
                passes[frozenset(rule.columns if self._count >= _LARGE else ())].append(rule)
        for sharing in passes.values():
            with suppress(CannotRun):
                found |= self._single_rows(sharing)
        return found

    def _alone(self, rule: Rule) -> Found:
        match rule.kind:
            case "unique":
                return these(self._with_repeats_of_others(rule, self._repeats(rule)))
            case "reference":
                return these(self._orphans(rule))
            case "row_count":
                return miscount(rule, self._count)
            case "freshness":
                [(newest,)] = self._fetched(f"SELECT {self._newest(rule)} FROM ({self._data})")
                return staleness(rule, self._fields(rule)[0].name, self._count, newest, self._around.as_of)
            case "sql":
                return self._custom(rule)
        return self._single_rows([rule])[rule]

    def _single_rows(self, rules: Sequence[Rule]) -> dict[Rule, Found]:
        for rule in rules:
            if rule.pattern:
                self._try_pattern(rule.pattern)
        tests = [f"({conditions.failing(rule, self._fields(rule))})" for rule in rules]
        flags = ", ".join(f"coalesce({test}, false)" for test in tests)
        query = f"SELECT {ROW}, {flags} FROM ({self._data}) WHERE {' OR '.join(tests)}"
        parts: list[list[Integers]] = [[NO_ROWS] for _ in rules]
        with _explained():
            for batch in filter(len, self._connection.sql(query).to_arrow_table().to_batches()):
                rows = to_numpy(batch.column(0), np.int64)
                for part, fails in zip(parts, batch.columns[1:], strict=True):
                    part.append(rows[to_mask(fails)])
        return {rule: these(np.concatenate(part)) for rule, part in zip(rules, parts, strict=True)}

    def _try_pattern(self, pattern: str) -> None:
        try:
            self._connection.execute(f"SELECT regexp_full_match('', {text(pattern)})").fetchall()
        except duckdb.Error as error:
            detail = f"Its pattern cannot be read: {str(error).partition(': ')[2]}."
            raise CannotRun("Its pattern cannot be read.", detail) from None

    def _repeats(self, rule: Rule) -> Integers:
        """The first row with a value is good, and each later one fails."""
        keys, rows = self._keyed(rule)
        if _LARGE <= self._count <= _MOST_HASHED:
            # Sorting hashes is several times quicker than grouping values. Only those that repeat are compared.
            hashes = self._column(f"SELECT hash({keys}) FROM {rows}", np.uint64)
            hashes.sort()
            if not len(suspects := hashes[1:][hashes[1:] == hashes[:-1]]):
                return NO_ROWS
            if len(suspects) <= _MOST_SUSPECTS:
                listed = text(",".join(map(str, suspects.tolist())))
                rows += (
                    f" WHERE hash({keys}) IN (SELECT CAST(unnest(string_split({listed}, ',')) AS UBIGINT))"
                )
        return self._column(_after_the_first(rows, keys), np.int64)

    def _keyed(self, rule: Rule) -> tuple[str, str]:
        """The names of a key's columns, and a query for the rows that have a whole key."""
        fields = self._fields(rule)
        values = ", ".join(f"{each.folded(rule.ignore_case)} AS {each.sql}" for each in fields)
        rows = f"(SELECT {ROW}, {values} FROM ({self._data}) WHERE {_filled(fields)})"
        return ", ".join(each.sql for each in fields), rows

    def _with_repeats_of_others(self, rule: Rule, own: Integers) -> Integers:
        if not rule.across_deliveries or not (paths := self._around.other_deliveries(rule.columns)):
            return own
        query = self._joined(rule, "SEMI", paths, rule.columns, rule.columns)
        return np.union1d(own, self._column(query, np.int64))

    def _orphans(self, rule: Rule) -> Integers:
        filled = _filled(self._fields(rule), "ours.")
        if not (paths := self._around.rows_of_feed(rule.feed, rule.feed_columns)):
            raise CannotRun(f"No file of {rule.feed} has passed, so there is nothing to look values up in.")
        query = f"{self._joined(rule, 'ANTI', paths, rule.feed_columns, ())} WHERE {filled}"
        return self._column(query, np.int64)

    def _joined(self, rule: Rule, how: str, paths: Sequence[Path], keys: Keys, optional: Keys) -> str:
        with _explained():
            source, types = as_one_table(self._connection, paths, optional)
        same = conditions.same_values(self._fields(rule), fields_of(keys, types, {}), rule.ignore_case)
        return f"SELECT ours.{ROW} FROM ({self._data}) ours {how} JOIN ({source}) theirs ON {same}"

    def _newest(self, rule: Rule) -> str:
        return conditions.newest(*self._fields(rule))

    def _custom(self, rule: Rule) -> Found:
        views, paths = {"data": self._data}, [self._path]
        if rule.looks_back:
            paths += (earlier := self._around.earlier())
            with _explained():
                none = f"SELECT * EXCLUDE ({ROW}) FROM ({self._data}) LIMIT 0"
                views["earlier"] = (
                    as_one_table(self._connection, earlier, self._types)[0] if earlier else none
                )
        failed, rows = self._sandbox.run(rule.sql, views, paths, self._around.timezone)
        if rows is None and rule.action == "set_aside":
            raise CannotRun(
                f"To set rows aside, the query must give their {ROW}. Start it with SELECT * FROM data."
            )
        if rows is None:
            return Found(failed, note=f"Its query gives {counted(failed, 'row')}." if failed else "")
        if len(rows) and not 0 <= rows.min() <= rows.max() < self._count:
            raise CannotRun(
                f"The query gives a {ROW} that the file does not have. Leave that column as it is."
            )
        return these(rows)

    def _fields(self, rule: Rule) -> list[Field]:
        return fields_of(rule.columns, self._types, self._around.names)

    def _fetched(self, query: str) -> list[tuple[Any, ...]]:
        with _explained():
            return self._connection.execute(query).fetchall()

    def _column(self, query: str, kind: type[np.generic]) -> NDArray[Any]:
        with _explained():
            chunks = self._connection.sql(query).to_arrow_table().column(0).chunks
        return np.concatenate([np.empty(0, kind), *(to_numpy(chunk, kind) for chunk in chunks if len(chunk))])


@dataclass(frozen=True, slots=True)
class Part:
    """One of the files whose rows stand end to end in a table."""

    count: int  # At least 1.
    as_of: datetime


class QueriesOfParts(Queries):
    """Many small files for the price of one. A custom query must see each alone, so it has no place here."""

    def results_by_part(
        self, rules: Sequence[Rule], parts: Sequence[Part]
    ) -> list[tuple[RuleResult, ...] | None]:
        """None for a part that repeats another delivery, since its result then depends on which of them pass."""
        edges = np.cumsum([0, *(part.count for part in parts)])
        starts = f"(SELECT unnest({edges[:-1].tolist()}) AS _part)"
        with_part = f"ASOF JOIN {starts} ON {ROW} >= _part"
        together, doubtful = self._together(rules), set[int]()

        def split(rows: Integers) -> list[Found]:
            pieces = np.split(rows := np.sort(rows), np.searchsorted(rows, edges[1:-1]))
            return [Found(len(piece), piece - start) for piece, start in zip(pieces, edges, strict=False)]

        def found_by(rule: Rule) -> list[Found]:
            if rule.kind == "row_count":
                return [miscount(rule, part.count) for part in parts]
            if rule.kind == "freshness":
                ages = self._fetched(
                    f"SELECT {self._newest(rule)} FROM ({self._data}) {with_part} GROUP BY _part ORDER BY _part"
                )
                name = self._fields(rule)[0].name
                return [
                    staleness(rule, name, p.count, age, p.as_of)
                    for p, (age,) in zip(parts, ages, strict=True)
                ]
            if rule.kind != "unique":
                return split((together.get(rule) or self._alone(rule)).rows)
            keys, rows = self._keyed(rule)
            own = self._column(_after_the_first(f"{rows} {with_part}", f"_part, {keys}"), np.int64)
            if rule.across_deliveries:
                of_others = np.setdiff1d(self._alone(rule).rows, own)
                doubtful.update((np.searchsorted(edges, of_others, "right") - 1).tolist())
            return split(own)

        try:
            found = [found_by(rule) for rule in rules]
        except CannotRun:
            return [None] * len(parts)
        return [
            None
            if number in doubtful
            else tuple(result_of(rule, part.count, f[number]) for rule, f in zip(rules, found, strict=True))
            for number, part in enumerate(parts)
        ]


def as_one_table(
    connection: duckdb.DuckDBPyConnection, paths: Sequence[Path], optional: Collection[str] = ()
) -> tuple[str, Mapping[str, str]]:
    """A query for the files, and its columns' types."""
    names = ", ".join(text(path.absolute()) for path in paths)
    files = f"read_parquet([{names}], union_by_name = true, hive_partitioning = false)"
    relation = connection.sql(f"FROM {files}")
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    types.pop(ROW, None)
    absent = [key for key in optional if key not in types]
    columns = [*map(quoted, types), *(f"NULL AS {quoted(key)}" for key in absent)]
    return f"SELECT {', '.join(columns)} FROM {files}", types | dict.fromkeys(absent, NO_TYPE)


def _filled(fields: Sequence[Field], table: str = "") -> str:
    return " AND ".join(f"{table}{each.sql} IS NOT NULL" for each in fields)


def _after_the_first(rows: str, keys: str) -> str:
    firsts = f"SELECT {keys}, min({ROW}) AS {ROW} FROM keyed GROUP BY {keys} HAVING count(*) > 1"
    return (
        f"WITH keyed AS MATERIALIZED (SELECT {ROW}, {keys} FROM {rows}) SELECT ours.{ROW} "
        f"FROM keyed ours JOIN ({firsts}) firsts USING ({keys}) WHERE ours.{ROW} > firsts.{ROW}"
    )


@contextmanager
def _explained() -> Iterator[None]:
    """DuckDB's own messages can quote a cell."""
    try:
        yield
    except (duckdb.DataError, duckdb.BinderException, duckdb.NotImplementedException):
        raise CannotRun("The values are of a type or a size that it cannot compare.") from None
