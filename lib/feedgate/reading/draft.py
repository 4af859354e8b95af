"""Writes a large file's Parquet during the pass that profiles it, on the guess that its first values tell all.

The draft is handed over only if it is just what a second pass would write.
"""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import pyarrow as pa

from feedgate.core.errors import InvalidRequestError
from feedgate.reading.blocks import Block
from feedgate.reading.column_scan import ColumnScan
from feedgate.reading.inference import FAMILIES, decide
from feedgate.reading.options import ExpectedColumn
from feedgate.reading.output import Recipe, arrow_type, can_write, parquet_writer
from feedgate.reading.profiler import ColumnPlan

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter


class Draft(ExitStack):
    """Has the expected columns, each under its key. Leave it before asking for the file."""

    def __init__(self, path: Path, expected: Sequence[ExpectedColumn]) -> None:
        super().__init__()
        self._path, self._expected = path, expected
        self._plans: list[ColumnPlan | None] = [None] * len(expected)
        self._schema: pa.Schema | None = None
        self._writer: ParquetWriter | None = None
        self._is_good, self._lock = True, Lock()

    def convert(self, block: Block, scans: Sequence[ColumnScan]) -> pa.RecordBatch | None:
        """In any thread, once the scans have had the block."""
        if not (self._is_good and len(block) and (plans := self._guess(scans))):
            return None
        assert self._schema is not None
        with suppress(pa.ArrowException, InvalidRequestError):  # More digits than were guessed, say.
            if all(_fits(block, *pair) for pair in zip(plans, self._expected, strict=True)):
                return Recipe(self._schema, plans).batch_of(block)
        with self._lock:
            self._is_good = False
        return None

    def write(self, batch: pa.RecordBatch) -> None:
        """In the file's order."""
        if self._writer is None:
            named = zip(batch.schema.names, self._plans, strict=True)
            repeating = [name for name, plan in named if plan and plan.repetitive]
            self._writer = self.enter_context(parquet_writer(self._path, batch.schema, repeating))
        self._writer.write_batch(batch)

    def hand_over(self, wanted: Recipe, destination: Path) -> bool:
        with self._lock:
            is_good, self._is_good = self._is_good and self._path.exists(), False
        if not (is_good and wanted.is_like(Recipe(self._schema, self._plans))):
            self._path.unlink(missing_ok=True)
            return False
        shutil.move(self._path, destination)
        return True

    def _guess(self, scans: Sequence[ColumnScan]) -> Sequence[ColumnPlan | None] | None:
        """A column keeps the format that its first values propose. One with no plan has had no value."""
        fields = {scan.key: field for field, scan in enumerate(scans) if scan.has_proposal}
        with self._lock:
            for position, column in enumerate(self._expected):
                if self._plans[position] is None and column.key in fields:
                    scan = scans[field := fields[column.key]]
                    verdict = decide(scan.evidence, scan.hints)
                    self._plans[position] = ColumnPlan(field, scan.null_words, verdict, scan.repetitive)
                    self._is_good &= can_write(verdict.format.type, column.type)
            if self._schema is None:
                pairs = zip(self._expected, self._plans, strict=True)
                self._schema = pa.schema((c.key, arrow_type(c.type, plan)) for c, plan in pairs)
            return tuple(self._plans) if self._is_good else None


def _fits(block: Block, plan: ColumnPlan | None, column: ExpectedColumn) -> bool:
    """Mostly known already: the scan has asked the same of the same cells."""
    if plan is None or column.type == "string":
        return True
    cells, _ = block.present(plan.field, plan.null_words)
    syntax = plan.verdict.format.syntax
    different = cells.different if plan.repetitive else cells
    return not len(cells) or FAMILIES[syntax.family].survey(different, syntax, column.type) is not None
