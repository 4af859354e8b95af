"""Finds the header among a file's first rows: what stands above it, and whether it is there at all."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from feedgate.core.column_names import column_key, match_names
from feedgate.core.problems import Problem
from feedgate.core.words import listed
from feedgate.reading.chunks import Chunk, Row
from feedgate.reading.codes import Refusal, binary_size, problem
from feedgate.reading.inference import NULL_LIKE, family_of
from feedgate.reading.limits import Limits
from feedgate.reading.options import ExpectedColumn, ReadOptions

_ROWS = 60
_CELLS = 20_000
_BODY_ROWS = 8
_COLUMNS_JUDGED = 60
_YEAR = re.compile(r"(19|20)\d\d")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+|https?://\S+|[\da-f]{8}-[\da-f-]{27}|\+?\d[\d ()-]{6,}", re.I)
_UNIT = re.compile(
    r"[(\[].{1,14}[)\]]|[-–$€£¥%#°]|°[CF]|[kmcµnMG]?(g|m|l|L|s|W|Wh|V|A|Hz|Pa|B|J|N|mol)[23²³]?(/\w{1,3})?|"
    r"(?i:usd|eur|gbp|chf|jpy|pcs|units?|count|qty|days?|hours?|years?|min|sec|h|t|lbs?|oz|ft|mph|ppm|pct|percent|"
    r"deg\w*|[ymdhs]{2,4}([-/.: ][ymdhs]{2,4})+)"
)


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # As written. Empty where a column has none.
    labels: tuple[str, ...]  # The same, with a name for each column.
    line: int | None
    width: int  # The fields in a row, which counts those that trailing separators make.
    start: int  # Offsets in the first chunk.
    body_start: int
    problems: tuple[Problem, ...]

    @cached_property
    def named(self) -> int:
        """How many columns there are up to the last one with a name."""
        return _extent(self.names) or len(self.names)


def find_header(
    chunk: Chunk, options: ReadOptions, expected: Sequence[ExpectedColumn], limits: Limits, skipped: range
) -> Header:
    """`skipped` has the lines before the chunk."""
    rows = _first_rows(chunk, limits)
    if not rows:
        raise Refusal("empty_file")
    known = {column.key: column.names for column in expected}
    index = 0 if options.header_line else _table_start(rows, known, options.has_header)
    first, body = rows[index], rows[index + 1 :]
    above = [*skipped[:100], *(row.line for row in rows[:index])]
    problems = [problem("title_rows", above, count=len(skipped) + index)] if above else []

    trusted = options.header_line or match_names(first.cells, known)
    missing = options.has_header and not trusted and _is_data(first, body, expected)
    if missing or not options.has_header:
        width = _commonest([len(row.cells) for row in (first, *body)])
        labels = [column.names[0] for column in expected[:width]]
        labels += [f"column_{n + 1}" for n in range(len(labels), width)]
        problems += [problem("missing_header", [first.line])] if missing else []
        return Header(("",) * width, tuple(labels), None, width, first.start, first.start, tuple(problems))

    start = first.end
    if len(body) > 1 and _is_units(body[0], body[1:]):
        problems.append(problem("units_row", [body[0].line]))
        start, body = body[0].end, body[1:]
    width = _row_width(first, body)
    names = tuple(unicodedata.normalize("NFC", name.lstrip("\ufeff")) for name in first.cells[:width])
    problems += _duplicates(names, first.line)
    if width != len(first.cells):
        problems.append(problem("trailing_separator"))
    return Header(names, _labels(names), first.line, width, first.start, start, tuple(problems))


def _first_rows(chunk: Chunk, limits: Limits) -> list[Row]:
    """Those that have any value."""
    marks = re.escape((chunk.quoting.delimiter + chunk.quoting.quote).encode())
    content = re.compile(rb"[^\s\x1a" + marks + b"]")
    rows: list[Row] = []
    at = cells = 0
    while len(rows) < _ROWS and (cells < _CELLS or len(rows) < _BODY_ROWS):
        if not (found := content.search(chunk.data, at)):
            break
        index = int(np.searchsorted(chunk.bounds, found.start(), side="right")) - 1
        start, at = chunk.bounds[index : index + 2].tolist()
        if at - start > limits.columns and chunk.between(start, at).widths[0] > limits.columns:
            if len(rows) > 1:
                break  # One row of a narrower table: it is reported with the other long rows.
            raise Refusal("too_many_columns", [int(chunk.row_lines[index])], limit=limits.columns)
        row = chunk.row(index)
        if not rows and max(map(len, row.cells)) > limits.cell_bytes:
            raise Refusal("cell_too_long", [row.line], limit=binary_size(limits.cell_bytes))
        if row.filled:
            rows.append(row)
            cells += len(row.cells)
    return rows


def _commonest(numbers: Sequence[int]) -> int:
    return max(Counter(numbers).items(), key=lambda item: (item[1], item[0]))[0]


def _extent(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _table_start(rows: Sequence[Row], known: dict[str, tuple[str, ...]], has_header: bool) -> int:
    remarks = _count_remarks(rows)
    if not has_header:
        return remarks
    for index, row in enumerate(rows[:30] if known else ()):
        if len(match_names(row.cells, known)) > max(len(known), len(row.filled)) / 2:
            above = (other for other in rows[:index] if len(other.filled) == len(row.filled))
            # Data above the header is not a title: it means that files were joined.
            return next(
                (rows.index(other) for other in above if _is_data(other, rows[index + 1 :], ())), index
            )
    rows = rows[remarks:]
    return remarks + (_after_details(rows) or _after_titles(rows))


def _count_remarks(rows: Sequence[Row]) -> int:
    """The comment lines at the top. A header may start with `#` as well, and so may an order number."""
    marked = next((n for n, row in enumerate(rows) if not row.cells[0].startswith(("#", "```", "//"))), 0)
    if not marked:
        return 0
    table = rows[marked:]
    widths = {len(table[0].cells), _commonest([_extent(row.cells) for row in table])}
    for index, row in enumerate(rows[:marked]):
        if row.cells[0].startswith(("# ", "```", "// ")):
            is_row = (
                index == marked - 1 and _extent(row.cells) in widths - {1} and not _heads(table[0], table[1:])
            )
        else:
            is_row = len(row.cells) in widths
        if is_row:
            return index
    return marked


def _after_details(rows: Sequence[Row]) -> int:
    """Pairs such as `Period,May` can be as wide as the table. An empty row and a plain header give them away."""
    for index in range(2, min(len(rows), 20)):
        if rows[index].start > rows[index - 1].end:
            above, body = rows[:index], rows[index + 1 :]
            are_details = all(len(row.filled) <= 2 for row in above) and not any(
                _name_votes(row, body)[1] for row in above
            )
            if are_details and _heads(rows[index], body) and not any(map(family_of, rows[index].filled)):
                return index
    return 0


def _after_titles(rows: Sequence[Row]) -> int:
    width = _commonest([len(row.cells) for row in rows])
    table = [row for row in rows if len(row.cells) == width]
    # The fullest rows, but for a few odd ones.
    filled = sorted(len(row.filled) for row in table)[len(table) * 3 // 4]
    extent = _commonest([_extent(row.cells) for row in table])
    index = next(
        (n for n, row in enumerate(rows) if len(row.filled) > filled / 2 and len(row.cells) >= extent), 0
    )
    row, body = rows[index], rows[index + 1 :]
    if not index or _heads(row, body):
        return index
    # Nothing shows that this row is the header, so only what is plainly a title may be passed over.
    for earlier, title in enumerate(rows[:index]):
        if len(title.filled) > 1 and not any(map(family_of, title.filled)):
            return earlier
        if len(title.cells) == width and (not title.cells[0] or _is_data(row, body, ())):
            return earlier
    return index


def _heads(row: Row, body: Sequence[Row]) -> bool:
    unlike, like = _name_votes(row, body)
    return unlike > like


def _body_families(body: Sequence[Row], width: int) -> list[str | None]:
    """The kind of value that most of each column's first cells have. None for text."""
    rows = [row.cells for row in body[:_BODY_ROWS] if len(row.cells) >= width]
    families: list[str | None] = []
    for position in range(min(width, _COLUMNS_JUDGED)):
        found = Counter(family_of(cells[position]) for cells in rows if cells[position])
        families.append(found.most_common(1)[0][0] if found else None)
    return families


def _name_votes(row: Row, body: Sequence[Row]) -> tuple[int, int]:
    """How many of the row's cells are unlike the typed values below them, and how many are like them."""
    unlike = like = 0
    years = [int(cell) for cell in row.cells if _YEAR.fullmatch(cell)]
    years_in_steps = len(steps := {later - year for year, later in pairwise(years)}) == 1 and 0 not in steps
    for position, family in enumerate(_body_families(body, _extent(row.cells))):
        cell = row.cells[position]
        if not family or not cell or cell.casefold() in NULL_LIKE:
            continue
        below = (other.cells[position] for other in body[:_BODY_ROWS] if len(other.cells) > position)
        heads_a_year = years_in_steps and _YEAR.fullmatch(cell) and not all(map(_YEAR.fullmatch, below))
        if family_of(cell) == family and not heads_a_year:
            like += 1
        else:
            unlike += 1
    return unlike, like


def _is_data(row: Row, body: Sequence[Row], expected: Sequence[ExpectedColumn]) -> bool:
    unlike, like = _name_votes(row, body)
    if unlike >= max(1, like):
        return False
    if like or any(_ADDRESS.fullmatch(cell) for cell in row.filled):
        return True
    if not body and any(
        family_of(cell) not in (None, "boolean") and not _YEAR.fullmatch(cell) for cell in row.filled
    ):
        return True
    recurring = sum(
        any(other.cells[position : position + 1] == [cell] for other in body if other.cells != row.cells)
        for position, cell in enumerate(row.cells[:_COLUMNS_JUDGED])
        if cell
    )
    # With an agreed header, none of whose names is here, a loss is likelier than a renaming of them all.
    return 1 < len(row.filled) <= 2 * recurring or (bool(body) and len(row.cells) == len(expected) > 1)


def _is_units(row: Row, body: Sequence[Row]) -> bool:
    if all(len(cell) > 2 and not cell.strip("-=") for cell in row.cells):
        return True  # A rule, as database consoles print.
    if not all(_UNIT.fullmatch(cell) and not family_of(cell) for cell in row.filled):
        return False
    families = _body_families(body, len(row.cells))
    return len(row.cells) > 1 and any(
        family and cell for family, cell in zip(families, row.cells, strict=False)
    )


def _row_width(header: Row, body: Sequence[Row]) -> int:
    """The header's, unless most rows differ from it only by empty fields at the end.

    A lone row with such a field is refused: it may as well have a separator inside a cell.
    """
    named = _extent(header.cells)
    widths = Counter(
        len(row.cells) for row in body if len(row.cells) >= named and not any(row.cells[len(header.cells) :])
    )
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width if count > sum(len(row.cells) >= named for row in body) / 2 else len(header.cells)


def _duplicates(names: Sequence[str], line: int) -> list[Problem]:
    positions = defaultdict(list)
    for position, name in enumerate(names, 1):
        positions[column_key(name)].append(position)
    return [
        problem("duplicate_column", [line], column=names[found[0] - 1], positions=listed(found, 20))
        for key, found in positions.items()
        if key and len(found) > 1
    ]


def _labels(names: Sequence[str]) -> tuple[str, ...]:
    taken = set(map(column_key, names))
    labels = list(names)
    for position, name in enumerate(names):
        if not column_key(name):
            labels[position] = f"column_{position + 1}"
            while labels[position] in taken:
                labels[position] += "_unnamed"
    return tuple(labels)
