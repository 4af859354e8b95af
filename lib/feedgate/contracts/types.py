"""Which changes of type keep every value."""

from feedgate.reading.options import ColumnType, DateOrder, DecimalMark

TYPE_WORDS: dict[ColumnType, str] = {
    "string": "text",
    "integer": "whole number",
    "decimal": "decimal",
    "float": "approximate number",
    "boolean": "yes or no",
    "date": "date",
    "time": "time of day",
    "timestamp": "date and time",
    "unknown": "no values yet",
}
ORDER_WORDS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MARK_WORDS: dict[DecimalMark, str] = {".": "decimal point", ",": "decimal comma"}

_EXACT_STEPS = {("integer", "decimal"), ("date", "timestamp")}
_APPROXIMATE_STEPS = {("integer", "float"), ("decimal", "float")}


def widens(old: ColumnType, new: ColumnType) -> bool:
    """Whether a column can go from `old` to `new` with no harm to those who read it.

    A float would make exact numbers approximate, and text would break arithmetic, so neither counts.
    """
    return old != new and (old == "unknown" or (old, new) in _EXACT_STEPS)


def fits(found: ColumnType, expected: ColumnType) -> bool:
    """Whether values of the type found can be written as the type expected."""
    return expected in (found, "string") or widens(found, expected) or (found, expected) in _APPROXIMATE_STEPS


def common_type(first: ColumnType, second: ColumnType) -> ColumnType:
    """The narrowest type that holds both."""
    return first if fits(second, first) else second if fits(first, second) else "string"


def read_together(first: ColumnType, second: ColumnType) -> bool:
    """Whether clean files of the two types still read as one column."""
    return fits(first, second) or fits(second, first)
