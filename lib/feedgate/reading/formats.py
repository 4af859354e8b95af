"""The words that the families of types (numbers, times, booleans, text) share."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Protocol

import pyarrow as pa

from feedgate.reading.arrays import Hashes, Integers, Mask
from feedgate.reading.cells import Cells
from feedgate.reading.options import ColumnType

FamilyName = Literal["text", "boolean", "number", "local", "zoned", "time"]
LONGEST_TYPED = 100  # No longer text is a number or a time.

Trait = Literal[
    "choice_matters",  # Another decimal mark or date order would read some cell otherwise, or not at all.
    "comma",
    "point_written",
    "fraction",  # Some value is not whole, or may not be.
    "past_64_bits",
    "exponent",
    "shortened",
    "not_finite",
    "changed_by_float",
    "unlike_a_code",  # Some number is not spelled like 912 345 678.
    "clock",
    "past_midnight",
    "nanoseconds",
    "two_digit_year",
    "plain_boolean",  # Some word can mean nothing else, as `NO` can.
]


class Syntax(NamedTuple):
    """One way to read a column's text."""

    family: FamilyName
    choice: str = ""  # The decimal mark or the date order.


class Facts(NamedTuple):
    """What is known of cells that all fit one syntax."""

    traits: frozenset[Trait] = frozenset()
    whole_digits: int = 0
    scale: int = 0
    units: frozenset[str] = frozenset()
    first_year: int = 9999
    last_year: int = 0


def merged(facts: Iterable[Facts]) -> Facts:
    traits, whole_digits, scales, units, first_years, last_years = zip(*facts, strict=True)
    return Facts(
        frozenset().union(*traits),
        max(whole_digits),
        max(scales),
        frozenset().union(*units),
        min(first_years),
        max(last_years),
    )


def traits_where(**conditions: object) -> frozenset[Any]:
    return frozenset(name for name, holds in conditions.items() if holds)


class Format(NamedTuple):
    """A type, and how the text spells it."""

    type: ColumnType
    syntax: Syntax = Syntax("text")
    unit: str = ""


class Measure(NamedTuple):
    keys: Hashes  # Equal for equal values, however they are spelled.
    low: Any  # Values, as `Family.values` gives them. None where no cell has a place in the order.
    high: Any


class Family(Protocol):
    """Only `survey` and `fitting` take cells that may not fit."""

    def survey(self, cells: Cells, syntax: Syntax, wanted: ColumnType) -> Facts | None:
        """None unless every cell fits. Looser spellings and costly checks are only for the `wanted` type."""

    def type_of(self, facts: Facts, syntax: Syntax, expected: ColumnType) -> ColumnType:
        """The expected type if it holds every value, else the narrowest that does, else string."""

    def fitting(self, cells: Cells, form: Format) -> Mask: ...

    def measure(self, cells: Cells, syntax: Syntax) -> Measure: ...

    def values(self, cells: Cells, syntax: Syntax, rows: Integers) -> list[Any]: ...

    def plain(self, value: Any, form: Format) -> str: ...

    def convert(self, cells: Cells, syntax: Syntax, to: pa.DataType) -> pa.Array: ...
