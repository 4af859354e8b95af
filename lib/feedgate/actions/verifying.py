"""Checks the ledger against the objects in the store."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError
from feedgate.core.threads import REQUEST_THREADS, side_by_side
from feedgate.core.words import counted
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store import layout
from feedgate.store.protocol import Store

_LARGE_BYTES = 64 * 1024**2
_LARGE_FILES_AT_ONCE = 4  # Each is fetched to disk.


@dataclass(frozen=True, slots=True)
class Finding:
    feed: str
    key: str
    message: str
    is_fault: bool = True  # Else it is only worth knowing.


def verify(
    workspace: Workspace, actor: Actor, on_feed: Callable[[int, int], None] | None = None
) -> list[Finding]:
    """Reads every log entry and every recorded file. The only thing that it writes is a rebuilt checkpoint."""
    actor.require(Role.ADMIN, "verify the store")
    feeds, findings = workspace.ledger.feeds(), list[Finding]()
    for done, feed in enumerate(feeds, 1):
        try:
            findings += _verify_feed(workspace, feed)
        except FeedgateError as error:
            findings.append(Finding(feed, f"{layout.LOGS}{feed}/", str(error)))
        if on_feed:
            on_feed(done, len(feeds))
    return findings


def _verify_feed(workspace: Workspace, feed: str) -> Iterator[Finding]:
    store, ledger = workspace.store, workspace.ledger
    names = (
        info.key.rpartition("/")[2].removesuffix(".json") for info in store.list(f"{layout.LOGS}{feed}/")
    )
    last = max((int(name) for name in names if name.isdecimal()), default=0)
    state = ledger.replay(feed)
    if state.number < last:
        message = "This entry is missing from the log. Restore it from a backup or an earlier version."
        yield Finding(feed, layout.entry_key(feed, state.number + 1), message)
        return
    if state.number and not ledger.checkpoint_agrees(state):
        ledger.checkpoint(state)
        yield Finding(feed, layout.HEADS + feed, "The checkpoint was rebuilt from the log.", is_fault=False)

    clean = {info.key for info in store.list(layout.clean_folder(feed)) if info.key.endswith(".parquet")}
    deliveries = [delivery for delivery in state.deliveries.values() if delivery.standing != "reassigned"]
    is_heavy = any(delivery.size > _LARGE_BYTES for delivery in deliveries)
    threads = _LARGE_FILES_AT_ONCE if is_heavy else REQUEST_THREADS
    found = side_by_side(lambda delivery: [*_verify_delivery(store, feed, delivery)], deliveries, threads)
    now = ledger.state(feed)  # Workers and stewards go on meanwhile: what they have touched proves nothing.
    is_at_rest = partial(_is_at_rest, state, now)
    for delivery, findings in zip(deliveries, found, strict=True):
        yield from findings if is_at_rest(delivery.id) else ()
    for key in sorted(clean - {layout.clean_key(feed, delivery.id) for delivery in state.live()}):
        if is_at_rest(key.rpartition("/")[2].removesuffix(".parquet")):
            yield Finding(
                feed, key, "No passed delivery has these rows, so readers count too many. Delete it."
            )
    if now.open:
        message = (
            f"{counted(len(now.open), 'log entry', 'log entries')} still to be carried out by the next run."
        )
        yield Finding(feed, f"{layout.LOGS}{feed}/", message, is_fault=False)


def _is_at_rest(before: FeedState, after: FeedState, delivery_id: str) -> bool:
    works = (*before.open.values(), *after.open.values())
    is_open = any(delivery_id in work.moves or delivery_id in work.deliveries for work in works)
    return not is_open and before.deliveries.get(delivery_id) == after.deliveries.get(delivery_id)


def _verify_delivery(store: Store, feed: str, delivery: Delivery) -> Iterator[Finding]:
    finding = partial(Finding, feed, delivery.key)
    try:
        if (info := store.stat(delivery.key)) is None:
            yield finding("It has been removed from the store. Its history is kept.", is_fault=False)
        elif info.archived and info.size == delivery.size:
            yield finding("It is archived, so only its size was checked.", is_fault=False)
        elif info.size != delivery.size or (
            delivery.sha256 and _sha256(store, delivery.key) != delivery.sha256
        ):
            yield finding(
                "Its bytes are not those that were judged. Restore it, or reprocess it as it is now."
            )
        if delivery.is_live:
            yield from _verify_clean_file(store, feed, delivery)
    except FeedgateError as error:
        yield finding(str(error))


def _verify_clean_file(store: Store, feed: str, delivery: Delivery) -> Iterator[Finding]:
    key, remedy = (
        layout.clean_key(feed, delivery.id),
        f"Write it again with: feedgate reprocess {delivery.id}",
    )
    if store.stat(key) is None:
        yield Finding(feed, key, f"The clean file of {delivery.key} is missing. {remedy}")
        return
    with store.fetch(key) as path:
        try:
            rows = pq.read_metadata(path).num_rows
        except (pa.ArrowInvalid, OSError):
            yield Finding(feed, key, f"The clean file is damaged. {remedy}")
            return
    if rows != delivery.passed_rows:
        yield Finding(feed, key, f"It has {counted(rows, 'row')}, not {delivery.passed_rows:,}. {remedy}")
    if delivery.set_aside and not store.stat(key := layout.set_aside_key(feed, delivery.id)):
        yield Finding(feed, key, f"The rows set aside from {delivery.key} are missing. {remedy}")


def _sha256(store: Store, key: str) -> str:
    with store.fetch(key) as path, path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
