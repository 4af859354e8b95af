"""What reading a file found. The ledger stores these records: a new field needs a default."""

from dataclasses import dataclass

from feedgate.core.problems import Problem
from feedgate.reading.options import ColumnType, DateOrder, DecimalMark


@dataclass(frozen=True, slots=True)
class Dialect:
    encoding: str
    delimiter: str
    quote: str
    header_line: int | None  # None where the file has no header.
    compression: str | None = None


@dataclass(frozen=True, slots=True)
class Misfit:
    """The cells that keep a column from being `type`."""

    type: ColumnType
    count: int
    lines: tuple[int, ...]  # The first few.
    values: tuple[str, ...]  # The cell on each of those lines.


@dataclass(frozen=True, slots=True)
class Bin:
    low: str
    high: str
    count: int


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    name: str  # As written, trimmed.
    key: str
    type: ColumnType
    semantic_type: str = "text"
    sensitive: bool = False
    null_count: int = 0
    unique_count: int = 0
    unique_exact: bool = True
    min: str | None = None  # Typed values as plain text.
    max: str | None = None
    scale: int = 0  # Digits after the point, for a decimal.
    zoned: bool = False  # A timestamp with offsets, kept in UTC.
    date_order: DateOrder | None = None  # Set where the values themselves prove it, as 31/01/2026 does.
    decimal_mark: DecimalMark | None = None  # Set where values with a comma in them prove it.
    misfit: Misfit | None = None  # Against the expected type, or else the type that the column almost is.
    unit: str | None = None  # The currency symbol that stood beside the numbers.
    # The rest comes from the rows counted in `Profile.sampled_rows`.
    top_values: tuple[tuple[str, int], ...] = ()  # Most frequent first, at most ten.
    shapes: tuple[tuple[str, int], ...] = ()  # The same, for `masking.shape` of the text as written.
    histogram: tuple[Bin, ...] = ()  # For numbers, dates and times.


@dataclass(frozen=True, slots=True)
class Profile:
    row_count: int = 0
    dialect: Dialect | None = None  # None where the file is not text.
    columns: tuple[ColumnProfile, ...] = ()
    problems: tuple[Problem, ...] = ()
    sampled_rows: int = 0
    partial: bool = False  # Only the start of the file was read, so every figure is of that part.

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if problem.severity == "error")
