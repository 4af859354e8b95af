"""Finds what stands below the table: totals and notes. What might be data is kept."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from feedgate.core.problems import Problem
from feedgate.reading.chunks import Chunk, Row
from feedgate.reading.codes import problem
from feedgate.reading.header import Header
from feedgate.reading.inference import family_of

_ROWS = 40
_TOTAL = re.compile(
    r"((grand|overall|report|sub) ?)?(totals?|totale?s?|totaal|totalt|sum|summe|summa|suma|gesamt(summe)?|razem|"
    r"итого|всего|合计|合計|总计)( general| général| \(.*\))?:?",
    re.I,
)
_MARK = re.compile(
    r"```|\x1a|\(?\d+ (rows?|records?)( \w+)?\)?\.?$|(eof|end of (file|report|data))\W*$", re.I
)
_NOTE = re.compile(
    r"(#|\*+|©|//) |(sources?|notes?|total (rows|records)|(row|record) count) ?:|"
    r"(generated|exported|printed|created|downloaded|copyright)( on| at| by|:| ©| \d{4})",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Footer:
    start: int  # An offset in the last chunk.
    problems: tuple[Problem, ...] = ()


def find_footer(chunk: Chunk, header: Header, adds_up: Callable[[Row], bool]) -> Footer:
    """`adds_up` tells whether one of a row's numbers is the sum of its column above."""
    count = len(chunk.bounds) - 1
    start = len(chunk.data)
    found: dict[str, list[int]] = {}
    for index in range(count - 1, max(-1, count - _ROWS), -1):
        if chunk.bounds[index + 1] - chunk.bounds[index] > 200 * header.width + 2_000:
            break
        row = chunk.row(index)
        if not row.filled:
            continue
        if _is_note(chunk, index, header.width):
            code = "footer_rows"
        elif not _has_only_figures(row) or not (above := _rows_above(chunk, index)):
            break
        elif _is_labelled_total(row):
            code = "total_row" if _is_unlike(row, above) or adds_up(row) else "possible_total"
        elif len(above) > 1 and _may_be_total(row, above) and adds_up(row):
            code = "total_row"
        else:
            break
        found.setdefault(code, []).insert(0, row.line)
        if code == "possible_total":
            break
        start = row.start
    return Footer(start, tuple(problem(code, lines) for code, lines in found.items()))


def _rows_above(chunk: Chunk, index: int) -> list[Row]:
    rows = (chunk.row(n) for n in range(max(0, index - _ROWS), index))
    return [row for row in rows if row.filled and not _is_labelled_total(row)]


def _is_note(chunk: Chunk, index: int, width: int) -> bool:
    row = chunk.row(index)
    text = row.cells[0]
    if len(row.filled) == 1 and _MARK.match(text) and (len(row.cells) < width or text[0] in "`\x1a"):
        return True
    if width == 1 or not text or (len(row.cells) >= width and len(row.filled) > 1):
        return False
    if _NOTE.match(text):
        return True
    if len(row.filled) > 1 or (chunk.unfinished and row.end == len(chunk.data) and len(row.cells) > 1):
        return False
    # Prose counts as a note only where an empty row sets it apart from the table.
    for above in map(chunk.row, range(index - 1, max(-1, index - _ROWS), -1)):
        if len(above.filled) != 1:
            return not above.filled and len(text.split()) > 2
    return False


def _has_only_figures(row: Row) -> bool:
    """Apart from a label."""
    figures = [family_of(cell.rstrip("% ")) == "number" for cell in row.filled if cell.strip("-–")]
    return any(figures) and all(figures[1:])


def _is_labelled_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(row.filled[0]))


def _may_be_total(row: Row, above: Sequence[Row]) -> bool:
    """Its label is longer, as `Total sales` is, or it has none where all other rows start with a value."""
    if row.cells[0]:
        return bool(_TOTAL.fullmatch(row.cells[0].split()[0]))
    return all(other.cells[0] for other in above)


def _is_unlike(row: Row, above: Sequence[Row]) -> bool:
    """Whether the row could not be data, as that of a company called Total could."""
    if len(row.cells) < min(len(other.cells) for other in above):
        return True
    for position, cell in enumerate(row.cells):
        column = [other.cells[position] for other in above if position < len(other.cells)]
        if column and all(column):
            if cell == row.filled[0] and all(map(family_of, column)):
                return True
            if not cell and len(column) > 1 and not any(family_of(other) == "number" for other in column):
                return True
    return False
