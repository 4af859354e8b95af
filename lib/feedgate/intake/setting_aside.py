"""Parts a delivery's rows into those that pass and those set aside, as its recorded results say."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.errors import FeedgateError
from feedgate.reading.arrays import Integers, text_array, to_arrow
from feedgate.reading.reader import Reading

LINE, RULES = "_line", "_rules"


def aside_of(clean_file: Path) -> Path:
    """Where `without_set_aside` leaves the other part."""
    return clean_file.with_suffix(".aside")


def without_set_aside(reading: Reading, rows: Path, results: Sequence[RuleResult]) -> Path:
    """The clean file, given `rows`, which has all that were read. No rule runs again, so this can be repeated."""
    from pyarrow import parquet

    if not len(aside := positions.set_aside(results)):
        return rows
    if results[0].checked != reading.profile.row_count:
        raise FeedgateError("The file no longer has the rows that it had when it passed. Read it again.")
    lines, reasons = to_arrow(reading.lines(aside).astype(np.int64)), _reasons(aside, results)
    passed = rows.with_suffix(".passed")
    with parquet.ParquetFile(rows) as source:
        schema, first_group = source.schema_arrow, source.metadata.row_group(0)
        chunks = map(first_group.column, range(first_group.num_columns))
        repeating = [chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page]
        marked = pa.schema([(LINE, lines.type), (RULES, reasons.type), *schema])
        with (
            parquet.ParquetWriter(passed, schema, use_dictionary=repeating) as good,
            parquet.ParquetWriter(aside_of(passed), marked) as bad,
        ):
            start = 0
            for batch in source.iter_batches(128 * 1024):
                first, last = np.searchsorted(aside, [start, start + len(batch)]).tolist()
                fails = np.zeros(len(batch), np.bool_)
                fails[aside[first:last] - start] = True
                good.write_batch(batch.filter(to_arrow(~fails)))
                if first < last:
                    columns = [lines[first:last], reasons[first:last], *batch.filter(to_arrow(fails)).columns]
                    bad.write_batch(pa.RecordBatch.from_arrays(columns, schema=marked))
                start += len(batch)
    return passed


def _reasons(aside: Integers, results: Sequence[RuleResult]) -> pa.Array:
    """For each row, the list of the rules that set it aside."""
    acting = [result for result in results if result.sets_aside]
    rows = [positions.unpack(result.rows) for result in acting]
    every, rule = np.concatenate(rows), np.repeat(np.arange(len(acting)), [len(each) for each in rows])
    order = np.argsort(every, kind="stable")
    offsets = np.append(np.searchsorted(every[order], aside), len(every))
    names = pc.cast(text_array([result.rule for result in acting]), pa.large_string())
    return pa.LargeListArray.from_arrays(to_arrow(offsets), names.take(to_arrow(rule[order])))
