"""Runs the rules on many small files of one form at once, by reading them as one file.

Reading a file and planning its queries takes some 40 ms however few rows it has, which a preview of hundreds cannot
afford. Whatever is in doubt is left out, for the caller to examine alone.
"""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from feedgate.contracts.model import Contract
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.errors import FeedgateError
from feedgate.core.threads import side_by_side
from feedgate.intake import clean
from feedgate.intake.examining import Examiner, with_lines
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.reading.arrays import to_arrow
from feedgate.reading.profile import Profile
from feedgate.reading.source import count_line_ends


@dataclass(frozen=True, slots=True)
class Examined:
    results: tuple[RuleResult, ...]
    rows_of_all: Callable[[], pa.Table]
    start: int  # Of this file's rows in those.

    def write_passed_rows(self, destination: Path) -> Path:
        from pyarrow import parquet

        own = np.setdiff1d(np.arange(self.results[0].checked), positions.set_aside(self.results))
        parquet.write_table(self.rows_of_all().take(to_arrow(own + self.start)), destination)
        return destination


def form_of(profile: Profile) -> Hashable:
    """The same for files whose values read together as they do alone. None for a file with anything odd about it."""
    dialect = profile.dialect
    if not dialect or not profile.row_count or profile.problems or dialect.header_line != 1:
        return None
    if dialect.compression or dialect.encoding.startswith(("utf-16", "utf-32")):
        return None
    columns = (
        (c.name, c.type, c.scale, c.zoned, c.date_order, c.decimal_mark, c.unit) for c in profile.columns
    )
    return dialect, *columns


def can_run_end_to_end(contract: Contract) -> bool:
    """A query, or a reference to the feed's own rows, would see the other files' rows as this one's."""
    return not any(rule.sql or rule.feed == contract.feed for rule in contract.rules)


def examine_end_to_end(
    workspace: Workspace,
    examiner: Examiner,
    contract: Contract,
    form: Hashable,
    deliveries: Sequence[Delivery],
    others: Sequence[Delivery],
) -> dict[str, Examined]:
    """By delivery id. `deliveries` have that form, and are in the order in which they would be judged."""

    def content(delivery: Delivery) -> bytes:
        with suppress(FeedgateError):
            blob = workspace.store.read(delivery.key, delivery.size + 1)
            if blob and hashlib.sha256(blob.data).hexdigest() == delivery.sha256:
                return blob.data if blob.data.endswith(b"\n") else blob.data + b"\n"
        return b""

    contents = side_by_side(content, deliveries)
    files = [(delivery, data) for delivery, data in zip(deliveries, contents, strict=True) if data]
    if not files:
        return {}
    parts, bodies = [delivery for delivery, _ in files], [data.partition(b"\n")[2] for _, data in files]
    (joined := examiner.new_path().with_suffix(".csv")).write_bytes(b"".join([files[0][1], *bodies[1:]]))
    rows_before = list(accumulate((delivery.row_count for delivery in parts), initial=0))
    lines_before = list(accumulate(map(count_line_ends, bodies), initial=0))
    with clean.read_under(workspace, contract, joined, for_parquet=True) as reading:
        if (form_of(reading.profile), reading.profile.row_count) != (form, rows_before[-1]):
            return {}
        rows = clean.write_clean(reading, contract, examiner.new_path())
        found = examiner.run_by_part(contract, rows, parts, others)
        starts = list(zip(rows_before[:-1], lines_before[:-1], strict=True))
        lined = with_lines(reading, [results or () for results in found], starts)

    @cache
    def rows_of_all() -> pa.Table:
        from pyarrow import parquet

        with parquet.ParquetFile(rows) as source:
            return source.read()

    return {
        delivery.id: Examined(results, rows_of_all, start)
        for delivery, results, start in zip(parts, lined, rows_before, strict=False)
        if results
    }
