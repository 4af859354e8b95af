"""What a caller may already know about a file. Anything left as None is found from the file."""

from dataclasses import dataclass
from typing import Literal

ColumnType = Literal[
    "string", "integer", "decimal", "float", "boolean", "date", "time", "timestamp", "unknown"
]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Choices for a whole file."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    has_header: bool = True  # Without one, columns take the expected names in order, else column_1, …
    header_line: int | None = None  # The file's own line on which the table starts.
    null_words: tuple[str, ...] = ()
    date_order: DateOrder | None = None  # Settles only what the values leave open.
    decimal_mark: DecimalMark | None = None  # The same.


@dataclass(frozen=True, slots=True)
class ExpectedColumn:
    """What a contract says of one column. Its choices go before those of `ReadOptions`."""

    key: str
    names: tuple[str, ...]  # The current name, then aliases.
    type: ColumnType = "unknown"
    null_words: tuple[str, ...] = ()  # In addition to the file's.
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None


@dataclass(frozen=True, slots=True)
class OutputColumn:
    """One column of a clean file."""

    name: str
    type: ColumnType  # The type found, a wider one, or string for the text as it was written.
    position: int | None  # In the profile's columns, from 0. None for a column that the file lacks: all null.
