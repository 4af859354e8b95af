"""Notes which feeds are due a second look at the rows and files that their rules have stopped.

A repeat is one no longer once the rows that it repeated have left, and an orphan may find its value in the other
feed's next file. The change leaves a marker, so that finding the work costs one listing and no feed's log.
"""

from collections import defaultdict
from collections.abc import Collection

from feedgate.contracts.rules.model import Rule
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store import layout
from feedgate.store.protocol import Store

_ROWS_LEFT = "rows-left"


def publish_references(store: Store, state: FeedState) -> None:
    """Tells the feeds that this one looks in whom to tell of their changes."""
    for other in {rule.feed for rule in state.contract.rules if rule.feed}:
        store.write(f"{layout.REFERRERS}{other}/{state.feed}", b"")


def mark_second_looks(store: Store, state: FeedState, touched: Collection[str]) -> None:
    """After the clean files of `touched` are in place, and before the log says so: a crash loses no marker."""
    have_left = any(_may_have_lost_rows(state.deliveries[each]) for each in touched)
    if have_left and any(stopping_rules(state, delivery) for delivery in state.deliveries.values()):
        store.write(f"{layout.SECOND_LOOKS}{state.feed}/{_ROWS_LEFT}.{state.number}", b"")
    for info in store.list(f"{layout.REFERRERS}{state.feed}/"):
        if not (referrer := info.key.rpartition("/")[2]).startswith("."):
            store.write(f"{layout.SECOND_LOOKS}{referrer}/changed.{state.feed}.{state.number}", b"")


def due_markers(store: Store) -> dict[str, list[str]]:
    """Their keys, by feed. Each is to be deleted once its look has been taken."""
    found = defaultdict(list)
    for info in store.list(layout.SECOND_LOOKS):
        *_, feed, name = info.key.split("/")
        if not name.startswith("."):
            found[feed].append(info.key)
    return found


def says_rows_left(marker: str) -> bool:
    """Any other is about a feed that a reference looks in."""
    return marker.rpartition("/")[2].startswith(_ROWS_LEFT)


def stopping_rules(state: FeedState, delivery: Delivery) -> list[Rule]:
    """Those that stop the file, or some of its rows, for what is or is not in other files."""
    if not delivery.rules or not (delivery.is_held or (delivery.is_live and delivery.set_aside)):
        return []
    breached = {tally.rule for tally in delivery.rules if tally.outcome == "breached"}
    rules = state.version(delivery.last.contract_version or 1).contract.rules
    return [rule for rule in rules if rule.name in breached and rule.looks_around and rule.action != "warn"]


def _may_have_lost_rows(delivery: Delivery) -> bool:
    return not delivery.is_live or any(attempt.outcome == "passed" for attempt in delivery.attempts[:-1])
