"""A free name in `processed/` or `failed/`."""

from collections.abc import Container
from itertools import count

from feedgate.ledger.records import Outcome
from feedgate.store import layout
from feedgate.store.protocol import Store


def destination_for(store: Store, key: str, outcome: Outcome, recorded: Container[str]) -> str:
    """Where a file belongs. One that lies in the right prefix stays as it is."""
    place = "failed" if outcome == "failed" else "processed"
    if layout.place_of(key) == place:
        return key
    return free_key(store, f"{place}/{layout.path_of(key)}", recorded)


def free_key(store: Store, wanted: str, recorded: Container[str] = ()) -> str:
    """A recorded key is never used again, even if its file is gone: its history would point at other bytes."""
    candidates = (_numbered(store, wanted, number) for number in count(1))
    return next(key for key in candidates if key not in recorded and store.stat(key) is None)


def _numbered(store: Store, key: str, number: int) -> str:
    if number == 1 and store.accepts(key):
        return key
    shortened = (layout.with_suffix(key, number, cut) for cut in count())
    return next(candidate for candidate in shortened if store.accepts(candidate))
