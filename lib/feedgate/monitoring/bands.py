"""The band in which a daily figure is expected, with the weekday allowed for."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from statistics import fmean, median, median_high, median_low
from typing import NamedTuple

FEWEST_DATES = 10
_LEVEL_DATES = 7
_MEAN_STEP = 2 / math.sqrt(math.pi)  # The gap between two normal values, in standard deviations.

History = Sequence[tuple[date, float]]  # One value for each date, oldest first.


class Band(NamedTuple):
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


def band_for(day: date, history: History, deviations: float, least: float) -> Band | None:
    """At least `least` wide on each side. None until there are ten dates, two of them on that weekday.

    A few past faults neither move the band nor widen it.
    """
    if len(history) < FEWEST_DATES:
        return None
    cycle = 7 if has_weekdays([past for past, _ in history]) else 1
    groups: dict[int, list[float]] = {}
    for past, value in history:
        groups.setdefault(past.weekday() % cycle, []).append(value)
    if len(groups.get(day.weekday() % cycle, ())) < 2:
        return None
    overall = median(value for _, value in history)
    usual = {weekday: _middle(values, overall, least) for weekday, values in groups.items()}
    level = median(value - usual[past.weekday() % cycle] for past, value in history[-_LEVEL_DATES:])
    steps = sorted(abs(after - before) for values in groups.values() for before, after in pairwise(values))
    ordinary = [step for step in steps if step <= max(least, 4 * median(steps))]
    deviation = fmean(ordinary) / _MEAN_STEP
    # Few steps measure the noise badly, so a young feed's band is wider.
    width = max(least, deviations * deviation * (1 + 2 / len(steps)))
    centre = usual[day.weekday() % cycle] + level
    return Band(centre - width, centre + width)


def _middle(values: Sequence[float], overall: float, least: float) -> float:
    """The mean of those near the median. Where two disagree, the one more like the other days is trusted."""
    middle = min(median_low(values), median_high(values), key=lambda value: abs(value - overall))
    return fmean([value for value in values if abs(value - middle) <= least])


def has_weekdays(days: Sequence[date]) -> bool:
    """False for a feed that delivers less than weekly."""
    return (days[-1] - days[0]).days <= 8 * len(days)
