"""Goes through a table and says what is in it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from feedgate.core.column_names import column_key, match_names
from feedgate.core.problems import Problem
from feedgate.reading.arrays import to_arrow
from feedgate.reading.blocks import Block
from feedgate.reading.cells import Cells
from feedgate.reading.codes import problem
from feedgate.reading.column_report import column_problems, column_profile
from feedgate.reading.column_scan import ColumnScan, spread_rows
from feedgate.reading.findings import Findings
from feedgate.reading.inference import Hints, Verdict, decide
from feedgate.reading.options import ExpectedColumn, ReadOptions
from feedgate.reading.profile import Profile
from feedgate.reading.table import Table

Progress = Callable[[float], None]

_SAMPLE_ROWS = 10_000
_SAMPLE_BYTES = 4 * 1024**2
_SAMPLES_APART = 16  # Thousands of columns in hundreds of small parts would fill the memory.
_SEVERITIES = ("error", "warning", "notice")


@dataclass(frozen=True, slots=True)
class ColumnPlan:
    """All that is needed to read a profiled column again."""

    field: int  # Its position in a block.
    null_words: tuple[str, ...]
    verdict: Verdict
    repetitive: bool


class Output(Protocol):
    """Takes the rows of the first pass."""

    def convert(self, block: Block, scans: Sequence[ColumnScan]) -> pa.RecordBatch | None: ...

    def write(self, batch: pa.RecordBatch) -> None: ...


def profile_table(
    table: Table,
    options: ReadOptions,
    expected: Sequence[ExpectedColumn],
    on_progress: Progress | None,
    output: Output | None,
) -> tuple[Profile, list[ColumnPlan]]:
    header = table.header
    scans = _scans(table, options, expected)
    row_count, findings, sample = _first_pass(table, scans, on_progress, output)
    samples = [scan.sampled(sample, field) for field, scan in enumerate(scans)]
    _settle(table, scans, samples)

    problems = table.problems
    columns, plans = [], []
    for field, (name, scan, cells) in enumerate(zip(header.labels, scans, samples, strict=True)):
        if (
            not header.names[field]
            and not scan.value_count
            and scan.key is None
            and (header.line or expected)
        ):
            problems.append(problem("trailing_separator"))
            continue
        if header.line and not column_key(header.names[field]):
            problems.append(problem("unnamed_column", [header.line], column=name, position=field + 1))
        columns.append(column_profile(name, scan, cells, row_count))
        problems += column_problems(columns[-1], scan, cells)
        plans.append(ColumnPlan(field, scan.null_words, scan.verdict, scan.repetitive))
    # A no-break space between thousands is part of the number's spelling.
    typed = {column.name for column in columns if column.type != "string"}
    problems += [p for p in findings.problems() if p.code != "hidden_characters" or p.column not in typed]
    if not row_count and not any(p.severity == "error" for p in problems):
        problems.append(problem("no_rows"))
    return Profile(row_count, table.dialect, tuple(columns), _ordered(problems), len(sample)), plans


def _ordered(problems: Sequence[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(dict.fromkeys(problems), key=lambda p: (_SEVERITIES.index(p.severity), p.line or 0)))


def _scans(table: Table, options: ReadOptions, expected: Sequence[ExpectedColumn]) -> list[ColumnScan]:
    by_key = {column.key: column for column in expected}
    pairs = match_names(table.header.labels, {column.key: column.names for column in expected})
    scans = []
    for field in range(len(table.header.labels)):
        column = by_key[pairs[field]] if field in pairs else ExpectedColumn("", ())
        chosen = (column.date_order or options.date_order, column.decimal_mark or options.decimal_mark)
        hints = Hints(column.type, tuple(filter(None, chosen)), delimiter=table.dialect.delimiter)
        null_words = tuple(word.strip() for word in (*options.null_words, *column.null_words))
        scans.append(ColumnScan(hints, null_words, pairs.get(field)))
    return scans


def _first_pass(
    table: Table, scans: Sequence[ColumnScan], on_progress: Progress | None, output: Output | None
) -> tuple[int, Findings, Block]:
    def scan_block(block: Block) -> tuple[int, float, Findings, Block, pa.RecordBatch | None]:
        scanned = replace(block, remembered={}) if output else block
        for field, scan in enumerate(scans):
            scan.add(scanned, field)
        batch = output.convert(scanned, scans) if output else None
        return len(block), block.share, block.findings, _sample(block), batch

    row_count, done, findings = 0, 0.0, Findings()
    samples: list[Block] = []
    for rows, share, found, sample, batch in table.map(scan_block):
        if output and batch:
            output.write(batch)
        row_count, done = row_count + rows, done + share
        findings.update(found)
        samples = [*samples, sample] if len(samples) < _SAMPLES_APART else [_joined([*samples, sample])]
        if on_progress:
            on_progress(min(1.0, done))
    for scan in scans:
        scan.flush()
    findings.update(table.head_findings)
    return row_count, findings, _joined(samples)


def _joined(samples: Sequence[Block]) -> Block:
    if len(samples) == 1:
        return samples[0]
    columns = [pa.concat_arrays(parts) for parts in zip(*(s.columns for s in samples), strict=True)]
    return Block(columns, np.concatenate([sample.lines for sample in samples]))


def _sample(block: Block) -> Block:
    most = min(_SAMPLE_ROWS, _SAMPLE_BYTES * len(block) / max(1, block.size))
    wanted = math.ceil(most * block.share)
    if wanted >= len(block):
        return block
    rows = spread_rows(len(block), wanted)
    # As one table, so that a thousand columns take one call.
    batch = pa.RecordBatch.from_arrays(block.columns, names=[""] * len(block.columns))
    return Block(batch.take(to_arrow(rows)).columns, block.lines[rows])


def _settle(table: Table, scans: Sequence[ColumnScan], samples: Sequence[Cells]) -> None:
    """Reaches each column's verdict, and measures again those whose proposal failed."""
    proven = frozenset(filter(None, (decide(scan.evidence, scan.hints).proven for scan in scans)))
    unsettled = list(range(len(scans)))

    def scan_again(block: Block) -> None:
        for field in unsettled:
            scans[field].add(block, field)

    while unsettled := [field for field in unsettled if not scans[field].settle(samples[field], proven)]:
        for _ in table.map(scan_again):
            pass
        for field in unsettled:
            scans[field].flush()
