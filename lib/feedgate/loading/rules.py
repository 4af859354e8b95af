"""A table's rules, over its staging table."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from feedgate.contracts.rules.engine import Surroundings, run_rules
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.scratch import scratch_folder
from feedgate.core.words import counted
from feedgate.ledger.log import Ledger
from feedgate.loading.catalog import rules_of
from feedgate.loading.columns import conformed
from feedgate.loading.errors import BadRowsError
from feedgate.loading.records import Column, Snapshot
from feedgate.loading.tables import Tables
from feedgate.loading.targets import PostgresTarget
from feedgate.settings import Settings
from feedgate.store import layout


def check_rules(settings: Settings, ledger: Ledger, tables: Tables, snapshot: Snapshot) -> tuple[str, ...]:
    """Gives the warnings. A rule that would hold the table also does so when it cannot run."""
    rules = rules_of(tables.load)
    used = [c for c in snapshot.columns if any(rule.sql or rule.uses(c.name) for rule in rules)]
    with ExitStack() as stack:

        def rows_of_feed(feed: str, _: object) -> list[Path]:
            keys = (layout.clean_key(feed, delivery.id) for delivery in ledger.state(feed).current())
            return [stack.enter_context(ledger.store.fetch(key)) for key in keys]

        path = stack.enter_context(scratch_folder()) / "rows.parquet"
        _export(tables, snapshot, _sized(tables, snapshot, used or snapshot.columns[:1]), path)
        around = Surroundings(as_of=snapshot.at, timezone=settings.timezone.key, rows_of_feed=rows_of_feed)
        results = [r for r in run_rules(rules, path, around) if r.outcome in ("breached", "not_run")]
    if holding := [result for result in results if result.action == "hold"]:
        raise BadRowsError(" ".join(map(_in_words, holding)))
    return tuple(map(_in_words, results))


def _sized(tables: Tables, snapshot: Snapshot, columns: Sequence[Column]) -> list[Column]:
    """A numeric with no declared size must be a number to the rules, and not text."""
    sized = []
    for column, stored in zip(columns, tables.stored(columns), strict=True):
        if isinstance(tables.target, PostgresTarget):
            column = tables.target.server.sized(tables.staging(snapshot), stored).but(name=column.name)
        sized.append(column)
    return sized


def _export(tables: Tables, snapshot: Snapshot, columns: Sequence[Column], path: Path) -> None:
    schema = conformed(pa.table({}), columns).schema
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for rows in tables.target.read(tables.staging(snapshot), tables.stored(columns)):
            writer.write_table(rows.rename_columns(schema.names))


def _in_words(result: RuleResult) -> str:
    if result.outcome == "not_run":
        return f"The rule “{result.rule}” could not run. {result.note}"
    found = result.note or f"{counted(result.failed, 'row')} of {result.checked:,} fail."
    return f"The rule “{result.rule}” is broken. {found}"
