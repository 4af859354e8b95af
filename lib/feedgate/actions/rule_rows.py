"""The rows that break a file's rules. Sensitive columns come back masked unless the actor has revealed them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from feedgate.actions.decisions import record
from feedgate.actions.rules import read_as_judged
from feedgate.actions.secrecy import as_shown, sensitive_in
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import sensitive_names
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import Rule, RuleResult
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError, NotFoundError
from feedgate.core.masking import MASK
from feedgate.core.scratch import scratch_folder
from feedgate.intake import clean
from feedgate.intake.setting_aside import LINE, RULES
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.reading.arrays import Integers, to_arrow
from feedgate.reading.profile import Profile
from feedgate.store import layout

ROWS_SHOWN = 200
MOST_CELLS_DOWNLOADED = 5_000_000  # They pass through the dashboard's memory.


@dataclass(frozen=True, slots=True)
class FailingRow:
    line: int
    rules: tuple[str, ...]
    cells: tuple[str | None, ...]
    marked: frozenset[int]  # The positions of the cells that those rules are about.


@dataclass(frozen=True, slots=True)
class FailingRows:
    columns: tuple[str, ...]
    rows: list[FailingRow]


def results_of(
    workspace: Workspace, actor: Actor, feed: str, delivery: Delivery
) -> list[tuple[Rule, RuleResult]]:
    """Each rule as it was at the file's last attempt. Empty if none ran."""
    actor.require(Role.VIEWER, "see a file", feed)
    if delivery.rules is None:
        return []
    then = workspace.ledger.known_state(feed).version(delivery.last.contract_version or 1).contract
    rules = as_shown(workspace, actor, then).rules
    return list(zip(rules, workspace.ledger.verdict(feed, delivery).rules, strict=True))


def failing_rows(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    delivery: Delivery,
    rules: Collection[str],
    *,
    revealed: bool = False,
) -> FailingRows:
    """The first rows that break any of the named rules, from the file itself."""
    state = _state_for(workspace, actor, feed, revealed)
    verdict = workspace.ledger.verdict(feed, delivery)
    rows = positions.union(result for result in verdict.rules if result.rule in rules)[:ROWS_SHOWN]
    with (
        scratch_folder() as scratch,
        read_as_judged(workspace, state, delivery) as (reading, contract),
    ):
        if not verdict.profile or _figures(reading.profile) != _figures(verdict.profile):
            raise InvalidRequestError("The file has been changed since it was judged. Reprocess it first.")
        table = _taken(clean.write_clean(reading, contract, Path(scratch, "rows.parquet")), rows)
        lines = reading.lines(rows).tolist()
    breaks = {result.rule: np.isin(rows, positions.unpack(result.rows)) for result in verdict.rules}
    reasons = [[name for name, mask in breaks.items() if mask[n]] for n in range(len(rows))]
    return _presented(table, lines, reasons, contract, _hidden(state, contract, verdict.profile, revealed))


def set_aside_rows(
    workspace: Workspace, actor: Actor, feed: str, delivery: Delivery, *, revealed: bool = False
) -> FailingRows:
    """The first of those kept in `set_aside/`, which outlast the file itself."""
    return _kept(workspace, _state_for(workspace, actor, feed, revealed), delivery, revealed, ROWS_SHOWN)


def can_download(state: FeedState, delivery: Delivery) -> bool:
    return delivery.set_aside * len(state.contract.columns) <= MOST_CELLS_DOWNLOADED


def download_set_aside(
    workspace: Workspace, actor: Actor, feed: str, delivery: Delivery, *, revealed: bool = False
) -> FailingRows:
    """All of them."""
    actor.require(Role.STEWARD, "download rows", feed)
    state = workspace.ledger.known_state(feed)
    if not can_download(state, delivery):
        raise InvalidRequestError("So many rows must be fetched from set_aside/ in the store.")
    rows = _kept(workspace, state, delivery, revealed, delivery.set_aside)
    record(workspace, actor, feed, "downloaded", [delivery.id], layout.set_aside_key(feed, delivery.id))
    return rows


def _state_for(workspace: Workspace, actor: Actor, feed: str, revealed: bool) -> FeedState:
    actor.require(
        *((Role.STEWARD, "see sensitive values") if revealed else (Role.VIEWER, "see a file")), feed
    )
    return workspace.ledger.known_state(feed)


def _figures(profile: Profile) -> object:
    return profile.row_count, [(column.name, column.null_count) for column in profile.columns]


def _kept(
    workspace: Workspace, state: FeedState, delivery: Delivery, revealed: bool, most: int
) -> FailingRows:
    key = layout.set_aside_key(state.feed, delivery.id)
    if not workspace.store.stat(key):
        raise NotFoundError(f"{key} is not in the store. Read the file again to write it.")
    with workspace.store.fetch(key) as path:
        table = _taken(path, np.arange(min(most, delivery.set_aside)))
    contract = state.version(delivery.last.contract_version or 1).contract
    hidden = _hidden(state, contract, workspace.ledger.profile(state, delivery) or Profile(), revealed)
    return _presented(table, table[LINE].to_pylist(), table[RULES].to_pylist(), contract, hidden)


def _taken(path: Path, rows: Integers) -> pa.Table:
    """Without holding the whole file in memory."""
    with parquet.ParquetFile(path) as source:
        parts, start = [], 0
        for batch in source.iter_batches():
            first, last = np.searchsorted(rows, [start, start + len(batch)])
            parts.append(batch.take(to_arrow(rows[first:last] - start)))
            start += len(batch)
            if last == len(rows):
                break
        return pa.Table.from_batches(parts, source.schema_arrow)


def _hidden(state: FeedState, contract: Contract, profile: Profile, revealed: bool) -> set[str]:
    """Keys. Today's contract decides, also for a file that passed before a column was marked."""
    if revealed:
        return set()
    names, secret = (
        [column.name for column in profile.columns],
        sensitive_names(state.contract, profile.columns),
    )
    by_name = {column.key for position, column in contract.match(names).items() if names[position] in secret}
    return by_name | sensitive_in(state)


def _as_text(column: pa.ChunkedArray) -> list[str | None]:
    text = column.cast(pa.string())
    if pa.types.is_temporal(column.type):  # Arrow writes out every digit of a second.
        text = pc.replace_substring_regex(text, r"\.0+(Z?)$", r"\1")
    return list(text.to_pylist())


def _presented(
    table: pa.Table,
    lines: Sequence[int],
    reasons: Sequence[Sequence[str]],
    contract: Contract,
    hidden: set[str],
) -> FailingRows:
    keys = list(contract.column_names)
    texts = [_as_text(table[key]) for key in keys]
    texts = [
        [c and MASK for c in cells] if key in hidden else cells
        for key, cells in zip(keys, texts, strict=True)
    ]
    about = {
        rule.name: (rule, [n for n, key in enumerate(keys) if rule.uses(key)]) for rule in contract.rules
    }

    def marked(names: Sequence[str], cells: Sequence[str | None]) -> frozenset[int]:
        rules = map(about.__getitem__, names)
        return frozenset(
            n for rule, used in rules for n in used if rule.kind != "not_null" or cells[n] is None
        )

    rows = zip(lines, reasons, zip(*texts, strict=True), strict=True)
    return FailingRows(
        tuple(contract.column_names.values()),
        [FailingRow(line, tuple(names), cells, marked(names, cells)) for line, names, cells in rows],
    )
