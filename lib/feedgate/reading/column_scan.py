"""Follows one column through a file's blocks.

The first cells propose a format. Every block is then surveyed, which proves or disproves it, and measured as
if it held. Only a column whose proposal fails has to be measured again.
"""

import sys
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedgate.reading.arrays import Integers, Mask, text_array, texts_at, to_arrow, to_numpy
from feedgate.reading.blocks import Block
from feedgate.reading.cells import Cells
from feedgate.reading.codes import LINES_KEPT, shortened
from feedgate.reading.distinct import Distinct
from feedgate.reading.formats import Format, Measure
from feedgate.reading.inference import (
    FAMILIES,
    Evidence,
    Hints,
    Verdict,
    candidates,
    combined,
    decide,
    nearest_format,
    survey,
)
from feedgate.reading.options import ColumnType
from feedgate.reading.profile import Misfit

_PROBED_CELLS = 2_000
_ROWS_WORTH_A_LOOK = 10_000  # With fewer, the calls cost more than the cells.
_HELD_BYTES = 40 * 1024**2  # Of the blocks that those rows come from.


class Tally:
    """The figures of a column read in one format, and the cells that do not fit another."""

    def __init__(self, form: Format, nearest: Format | None) -> None:
        self.format, self.nearest = form, nearest
        self.distinct = Distinct()
        self.low: Any = None
        self.high: Any = None
        self.misfit_count = 0
        self._misfits: list[tuple[int, str]] = []
        self._lock = Lock()

    def add(self, measure: Measure) -> None:
        self.distinct.add(measure.keys)
        if measure.low is not None:
            with self._lock:
                self.low = measure.low if self.low is None else min(self.low, measure.low)
                self.high = measure.high if self.high is None else max(self.high, measure.high)

    def add_misfits(self, cells: Cells, lines: Integers, repetitive: bool) -> None:
        if self.nearest:
            fitting = FAMILIES[self.nearest.syntax.family].fitting
            if repetitive:
                fits = fitting(cells.different, self.nearest).take(to_numpy(cells.encoded.indices, np.int32))
            else:
                fits = fitting(cells, self.nearest)
            rows = np.flatnonzero(~fits)
            first = rows[:LINES_KEPT]
            found = zip(lines[first].tolist(), texts_at(cells.array, first), strict=True)
            with self._lock:
                self.misfit_count += len(rows)
                self._misfits = sorted([*self._misfits, *found])[:LINES_KEPT]

    @property
    def misfit(self) -> Misfit | None:
        if not self.nearest:
            return None
        lines, values = tuple(line for line, _ in self._misfits), [value for _, value in self._misfits]
        return Misfit(self.nearest.type, self.misfit_count, lines, shortened(values))


class _Part(NamedTuple):
    cells: Cells
    lines: Integers  # Of all the block's rows.
    filled: Mask
    size: int  # Of the block.


class ColumnScan:
    """Threads may add blocks in any order."""

    def __init__(self, hints: Hints, null_words: tuple[str, ...], key: str | None) -> None:
        self.hints, self.null_words = hints, null_words
        self.key = key  # Of an expected column.
        self._examples = text_array(())
        self.value_count = 0
        self.first_line = sys.maxsize  # Of a value.
        self.evidence: Evidence = {}
        self.verdict = Verdict()
        self.tally: Tally | None = None  # None until there is a value.
        self.repetitive = False  # Then it is quicker to look at each different text once.
        self._wanted: ColumnType = hints.expected
        self._held: list[_Part] = []
        self._lock = Lock()

    @property
    def has_proposal(self) -> bool:
        return self.tally is not None

    def add(self, block: Block, field: int) -> None:
        """The blocks of a wide table have few rows, so their cells are held until there are more."""
        cells, filled = block.present(field, self.null_words)
        if not len(cells):
            return
        with self._lock:
            self._held.append(_Part(cells, block.lines, filled, block.size))
            rows, size = sum(len(p.lines) for p in self._held), sum(p.size for p in self._held)
        if self.tally is None or rows >= _ROWS_WORTH_A_LOOK or size >= _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        """Must follow the last block."""
        with self._lock:  # Up to the proposal, so that there is one when any `add` of a value returns.
            parts, self._held = sorted(self._held, key=lambda part: part.lines[0]), []
            if not parts:
                return
            cells = Cells(pa.concat_arrays([p.cells.array for p in parts])) if parts[1:] else parts[0].cells
            self.value_count += len(cells)
            self.first_line = min(self.first_line, int(parts[0].lines[parts[0].filled.argmax()]))
            proposed = self.tally is None and self._propose(cells)
        tally = self.tally
        assert tally
        different = cells.different if self.repetitive else cells
        if not proposed and self.evidence:
            found = survey(different, self.evidence, self._wanted)
            with self._lock:
                self.evidence = combined(self.evidence, found)
        syntax = tally.format.syntax
        if syntax.family == "text" or syntax in self.evidence:
            tally.add(FAMILIES[syntax.family].measure(different, syntax))
            if tally.nearest:
                tally.add_misfits(cells, np.concatenate([p.lines[p.filled] for p in parts]), self.repetitive)

    def _propose(self, cells: Cells) -> bool:
        """Returns whether that took a survey of all the cells."""
        whole = len(cells) <= 2 * _PROBED_CELLS
        probe = cells if whole else Cells(cells.array.take(to_arrow(spread_rows(len(cells), _PROBED_CELLS))))
        self.repetitive = len(probe) >= _PROBED_CELLS and len(probe.different) < 0.7 * len(probe)
        self._examples = pa.concat_arrays([probe.array[:LINES_KEPT]])  # A copy, which lets the block go.
        surveyed = probe.different if self.repetitive else probe
        self.evidence = survey(surveyed, candidates(surveyed, self.hints.expected), self._wanted)
        verdict = decide(self.evidence, self.hints)
        self.tally = Tally(verdict.format, nearest_format(probe, verdict, self.hints))
        return whole

    def sampled(self, sample: Block, field: int) -> Cells:
        """The values in the sampled rows. A nearly empty column, with none there, gives its first ones."""
        cells, _ = sample.present(field, self.null_words)
        return cells if len(cells) else Cells(self._examples)

    def settle(self, sample: Cells, elsewhere: frozenset[str]) -> bool:
        """Reaches a verdict. Returns False where the column must be gone through again to measure it."""
        if self.tally is None:
            self.verdict = Verdict(Format(self.hints.expected))
            return True
        hints = replace(self.hints, elsewhere=elsewhere)
        self.verdict = verdict = decide(self.evidence, hints)
        form, measured = verdict.format, self.tally.format
        nearest = nearest_format(sample, verdict, hints)
        same_values = form.syntax == measured.syntax or (
            form.syntax.family == measured.syntax.family
            and measured.syntax in self.evidence
            and "choice_matters" not in verdict.facts.traits | self.evidence[measured.syntax].traits
        )
        unchecked_float = form.type == "float" and self._wanted != "float"
        if same_values and nearest in (None, self.tally.nearest) and not unchecked_float:
            self.tally.nearest = nearest
            return True
        self._wanted = "float" if unchecked_float else self._wanted
        self.tally, self.value_count = Tally(form, nearest), 0
        return False


def spread_rows(count: int, wanted: int) -> Integers:
    """Rows from all over, in order. Uneven steps keep them from falling in with a cycle in the data."""
    steps = np.arange(wanted)
    return ((steps + steps * 0.618033988749895 % 1) * (count / wanted)).astype(np.int64)
