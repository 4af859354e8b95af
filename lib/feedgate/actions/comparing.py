"""Two schemas side by side, and two deliveries for the same day."""

from dataclasses import dataclass, replace
from pathlib import Path

from feedgate.actions.accepting import contract_side
from feedgate.contracts.diff import Pair, Side
from feedgate.contracts.evolving import Timing, absorb
from feedgate.contracts.local_files import side_of_file
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import hidden_names, masked_columns, sensitive_names
from feedgate.core.actor import Actor, Role
from feedgate.core.database import connect_offline
from feedgate.core.errors import InvalidRequestError
from feedgate.core.scratch import scratch_file, scratch_folder
from feedgate.intake import clean
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store import layout

LARGEST_COMPARED = 100 * 1000**2


@dataclass(frozen=True, slots=True)
class RowDifference:
    same: int
    only_earlier: int
    only_later: int


def version_side(workspace: Workspace, actor: Actor, feed: str, version: int) -> Side:
    actor.require(Role.VIEWER, "see a schema", feed)
    return contract_side(workspace, workspace.ledger.known_state(feed), version)


def delivery_side(workspace: Workspace, actor: Actor, feed: str, delivery_id: str) -> Side:
    actor.require(Role.VIEWER, "see a schema", feed)
    state = workspace.ledger.known_state(feed)
    profile = workspace.ledger.profile(state, state.delivery(delivery_id))
    if not profile or not profile.columns:
        raise InvalidRequestError(
            f"{state.delivery(delivery_id).key} could not be read, so it has no columns."
        )
    side = Side.of_file(profile)
    if profile.errors:  # Else `masked_pairs` masks, after the values have served to suggest renames.
        return replace(side, columns=masked_columns(side.columns, hidden_names(state.contract, profile)))
    return side


def upload_side(name: str, data: bytes) -> Side:
    with scratch_file(data) as path:
        return side_of_file(path, name)


def foreign_documents(workspace: Workspace, actor: Actor, feed: str) -> list[str]:
    """The keys of the schema documents that another tool wrote for this feed: kept ones, or one still in place."""
    actor.require(Role.VIEWER, "see a schema", feed)
    kept = workspace.store.list(f"{layout.REPLACED_SCHEMAS}{feed}/")
    keys = sorted(info.key for info in kept if "/." not in info.key)
    usual = layout.schema_keys(feed)[0]
    is_theirs = not workspace.ledger.known_state(feed).contract.columns and workspace.store.stat(usual)
    return [*keys, usual] if is_theirs else keys


def document_side(workspace: Workspace, actor: Actor, feed: str, key: str) -> Side:
    blob = workspace.store.read(key) if key in foreign_documents(workspace, actor, feed) else None
    if blob is None:
        raise InvalidRequestError(f"There is no schema document {key}.")
    return upload_side(key, blob.data)


def masked_pairs(contract: Contract, old: Side, new: Side, pairs: list[Pair]) -> list[Pair]:
    """A column that is sensitive on either side is masked on both."""
    hidden_old, hidden_new = sensitive_names(contract, old.columns), sensitive_names(contract, new.columns)
    masked = []
    for pair in pairs:
        columns = [column for column in (pair.old, pair.new) if column]
        is_hidden = (pair.old and pair.old.name in hidden_old) or (pair.new and pair.new.name in hidden_new)
        shown = iter(masked_columns(columns, [column.name for column in columns] if is_hidden else ()))
        masked.append(replace(pair, old=pair.old and next(shown), new=pair.new and next(shown)))
    return masked


def rivals_of(state: FeedState, delivery: Delivery) -> list[Delivery]:
    """The passed deliveries that a re-send would replace."""
    return [d for d in state.live() if d.arrival.covers_same_as(delivery.arrival) and d.id != delivery.id]


def row_difference(
    workspace: Workspace, actor: Actor, feed: str, earlier: Delivery, later: Delivery
) -> RowDifference | None:
    """Whole rows, compared by value in the contract's columns. None where the files are too large for a page."""
    actor.require(Role.VIEWER, "compare files", feed)
    if max(earlier.size, later.size) > LARGEST_COMPARED:
        return None
    contract = workspace.ledger.known_state(feed).contract
    with scratch_folder() as scratch, connect_offline(scratch) as database:
        paths = [str(_rows_of(workspace, contract, d, scratch / f"{d.id}.parquet")) for d in (earlier, later)]
        sql = "SELECT count(*) FROM (FROM read_parquet(?) INTERSECT ALL FROM read_parquet(?))"
        [(same,)] = database.execute(sql, paths).fetchall()
    return RowDifference(same, earlier.row_count - same, later.row_count - same)


def _rows_of(workspace: Workspace, contract: Contract, delivery: Delivery, destination: Path) -> Path:
    with clean.read_stored(workspace, contract, delivery.key) as reading:
        today = absorb(contract, reading.profile, Timing(delivery.arrival.data_date))  # For wider types.
        return clean.write_clean(
            reading, today.but(columns=today.columns[: len(contract.columns)]), destination
        )
