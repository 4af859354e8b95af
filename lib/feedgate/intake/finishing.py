"""Makes the store match what the log has committed. Every step is safe to repeat, by anyone."""

import filecmp
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from feedgate.core.scratch import scratch_folder
from feedgate.core.threads import side_by_side
from feedgate.intake import clean
from feedgate.intake.destinations import free_key
from feedgate.intake.schemas import publish_schema
from feedgate.intake.second_looks import mark_second_looks, publish_references
from feedgate.intake.setting_aside import aside_of, without_set_aside
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Done, Event, Relocated
from feedgate.ledger.records import Author, Delivery, Move, OpenWork
from feedgate.ledger.routes import publish_routes
from feedgate.ledger.state import FeedState
from feedgate.loading.notes import mark_changed
from feedgate.outbox.box import Outbox
from feedgate.store import layout
from feedgate.store.protocol import ObjectInfo, SourceChangedError

MARKER_SUFFIX = ".decision"


def commit_decision(
    workspace: Workspace, feed: str, by: Author, decide: Callable[[FeedState], Sequence[Event]]
) -> FeedState:
    """Commit a person's decision and carry it out. It waits for no lease, so a huge file cannot delay it."""
    if not decide(state := workspace.ledger.state(feed)):  # A refusal should leave nothing behind.
        return state
    # If this process dies after the commit, the marker brings a worker to finish.
    marker = f"{layout.WORK}{feed}/{uuid.uuid4().hex}{MARKER_SUFFIX}"
    workspace.store.write(marker, b"")
    state = workspace.ledger.commit(feed, by, decide)
    mine = [number for number, work in state.open.items() if not work.moves]
    state = finish(workspace, state, by, mine)
    workspace.store.delete(marker)
    return state


def finish(
    workspace: Workspace,
    state: FeedState,
    by: Author,
    entries: Collection[int],
    clean_files: Mapping[str, Path] | None = None,
) -> FeedState:
    """Carry out those open entries, and checkpoint. `clean_files` saves reading their files again."""
    if entries:
        works = [state.open[number] for number in entries]
        moves = {delivery_id: move for work in works for delivery_id, move in work.moves.items()}
        touched = {delivery_id for work in works for delivery_id in work.deliveries}

        contract_changed = any(work.contract_changed for work in works)
        copied: dict[str, ObjectInfo] = {}  # Sources, by their destinations.

        def settle(delivery_id: str) -> None:
            # The clean file goes first: a file seen in processed/ has its rows in clean/.
            if delivery_id in touched:
                _settle_clean_file(workspace, state, delivery_id, (clean_files or {}).get(delivery_id))
            if (move := moves.get(delivery_id)) and (
                key := _copy_out(workspace, state, by, delivery_id, move)
            ):
                copied[key] = move.source

        if touched or contract_changed:
            publish_schema(workspace, state)
        if contract_changed and any(version.contract.patterns for version in state.versions):
            publish_routes(workspace.store, state.contract)
        if contract_changed:
            publish_references(workspace.store, state)
        side_by_side(settle, {*touched, *moves})
        workspace.store.finish_moves(copied)
        if touched:
            mark_second_looks(workspace.store, state, touched)
        if touched or contract_changed:
            mark_changed(workspace.store, workspace.settings, state, touched)
        side_by_side(Outbox(workspace.store).post, (message for work in works for message in work.messages))
        state = _append_done(workspace, state, by, entries, touched)
        workspace.store.delete_all([move.work_copy.key for move in moves.values()])
    workspace.ledger.checkpoint(state)
    return state


def _append_done(
    workspace: Workspace, state: FeedState, by: Author, entries: Collection[int], touched: set[str]
) -> FeedState:
    done = Done(entries=tuple(entries))
    while not (finished := workspace.ledger.append(state, by.but(at=workspace.now()), [done])):
        before, state = state, workspace.ledger.state(state.feed)
        # A clean file written late must not undo a withdrawal, or a newer reading, that came meanwhile.
        for delivery_id in touched:
            if _clean_file_of(before.deliveries[delivery_id]) != _clean_file_of(
                state.deliveries[delivery_id]
            ):
                _settle_clean_file(workspace, state, delivery_id, None)
    return finished


def _clean_file_of(delivery: Delivery) -> int | None:
    return delivery.last.entry if delivery.is_live else None


def _settle_clean_file(workspace: Workspace, state: FeedState, delivery_id: str, ready: Path | None) -> None:
    delivery, key = state.deliveries[delivery_id], layout.clean_key(state.feed, delivery_id)
    aside_key = layout.set_aside_key(state.feed, delivery_id)

    def store(clean_file: Path) -> None:
        if delivery.set_aside:
            workspace.store.write(aside_key, aside_of(clean_file))
        workspace.store.write(key, clean_file)

    if not (delivery.is_live and delivery.set_aside) and _may_have_set_aside(state, delivery):
        workspace.store.delete(aside_key)
    if not delivery.is_live:
        workspace.store.delete(key)
    elif ready:
        store(ready)
    else:
        move = state.open.get(delivery.last.entry, OpenWork()).moves.get(delivery_id)
        places = (move.work_copy.key, delivery.key, move.source.key) if move else (delivery.key,)
        if (source := next(filter(workspace.store.stat, places), None)) is None:
            return  # Someone has removed its bytes. Waiting for them would stop the feed for good.
        contract = state.version(delivery.last.contract_version or 1).contract
        with scratch_folder() as scratch:
            with clean.read_stored(workspace, contract, source, for_parquet=True) as reading:
                written = clean.write_clean(reading, contract, scratch / "clean.parquet")
                if delivery.set_aside:
                    results = workspace.ledger.verdict(state.feed, delivery).rules
                    written = without_set_aside(reading, written, results)
            store(written)


def _may_have_set_aside(state: FeedState, delivery: Delivery) -> bool:
    """Saves a request for a file that has passed only once, or under no such rule."""
    if delivery.is_live and len(delivery.attempts) == 1:
        return False
    contracts = (state.version(a.contract_version).contract for a in delivery.attempts if a.contract_version)
    return any(rule.action == "set_aside" for contract in contracts for rule in contract.rules)


def _copy_out(workspace: Workspace, state: FeedState, by: Author, delivery_id: str, move: Move) -> str | None:
    """Gives the destination once it has the bytes, and the source may go."""
    store, destination = workspace.store, state.deliveries[delivery_id].key
    if destination == move.source.key:
        return None
    try:
        while not (
            store.copy(move.work_copy, destination) or _same_bytes(workspace, move.work_copy.key, destination)
        ):
            destination = _relocate(workspace, state.feed, by, delivery_id, destination)
    except SourceChangedError:
        # Work copies are dropped only after `done`, so another worker should have finished this entry.
        if move not in workspace.ledger.state(state.feed).moves():
            return None
        # No one has: a person or a lifecycle rule removed the copy. The source has the same bytes.
        if not store.stat(destination):
            try:
                store.copy(move.source, destination)
            except SourceChangedError:
                return None
        elif not (store.stat(move.source.key) and _same_bytes(workspace, move.source.key, destination)):
            return None
    return destination


def _same_bytes(workspace: Workspace, first: str, second: str) -> bool:
    if (info := workspace.store.stat(second)) is None or info.unreadable:
        return False
    with workspace.store.fetch(first) as one, workspace.store.fetch(second) as other:
        return filecmp.cmp(one, other, shallow=False)


def _relocate(workspace: Workspace, feed: str, by: Author, delivery_id: str, taken: str) -> str:
    def decide(state: FeedState) -> list[Event]:
        if state.deliveries[delivery_id].key != taken:
            return []
        recorded = {delivery.key for delivery in state.deliveries.values()}
        return [Relocated(id=delivery_id, key=free_key(workspace.store, taken, recorded))]

    return workspace.ledger.commit(feed, by, decide).deliveries[delivery_id].key
