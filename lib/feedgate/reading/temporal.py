"""Dates, times of day and timestamps."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.reading.arrays import Integers, Mask, to_arrow, to_numpy
from feedgate.reading.cells import Cells, shared
from feedgate.reading.date_layouts import Layout, layout
from feedgate.reading.formats import LONGEST_TYPED, Facts, Format, Measure, Syntax, traits_where
from feedgate.reading.options import ColumnType

DAY = 86_400 * 10**6  # In microseconds.
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - The zone is the column's, not a value's.
FIRST_MOMENT, LAST_MOMENT = -719_162 * DAY, 2_932_897 * DAY - 1  # The years 1 to 9999.
_NANOSECOND_YEARS = range(1678, 2262)
_CENTURY_PIVOT = 69  # As POSIX has it.


class Moments(NamedTuple):
    micros: Integers  # Since 1970, in UTC where there is a zone; for a time of day, since midnight.
    nanos: Integers | None  # What is left below a microsecond, where there is any.
    valid: Mask


@shared
def _layouts(cells: Cells, syntax: Syntax) -> list[Layout | None]:
    found = (layout(p, syntax.choice) if len(p) <= LONGEST_TYPED else None for p in cells.patterns)
    return [f if f and f.family == syntax.family else None for f in found]


@shared
def _simplest(cells: Cells, syntax: Syntax) -> Syntax:
    """Where no cell needs a date order, one reading serves all three."""
    ordered = not syntax.choice or any(
        found and found.ordered for found in _layouts(cells, syntax._replace(choice="dmy"))
    )
    return syntax if ordered else syntax._replace(choice="dmy")


def moments(cells: Cells, syntax: Syntax) -> Moments:
    """Every cell must have a layout. It may still be no real date."""
    return _read(cells, _simplest(cells, syntax))


@shared
def _read(cells: Cells, syntax: Syntax) -> Moments:
    layouts = [found for found in _layouts(cells, syntax) if found]
    if all(found.iso for found in layouts):
        with suppress(pa.ArrowInvalid):  # It does not say which cell is no real date.
            kind = pa.timestamp("us", "UTC" if layouts[0].family == "zoned" else None)
            micros = to_numpy(pc.cast(cells.array, kind), np.int64)
            return Moments(micros, None, (micros >= FIRST_MOMENT) & (micros <= LAST_MOMENT))
    parts = _Parts(cells, layouts)
    hour, minute, second = parts.number("hour"), parts.number("minute"), parts.number("second")
    valid = (hour < 24) & (minute < 60) & (second < 60)
    if any(found.half for found in layouts):
        twelve_hour = parts.each([bool(found.half) for found in layouts]) > 0
        valid &= ~twelve_hour | (hour <= 12)
        hour = np.where(
            twelve_hour, hour % 12 + parts.each([12 * (found.half == "p") for found in layouts]), hour
        )
    seconds = (hour * 3600 + minute * 60 + second).astype(np.int64)
    if layouts[0].family != "time":
        days, real = _days(parts, layouts)
        seconds += days * 86_400
        valid &= real
    if layouts[0].family == "zoned":
        hours, minutes = parts.number("zone_hour"), parts.number("zone_minute")
        valid &= (hours < 24) & (minutes < 60)
        seconds -= parts.each([found.zone_sign for found in layouts]) * (hours * 3600 + minutes * 60)
    micros, nanos = seconds * 10**6, None
    if any(lengths := parts.lengths("fraction")):
        fraction, nanos = np.divmod(
            parts.number("fraction") * parts.each([10 ** (9 - n) for n in lengths]), 1000
        )
        micros += fraction
    valid &= (micros >= FIRST_MOMENT) & (micros <= LAST_MOMENT)
    return Moments(micros, nanos if nanos is not None and nanos.any() else None, valid)


class _Parts:
    """Reads one number out of every cell at once, wherever each cell's layout puts it."""

    def __init__(self, cells: Cells, layouts: Sequence[Layout]) -> None:
        self._cells, self._layouts = cells, layouts
        self._starts = cells.offsets[:-1].astype(np.intp)

    def each(self, by_layout: Sequence[int]) -> Integers:
        """A value for each cell, or one for them all."""
        table = np.array(by_layout, np.int32)
        return table[:1] if len(set(by_layout)) == 1 else table.take(self._cells.pattern_numbers)

    def lengths(self, name: str) -> list[int]:
        return [found.spans.get(name, (0, 0))[1] for found in self._layouts]

    def number(self, name: str) -> Integers:
        lengths = self.lengths(name)
        value = np.zeros(len(self._cells), np.int32)
        if any(lengths):
            ends = self._starts + self.each([sum(found.spans.get(name, (0, 0))) for found in self._layouts])
            for place in range(max(lengths)):
                ends -= 1
                digits = self._cells.data.take(ends, mode="clip") - np.uint8(48)
                value += digits * self.each([10**place * (place < length) for length in lengths])
        return value


def _days(parts: _Parts, layouts: Sequence[Layout]) -> tuple[Integers, Mask]:
    year, day = parts.number("year"), parts.number("day")
    month = parts.number("month") + parts.each([found.month for found in layouts])
    if 2 in (lengths := parts.lengths("year")):
        year += parts.each([length == 2 for length in lengths]) * np.where(year < _CENTURY_PIVOT, 2000, 1900)
    months = (year - 1970) * 12 + month - 1
    earliest = int(months.min())
    firsts = np.arange(earliest, int(months.max()) + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    months -= earliest
    days = firsts.take(months) + (day - 1)
    return days, (month >= 1) & (month <= 12) & (day >= 1) & (days < firsts[1:].take(months))


def _moment(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


@shared
def _facts(cells: Cells, asked: tuple[Syntax, ColumnType]) -> Facts | None:
    syntax, wanted = asked
    layouts = [f for f in _layouts(cells, syntax) if f and (not f.compact or wanted in ("date", "timestamp"))]
    if len(layouts) < len(cells.patterns):
        return None
    micros, nanos, valid = moments(cells, syntax)
    if not valid.all():
        return None
    clock = any("hour" in found.spans for found in layouts)
    other = syntax._replace(choice="mdy" if syntax.choice == "dmy" else "dmy")
    traits = traits_where(
        # It does not for 1/1/2026 and 2/2/2026.
        choice_matters=any(f.ordered for f in layouts)
        and not np.array_equal(micros, moments(cells, other).micros),
        clock=clock,
        past_midnight=clock and wanted == "date" and (nanos is not None or (micros % DAY).any()),
        nanoseconds=nanos is not None,
        two_digit_year=any(found.spans.get("year", (0, 0))[1] == 2 for found in layouts),
    )
    return Facts(
        traits, first_year=_moment(int(micros.min())).year, last_year=_moment(int(micros.max())).year
    )


class Times:
    """A value is a count of nanoseconds."""

    def survey(self, cells: Cells, syntax: Syntax, wanted: ColumnType) -> Facts | None:
        return _facts(cells, (_simplest(cells, syntax), wanted))

    def type_of(self, facts: Facts, syntax: Syntax, expected: ColumnType) -> ColumnType:
        if syntax.family == "time":
            return "time"
        if "nanoseconds" in facts.traits and not all(
            y in _NANOSECOND_YEARS for y in (facts.first_year, facts.last_year)
        ):
            return "string"
        if syntax.family == "zoned" or expected == "timestamp":
            return "timestamp"
        return "timestamp" if ("past_midnight" if expected == "date" else "clock") in facts.traits else "date"

    def fitting(self, cells: Cells, form: Format) -> Mask:
        fits = cells.spread([found is not None for found in _layouts(cells, form.syntax)])
        if fits.any():
            micros, _, valid = moments(cells.where(fits), form.syntax)
            fits[fits] = valid & (micros % DAY == 0) if form.type == "date" else valid
        return fits

    def measure(self, cells: Cells, syntax: Syntax) -> Measure:
        micros, nanos, _ = moments(cells, syntax)
        low, high = int(micros.min()), int(micros.max())
        if nanos is None:
            return Measure((micros * 1000).view(np.uint64), low * 1000, high * 1000)
        least, most = int(nanos[micros == low].min()), int(nanos[micros == high].max())
        return Measure((micros * 1000 + nanos).view(np.uint64), low * 1000 + least, high * 1000 + most)

    def values(self, cells: Cells, syntax: Syntax, rows: Integers) -> list[int]:
        micros, nanos, _ = moments(cells, syntax)
        rest = [0] * len(rows) if nanos is None else nanos[rows].tolist()
        return [whole * 1000 + part for whole, part in zip(micros[rows].tolist(), rest, strict=True)]

    def plain(self, value: int, form: Format) -> str:
        seconds, nanos = divmod(value, 10**9)
        text = _moment(seconds * 10**6).isoformat()
        if form.type == "date":
            return text[:10]
        if nanos:
            text += f".{nanos:09}".removesuffix("000").removesuffix("000")
        return text[11:] if form.type == "time" else text + "+00:00" * (form.syntax.family == "zoned")

    def convert(self, cells: Cells, syntax: Syntax, to: pa.DataType) -> pa.Array:
        micros, nanos, _ = moments(cells, syntax)
        if to == pa.date32():
            return to_arrow((micros // DAY).astype(np.int32), to)
        return to_arrow(micros * 1000 + (0 if nanos is None else nanos) if to.unit == "ns" else micros, to)
