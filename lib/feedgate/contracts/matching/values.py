"""How alike two columns' types and values are. A figure that either side lacks says nothing."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from feedgate.contracts.matching.clue import Clue
from feedgate.reading.profile import ColumnProfile

Shares = dict[Hashable, float]

_FAMILIES = {
    "integer": "number",
    "decimal": "number",
    "float": "number",
    "date": "moment",
    "timestamp": "moment",
}
_GENERAL_MEANINGS = {"text", "numeric", "temporal", "boolean", "category", "identifier"}
_LETTER_RUN = re.compile(r"([Aa])\1+")
_QUANTILES = (0.1, 0.5, 0.9)
_MONTH = 31 * 86_400


@dataclass(frozen=True, slots=True)
class Traits:
    """What is compared of a column, worked out once."""

    column: ColumnProfile
    family: str
    common: Shares  # The most frequent values, as shares of their own total.
    shapes: Shares
    outlines: Shares  # Shapes without the lengths of their words.
    spread: tuple[float, ...]  # Low, middle and high values.
    cells: int  # In the sample.

    @property
    def is_category(self) -> bool:
        """All its values are known, and they repeat enough for another file to have the same."""
        return 0 < self.column.unique_count <= len(self.common) and self.cells >= 3 * len(self.common)

    @property
    def sort_key(self) -> tuple[str, tuple[float, ...], str]:
        """Columns with like values sort near each other."""
        return self.family, self.spread[1:], str(min(self.common, key=str, default=""))


def traits_of(column: ColumnProfile) -> Traits:
    family = _FAMILIES.get(column.type, column.type)
    counted = (column.shapes, column.top_values, [(bin.low, bin.count) for bin in column.histogram])
    return Traits(
        column,
        family,
        common=_shares((_comparable(value, family), count) for value, count in column.top_values),
        shapes=_shares(column.shapes),
        outlines=_shares((_LETTER_RUN.sub(r"\1", shape), count) for shape, count in column.shapes),
        spread=_spread(column, family),
        cells=max(sum(count for _, count in counts) for counts in counted),
    )


def value_clues(old: Traits, new: Traits) -> Iterator[Clue]:
    if "unknown" in (old.family, new.family):
        if old.family == new.family and old.column.null_count and new.column.null_count:
            yield Clue(1.0, "both are empty")
        return
    if old.family != new.family:
        yield from _across_types(old, new)
        return

    if old.column.type == new.column.type:
        yield Clue(0.3 if old.family in ("string", "number") else 0.8, "same type")
    elif "integer" in (old.column.type, new.column.type) or old.family == "moment":
        yield Clue(-0.7, "the types differ a little")
    meanings = {old.column.semantic_type, new.column.semantic_type}
    if len(meanings) == 1 and not meanings & _GENERAL_MEANINGS:
        yield Clue(0.7, "the same kind of values")

    if old.family == "string":
        yield from _shape_clues(old, new)
    elif old.spread and new.spread:
        yield _number_range(old, new) if old.family == "number" else _time_range(old, new)
    if old.family in ("string", "number"):
        yield from _overlap_clues(old, new)
    yield from _variety_clues(old, new)


def _across_types(old: Traits, new: Traits) -> Iterator[Clue]:
    # One stray word makes a column text, and then its values still look as they did.
    if _overlap(old.shapes, new.shapes) > 0.6:
        yield Clue(0.0, "the values are written alike, in another type")
    elif old.is_category and new.is_category and len(old.common) == len(new.common):
        yield Clue(-0.7, "the types differ")
    else:
        yield Clue(-1.8 if "string" in (old.family, new.family) else -3.0, "the types differ")


def _shape_clues(old: Traits, new: Traits) -> Iterator[Clue]:
    if not old.shapes or not new.shapes:
        return
    exact, rough = _overlap(old.shapes, new.shapes), _overlap(old.outlines, new.outlines)
    if max(exact, rough) < 0.3:
        yield Clue(-1.5, "the values are written differently")
    else:
        # Any two columns of words share an outline; digits and punctuation make a pattern of one's own.
        patterned = sum(share for outline, share in old.outlines.items() if str(outline).strip("Aa …"))
        weight = 0.7 * exact + rough * (0.3 + 1.7 * patterned)
        yield Clue(weight, "the values are written alike" if rough > 0.6 else "")


def _overlap_clues(old: Traits, new: Traits) -> Iterator[Clue]:
    if not old.common or not new.common:
        return
    shared = old.common.keys() & new.common.keys()
    overlap = _overlap(old.common, new.common)
    if overlap < 0.1 and old.is_category and new.is_category:
        yield Clue(-1.5, "they share almost no values")
    elif shared:
        # Unrelated columns share small whole numbers and single letters by chance.
        telling = sum(0.25 if len(str(value).removesuffix(".0")) <= 1 else 1.0 for value in shared)
        weight = min(3.0, 1.1 * telling) * math.sqrt(overlap)
        phrase = "they share most of their frequent values" if overlap > 0.6 else "they share some values"
        yield Clue(weight, phrase)


def _number_range(old: Traits, new: Traits) -> Clue:
    width = max(old.spread[2] - old.spread[0], new.spread[2] - new.spread[0])
    size = max(map(abs, (*old.spread, *new.spread)))
    gap = sum(abs(one - other) for one, other in zip(old.spread, new.spread, strict=True)) / 3
    # A narrow band far from zero, as years and coordinates have, is seldom shared by chance.
    narrow = 0 < width < 0.2 * size
    if gap <= 0.3 * width:
        weight = 2.0 - 3 * gap / (width or 1) + 1.5 * narrow
        # Where a few values are all there is, sharing them has been counted already.
        return Clue(weight / 2 if old.is_category and new.is_category else weight, "their ranges agree")
    if gap <= 0.2 * size:  # Running numbers and totals move on from file to file.
        return Clue(1.2 + 0.7 * narrow, "their ranges are close")
    if gap <= 0.45 * width or min(old.cells, new.cells) in range(1, 5):
        return Clue(0.0)
    return Clue(-2.5 if gap > 3 * width else -1.5, "their ranges differ")


def _time_range(old: Traits, new: Traits) -> Clue:
    narrow, wide = sorted(traits.spread[2] - traits.spread[0] + _MONTH for traits in (old, new))
    # A feed's dates move on with each file, but span about as long.
    if wide > 8 * narrow or abs(old.spread[1] - new.spread[1]) > wide + 60 * _MONTH:
        return Clue(-1.8, "they cover different periods")
    return Clue(1.5 * narrow / wide, "they cover like periods")


def _variety_clues(old: Traits, new: Traits) -> Iterator[Clue]:
    few, many = sorted((old.column.unique_count, new.column.unique_count))
    if few and many > 4 * few + 4 and old.is_category != new.is_category:
        yield Clue(-1.0, "one has far more distinct values")
    elif few > 2 and few >= 0.8 * many:
        yield Clue(0.3, "about as many distinct values")


def _overlap(one: Shares, other: Shares) -> float:
    return sum(min(one[key], other[key]) for key in one.keys() & other.keys())


def _shares(counts: Iterable[tuple[Hashable, int]]) -> Shares:
    totals: Counter[Hashable] = Counter()
    for key, count in counts:
        totals[key] += count
    whole = totals.total() or 1
    return {key: count / whole for key, count in totals.items()}


def _comparable(value: str, family: str) -> Hashable:
    number = _on_a_line(value, family) if family == "number" else None
    return value.casefold() if number is None else round(number, 9)


def _spread(column: ColumnProfile, family: str) -> tuple[float, ...]:
    """From the frequent values where they are all there is, else the histogram, else the extremes."""
    if family not in ("number", "moment"):
        return ()
    bins: list[tuple[str | None, str | None, int]]
    if 0 < column.unique_count <= len(column.top_values):
        bins = [(value, value, count) for value, count in column.top_values]
    else:
        bins = [(bin.low, bin.high, bin.count) for bin in column.histogram] or [(column.min, column.max, 1)]
    placed = sorted(
        (start, end, count)
        for low, high, count in bins
        if count
        and (start := _on_a_line(low, family)) is not None
        and (end := _on_a_line(high, family)) is not None
    )
    return tuple(_quantile(placed, share) for share in _QUANTILES) if placed else ()


def _quantile(bins: list[tuple[float, float, int]], share: float) -> float:
    to_pass = share * sum(count for _, _, count in bins)
    for start, end, count in bins:
        if to_pass <= count:
            return start + (end - start) * to_pass / count
        to_pass -= count
    return bins[-1][1]


def _on_a_line(text: str | None, family: str) -> float | None:
    try:
        if family == "moment":
            return datetime.fromisoformat(text or "").replace(tzinfo=UTC).timestamp()
        number = float(text or "")
    except ValueError:  # Absent, or masked because the column is sensitive.
        return None
    return number if math.isfinite(number) else None
