"""The file's own line on which each row starts."""

from contextlib import closing

import numpy as np

from feedgate.reading.arrays import Integers
from feedgate.reading.table import Table


def lines_of_rows(table: Table, rows: Integers) -> Integers:
    """`rows` count from 0, and ascend. The file is gone through only as far as the last of them."""
    found, start = [rows[:0]], 0
    with closing(table.map(lambda block: block.lines)) as blocks:
        while len(rows) and start <= rows[-1]:
            lines = next(blocks)
            first, last = np.searchsorted(rows, [start, start + len(lines)])
            found.append(lines[rows[first:last] - start])
            start += len(lines)
    return np.concatenate(found)
