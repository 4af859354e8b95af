"""Flags a delivery that is unlike its feed's earlier ones."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby, islice
from statistics import median

from feedgate.contracts.privacy import sensitive_names
from feedgate.core.masking import shape
from feedgate.core.problems import Problem
from feedgate.core.words import counted, listed
from feedgate.ledger.lookup import Lookup
from feedgate.ledger.records import Arrival, Delivery
from feedgate.ledger.sketches import UNUSUAL, ColumnSketch, checksum, sketch_of
from feedgate.ledger.state import FeedState
from feedgate.monitoring.bands import FEWEST_DATES, Band, History, band_for, has_weekdays
from feedgate.reading.profile import ColumnProfile, Profile

_MOST_FLAGS = 6
_VOLUME_DATES = 56
_VOLUME_DEVIATIONS, _LEAST_VOLUME_CHANGE = 2.8, math.log(1.45)
# A file has many columns, and each is another chance of a false alarm.
_COLUMN_DEVIATIONS, _LEAST_NULL_CHANGE, _LEAST_RANGE_CHANGE = 6.0, 0.1, math.log(3)
_FEWEST_ROWS, _FEWEST_OF_A_CATEGORY = 20, 3

Past = Sequence[tuple[date, ColumnSketch]]


def unusual_problems(state: FeedState, lookup: Lookup, arrival: Arrival, profile: Profile) -> list[Problem]:
    """Warnings, or errors where the feed holds on them. Only passed files for earlier dates are history."""
    policy = state.contract.policy.on_unusual
    if policy == "ignore" or profile.errors or not profile.row_count:
        return []
    flags = [
        *_volume(lookup, arrival, profile.row_count),
        *islice(_columns(state, arrival, profile), _MOST_FLAGS),
    ]
    before = state.deliveries.get(arrival.id)
    if policy == "hold" and not (before and before.is_live):
        remedy = "Ask the partner, or let it through."
        return [replace(flag, severity="error", message=f"{flag.message} {remedy}") for flag in flags]
    return flags


def _volume(lookup: Lookup, arrival: Arrival, rows: int) -> Iterator[Problem]:
    history = _row_counts(lookup, arrival)
    if not history:
        return
    chance = 2.5 / math.exp(median(value for _, value in history) / 2)  # Small counts vary more.
    band = band_for(arrival.data_date, history, _VOLUME_DEVIATIONS, max(_LEAST_VOLUME_CHANGE, chance))
    if band and not band.holds(math.log(rows)):
        low, high = math.ceil(math.exp(band.low)), math.floor(math.exp(min(band.high, 40)))
        when = f"On a {arrival.data_date:%A}, " if has_weekdays([day for day, _ in history]) else ""
        yield _flag(f"The file has {counted(rows, 'row')}. {when}{low:,} to {high:,} are expected.")


def _row_counts(lookup: Lookup, arrival: Arrival) -> History:
    """As logarithms. Of several files for a date, the one with this number, or else nearest this time of day."""

    def distance(other: Delivery) -> tuple[bool, int]:
        seconds = (other.arrival.arrived_at - arrival.arrived_at).seconds
        return other.arrival.sequence != arrival.sequence, min(seconds, 86_400 - seconds)

    earlier = (
        d for d in lookup.older_than(arrival) if d.row_count and d.arrival.data_date < arrival.data_date
    )
    by_date = groupby(earlier, key=lambda delivery: delivery.arrival.data_date)
    counts = ((day, math.log(min(reversed([*files]), key=distance).row_count)) for day, files in by_date)
    return list(islice(counts, _VOLUME_DATES))[::-1]


def _columns(state: FeedState, arrival: Arrival, profile: Profile) -> Iterator[Problem]:
    day, rows = arrival.data_date, profile.row_count
    sketches = [s for s in state.sketches if s.data_date < day and state.deliveries[s.id].is_live]
    if rows < _FEWEST_ROWS or len(sketches) < FEWEST_DATES:
        return
    hidden = sensitive_names(state.contract, profile.columns)
    for column in profile.columns:
        past = [(s.data_date, s.columns[column.key]) for s in sketches if column.key in s.columns]
        if len(past) >= FEWEST_DATES:
            now = sketch_of(column, rows)
            yield from _null_rate(column, now.null_rate, rows, day, past)
            yield from _categories(column, past)
            yield from islice(_range(column, now, day, past, column.name in hidden), 1)


def _null_rate(column: ColumnProfile, rate: float, rows: int, day: date, past: Past) -> Iterator[Problem]:
    history = [(when, sketch.null_rate) for when, sketch in past]
    usual = median(value for _, value in history)
    chance = 5 * math.sqrt((usual * (1 - usual) + 1 / rows) / rows)
    if band := _missed_band(rate, day, history, max(_LEAST_NULL_CHANGE, chance)):
        low, high = (min(max(edge, 0), 1) for edge in band)
        yield _flag(
            f"{column.name} is empty in {rate:.0%} of rows. {low:.0%} to {high:.0%} is expected.", column
        )


def _range(
    column: ColumnProfile, now: ColumnSketch, day: date, past: Past, is_hidden: bool
) -> Iterator[Problem]:
    bounds = [(when, s.low, s.high) for when, s in past if s.low is not None and s.high is not None]
    if now.low is None or now.high is None or len(bounds) < FEWEST_DATES:
        return
    # A scale that is logarithmic for large values of either sign, and even near zero.
    unit = median(max(-low, high) for _, low, high in bounds) / 10 or 1
    for word, value, history in (
        ("highest", now.high, [(when, math.asinh(high / unit)) for when, _, high in bounds]),
        ("lowest", now.low, [(when, math.asinh(low / unit)) for when, low, _ in bounds]),
    ):
        if band := _missed_band(scaled := math.asinh(value / unit), day, history, _LEAST_RANGE_CHANGE):
            side = "above" if scaled > band.high else "below"
            edges = "" if is_hidden else ", " + " to ".join(_rounded(edge, unit) for edge in band)
            yield _flag(f"The {word} value of {column.name} is {side} its expected band{edges}.", column)


def _missed_band(value: float, day: date, history: History, least: float) -> Band | None:
    """The band, if the value is outside it. What has been seen twice, such as a refund, is not unusual."""
    seen = sorted(past for _, past in history)
    known = Band(seen[1] - least / 2, seen[-2] + least / 2)
    if known.holds(value) or not (band := band_for(day, history, _COLUMN_DEVIATIONS, least)):
        return None
    return None if band.holds(value) else Band(min(band.low, known.low), max(band.high, known.high))


def _categories(column: ColumnProfile, past: Past) -> Iterator[Problem]:
    if column.type != "string" or any(sketch.categories is None for _, sketch in past):
        return
    files_with = Counter(value for _, sketch in past for value in sketch.categories or ())
    # Values that came only once show a column in which new ones are normal.
    if not files_with or sum(files == 1 for files in files_with.values()) > 1:
        return
    new = {value: count for value, count in column.top_values if checksum(value) not in files_with}
    if new and max(new.values()) >= _FEWEST_OF_A_CATEGORY:
        message = (
            f"{column.name} has {counted(len(new), 'new category', 'new categories')}, shaped like "
            f"{listed([*map(shape, new)], 3)}. Only the {counted(len(files_with), 'value')} seen on the last "
            f"{len(past)} dates {'is' if len(files_with) == 1 else 'are'} expected."
        )
        yield replace(_flag(message, column), values=tuple(new), count=sum(new.values()))


def _rounded(edge: float, unit: float) -> str:
    """Two digits, and far from any cell, since the message leaves the store."""
    return f"{float(f'{math.sinh(min(max(edge, -700), 700)) * unit:.2g}'):,.12g}"


def _flag(message: str, column: ColumnProfile | None = None) -> Problem:
    return Problem(UNUSUAL, "warning", message, column=column.name if column else None)
