"""A time range cut into periods. Days begin at midnight in the chosen zone, however long they are."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from typing import Self
from zoneinfo import ZoneInfo

from feedgate.core.errors import InvalidRequestError

HOUR, DAY = 3600, 86_400
RANGES = {
    "1h": HOUR,
    "3h": 3 * HOUR,
    "12h": 12 * HOUR,
    "1d": DAY,
    "3d": 3 * DAY,
    "1w": 7 * DAY,
    "30d": 30 * DAY,
    "3mo": 91 * DAY,
    "15mo": 455 * DAY,
}
PERIODS = {"1m": 60, "5m": 300, "15m": 900, "1h": HOUR, "6h": 6 * HOUR, "1d": DAY, "1w": 7 * DAY}
MOST_PERIODS = 800
_READABLE_PERIODS = 100
_A_MONDAY = datetime(2001, 1, 1)  # noqa: DTZ001 (wall-clock time)


@dataclass(frozen=True, slots=True)
class Periods:
    edges: tuple[float, ...]  # One more than there are periods.
    seconds: int
    zone: ZoneInfo

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def starts(self) -> list[datetime]:
        return [datetime.fromtimestamp(edge, self.zone) for edge in self.edges[:-1]]

    def number_of(self, moment: float) -> int | None:
        return bisect_right(self.edges, moment) - 1 if self.edges[0] <= moment < self.edges[-1] else None

    def last(self, count: int) -> Self:
        return type(self)(self.edges[-count - 1 :], self.seconds, self.zone)

    def before(self) -> Self:
        """As many periods, ending where these begin."""
        edges = [self.edges[0]]
        for _ in range(len(self)):
            edges.append(_floor(edges[-1] - 1, self.seconds, self.zone))
        return type(self)(tuple(reversed(edges)), self.seconds, self.zone)

    def covers_sql(self, column: str) -> str:
        return f"{column} >= {self.edges[0]:.0f} AND {column} < {self.edges[-1]:.0f}"

    def number_sql(self, column: str) -> str:
        """The period of a time that they cover: one division for each run of periods of one length."""
        cases, first = [], 0
        for length, run in groupby(end - start for start, end in pairwise(self.edges)):
            last = first + len(list(run))
            start, end = self.edges[first], self.edges[last]
            cases.append(
                f"WHEN {column} < {end:.0f} THEN {first} + floor(({column} - {start:.0f}) / {length:.0f})"
            )
            first = last
        return f"(CASE {' '.join(cases)} END)::INTEGER"


def fitting_periods(start: datetime, end: datetime) -> list[str]:
    span = end.timestamp() - start.timestamp()
    return [name for name, seconds in PERIODS.items() if 1 < span / seconds <= MOST_PERIODS]


def periods_of(start: datetime, end: datetime, period: str | None, zone: ZoneInfo) -> Periods:
    """Whole periods that cover the range. Without a period that fits it, the shortest that reads well."""
    span, fitting = end.timestamp() - start.timestamp(), fitting_periods(start, end)
    if not fitting:
        raise InvalidRequestError(
            "Choose a range that ends after it starts, and spans at most fifteen years."
        )
    readable = next((name for name in fitting if span / PERIODS[name] <= _READABLE_PERIODS), fitting[-1])
    seconds = PERIODS[period if period in fitting else readable]
    last = datetime.fromtimestamp(end.timestamp() - 1e-3, zone)
    edges = list(reversed(period_from(last, seconds, zone)))
    while edges[-1] > start.timestamp():
        edges.append(_floor(edges[-1] - 1, seconds, zone))
    return Periods(tuple(reversed(edges)), seconds, zone)


def period_from(moment: datetime, seconds: int, zone: ZoneInfo) -> tuple[float, float]:
    """The start and the end of the period that holds `moment`."""
    start = _floor(moment.timestamp(), seconds, zone)
    return start, _floor(start + seconds + (HOUR if seconds > HOUR else 0), seconds, zone)


def _floor(moment: float, seconds: int, zone: ZoneInfo) -> float:
    local = datetime.fromtimestamp(moment, UTC).astimezone(zone)
    past = (local.replace(tzinfo=None) - _A_MONDAY) % timedelta(seconds=seconds)
    # An hour that the clocks repeat is two periods, but one day.
    return round(moment - past.total_seconds() if seconds <= HOUR else (local - past).timestamp())
