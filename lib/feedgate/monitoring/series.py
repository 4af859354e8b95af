"""The ledger's figures over time, from the index."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from feedgate.ledger.file_rows import FileRow
from feedgate.monitoring.periods import Periods

if TYPE_CHECKING:
    from feedgate.ledger.index import IndexView

Statistic = Literal["Sum", "Average", "Minimum", "Maximum", "p50", "p95", "p99"]
STATISTICS: dict[Statistic, str] = {
    "Sum": "sum({})",
    "Average": "avg({})",
    "Minimum": "min({})",
    "Maximum": "max({})",
    "p50": "quantile_cont({}, 0.5)",
    "p95": "quantile_cont({}, 0.95)",
    "p99": "quantile_cont({}, 0.99)",
}
Values = list[float | None]  # One for each period. None is a gap.


class Measure(NamedTuple):
    at: str  # The column that says when it happened.
    where: str = "true"
    value: str | None = None  # None counts files.
    usual: Statistic = "Sum"


MEASURES = {
    "processed": Measure("passed_at"),
    "rows": Measure("passed_at", value="row_count - set_aside"),
    "bytes": Measure("passed_at", value="size"),
    "time_to_processed": Measure("passed_at", value="greatest(0, passed_at - arrived_at)", usual="p95"),
    "judged": Measure("judged_at"),
    "failed": Measure("judged_at", "first_cause IS NOT NULL"),
    "duplicate": Measure("judged_at", "first_cause IS NULL AND status = 'duplicate'"),
    "time_held": Measure("released_at", value="greatest(0, released_at - judged_at)", usual="Average"),
}


@dataclass(frozen=True, slots=True)
class Figures:
    series: dict[str, Values]  # The measures, `success_rate`, `backlog` and `oldest_waiting`.
    causes: dict[str, Values]  # The commonest first.
    totals: dict[str, float | None]  # Of the whole range, for the measures and `success_rate`.


def figures(
    index: "IndexView", periods: Periods, statistic: Statistic | None, feeds: Collection[str], now: float
) -> Figures:
    """With no `feeds` named, all. Without a `statistic`, each measure has its usual one."""
    chosen, parameters = _feed_filter(feeds)
    series: dict[str, Values] = {}
    totals: dict[str, float | None] = {}
    for at in dict.fromkeys(measure.at for measure in MEASURES.values()):
        measures = {name: measure for name, measure in MEASURES.items() if measure.at == at}
        aggregates = ", ".join(_aggregate(measure, statistic) for measure in measures.values())
        rows = index.query(
            f"""SELECT {periods.number_sql(at)} AS number, {aggregates} FROM files
                WHERE {periods.covers_sql(at)} AND {chosen} GROUP BY ROLLUP (number)""",
            parameters,
        )
        by_number = {number: values for number, *values in rows}
        for position, (name, measure) in enumerate(measures.items()):
            empty = None if measure.value else 0
            series[name] = [by_number[n][position] if n in by_number else empty for n in range(len(periods))]
            totals[name] = by_number[None][position]
    series["success_rate"] = list(map(_success_rate, series["judged"], series["failed"]))
    totals["success_rate"] = _success_rate(totals["judged"], totals["failed"])
    series["backlog"], series["oldest_waiting"] = _waiting(index, periods, feeds, now)
    causes: dict[str, Values] = {}
    for cause, number, count in index.query(
        f"""SELECT first_cause, {periods.number_sql("judged_at")}, count(*) FROM files
            WHERE first_cause IS NOT NULL AND {periods.covers_sql("judged_at")} AND {chosen} GROUP BY ALL""",
        parameters,
    ):
        causes.setdefault(cause, [0] * len(periods))[number] = count
    ranked = sorted(causes, key=lambda cause: (-sum(filter(None, causes[cause])), cause))
    return Figures(series, {cause: causes[cause] for cause in ranked}, totals)


def files_behind(
    index: "IndexView", name: str, start: float, end: float, feeds: Collection[str], most: int
) -> list[FileRow]:
    """Newest first. `name` is a measure, or else the codes of causes, with commas between."""
    chosen, parameters = _feed_filter(feeds)
    measure = MEASURES.get(name)
    at, where = (measure.at, measure.where) if measure else ("judged_at", "list_contains(?, first_cause)")
    return index.rows(
        f"{chosen} AND {where} AND {at} >= ? AND {at} < ? ORDER BY {at} DESC LIMIT ?",
        [*parameters, *([] if measure else [name.split(",")]), start, end, most],
    )


def aggregated(
    points: Iterable[tuple[float, float]], periods: Periods, statistic: Statistic | None
) -> Values:
    """For times and values that are not in the index. Without a statistic, they are counted."""
    groups: list[list[float]] = [[] for _ in range(len(periods))]
    for at, value in points:
        if (number := periods.number_of(at)) is not None:
            groups[number].append(value)
    return [len(group) if not statistic else _of(group, statistic) if group else None for group in groups]


def _of(values: Sequence[float], statistic: Statistic) -> float:
    if statistic in ("Sum", "Average"):
        return sum(values) / (len(values) if statistic == "Average" else 1)
    return float(
        np.percentile(values, {"Minimum": 0, "Maximum": 100, "p50": 50, "p95": 95, "p99": 99}[statistic])
    )


def _feed_filter(feeds: Collection[str]) -> tuple[str, list[object]]:
    return ("true", []) if not feeds else ("feed IN (SELECT unnest(?::VARCHAR[]))", [list(feeds)])


def _aggregate(measure: Measure, statistic: Statistic | None) -> str:
    function = STATISTICS[statistic or measure.usual].format(measure.value) if measure.value else "count(*)"
    return function if measure.where == "true" else f"{function} FILTER ({measure.where})"


def _success_rate(judged: float | None, failed: float | None) -> float | None:
    return 1 - (failed or 0) / judged if judged else None


def _waiting(
    index: "IndexView", periods: Periods, feeds: Collection[str], now: float
) -> tuple[Values, Values]:
    """Each period's most files waiting, counted each whole minute as the tick does, and its longest wait."""
    chosen, parameters = _feed_filter(feeds)
    start, end = periods.edges[0], min(periods.edges[-1] - 1e-3, now)
    waits = f"""SELECT arrived_at AS since, least(coalesce(judged_at, {end}), {end}) AS until,
                       coalesce(judged_at, 1e11) AS left_at FROM files
                WHERE (judged_at >= {start} OR status = 'waiting') AND arrived_at <= {end} AND {chosen}"""
    peaks: Values = [0] * len(periods)
    level, reached = 0, -1
    for number, change, peak in index.query(
        f"""WITH spans AS (SELECT ceil(greatest(since, {start}) / 60) * 60 AS up, ceil(left_at / 60) * 60 AS down
                           FROM ({waits}) WHERE up < down),
                 steps AS (SELECT unnest([up, down]) AS minute, unnest([1, -1]) AS step FROM spans),
                 levels AS (SELECT minute, sum(step) AS change, sum(change) OVER (ORDER BY minute) AS level
                            FROM steps WHERE minute <= {end} GROUP BY minute)
            SELECT {periods.number_sql("minute")} AS number, sum(change),
                   greatest(max(level), max(level - change) FILTER (NOT list_contains(?, minute)))
            FROM levels GROUP BY number ORDER BY number""",
        [*parameters, list(periods.edges)],
    ):
        peaks[reached + 1 : number + 1] = [*[level] * (number - reached - 1), peak]
        level, reached = level + change, number
    peaks[reached + 1 :] = [level] * (len(periods) - reached - 1)

    ages: Values = [None] * len(periods)
    oldest = float("inf")  # Of the files that leave in a later period.
    rows = index.query(
        f"""SELECT {periods.number_sql("until")} AS number, min(since), max(until - since)
            FROM ({waits}) WHERE until >= {start} GROUP BY number""",
        parameters,
    )
    leaving = {number: (since, longest) for number, since, longest in rows}
    for number in reversed(range(len(periods))):
        since, longest = leaving.get(number, (oldest, None))
        still = periods.edges[number + 1] - oldest
        ages[number] = max(still, longest or 0, 0) if still > 0 or longest is not None else None
        oldest = min(oldest, since)
    return [None if edge > now else peak for edge, peak in zip(periods.edges, peaks, strict=False)], ages
