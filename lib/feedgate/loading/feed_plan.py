"""What a feed's table lacks, or has too much of, by the feed's log."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from feedgate.contracts.model import Contract
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.loading.catalog import Load, wanted
from feedgate.loading.columns import united, widest
from feedgate.loading.errors import LoadError
from feedgate.loading.parts import describe_file
from feedgate.loading.records import DELIVERY_COLUMN, Column, Piece, Snapshot, TableState
from feedgate.store import layout
from feedgate.store.protocol import SourceChangedError, Store

_FETCHES_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Plan:
    deliveries: dict[str, int]
    add: Sequence[Delivery]
    remove: tuple[str, ...] = ()
    rebuild: bool = False


def plan(state: FeedState, load: Load, table: TableState | None) -> Plan:
    should = wanted(state, load.mode)
    has = table.deliveries if table and table.definition == load.definition else {}
    stale = tuple(id for id, entry in has.items() if should.get(id) != entry)
    ordered = [state.deliveries[id] for id in should]
    new = [delivery for delivery in ordered if has.get(delivery.id) != delivery.last.entry]
    # Rows that a merged delivery displaced are only in the older files.
    if table is None or table.definition != load.definition or (stale and load.mode == "merge"):
        return Plan(should, ordered, rebuild=True)
    if stale and len(stale) == len(has):
        return Plan(should, ordered, rebuild=True)
    if new and load.mode == "merge":  # A late file's rows must lose to those of every newer one.
        return Plan(should, ordered[ordered.index(new[0]) :])
    return Plan(should, new, stale)


def describe(
    store: Store, contract: Contract, deliveries: Sequence[Delivery], table: TableState | None
) -> tuple[tuple[Column, ...], list[Piece]]:
    """The columns that hold those deliveries' files, and the files."""

    def look_at(delivery: Delivery) -> tuple[Piece, list[Column]]:
        key = layout.clean_key(contract.feed, delivery.id)
        try:
            rows, columns = describe_file(store, key)
        except SourceChangedError:
            raise MissingCleanFileError(
                f"The clean file of {layout.path_of(delivery.key)} is gone. "
                "Read that delivery again, or withdraw it."
            ) from None
        return Piece(key=key, rows=rows, delivery_id=delivery.id), columns

    with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
        files = list(pool.map(look_at, deliveries))
    earlier = [Column(name=c.name) for c in table.columns if c.name != DELIVERY_COLUMN] if table else []
    columns = united(_promised(contract), *(columns for _, columns in files), earlier)
    return (*columns, Column(name=DELIVERY_COLUMN, kind="string")), [piece for piece, _ in files]


def is_overtaken(snapshot: Snapshot, state: FeedState) -> bool:
    """Whether a clean file of the snapshot may no longer be the one that was frozen."""
    ids = {piece.delivery_id or "" for chunk in snapshot.chunks for piece in chunk.pieces}
    deliveries = map(state.delivery, ids)
    return any(not d.is_live or d.last.entry != snapshot.deliveries[d.id] for d in deliveries)


def needs_other_columns(table: TableState, columns: Sequence[Column]) -> bool:
    has = {column.name: column for column in table.columns}
    return any(c.name not in has or widest(has[c.name], c) != has[c.name] for c in columns)


def _promised(contract: Contract) -> list[Column]:
    columns = []
    for column in contract.columns:
        if column.type == "timestamp" and column.zoned is not False:
            columns.append(Column(name=column.key, kind="zoned" if column.zoned else "unknown"))
        else:
            columns.append(Column(name=column.key, kind=column.type))
    return columns


class MissingCleanFileError(LoadError):
    pass
