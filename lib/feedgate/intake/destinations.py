"""A free name in `processed/` or `failed/`."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count

from feedgate.ledger.events import Judged
from feedgate.store import layout
from feedgate.store.protocol import Store


def destinations_for(store: Store, verdicts: Sequence[Judged], recorded: Iterable[str]) -> dict[str, str]:
    """Where each file belongs, by delivery id. One that lies in the right prefix stays as it is."""
    places = {verdict.arrival.id: verdict.key for verdict in verdicts}
    taken, wanted = set(recorded), {}
    for verdict in verdicts:
        place = "failed" if verdict.outcome == "failed" else "processed"
        if layout.place_of(verdict.key) != place:
            wanted[verdict.arrival.id] = f"{place}/{layout.path_of(verdict.key)}"
    while wanted:
        tried = {}
        for delivery_id, key in wanted.items():
            taken.add(candidate := next(_candidates(store, key, taken)))
            tried[candidate] = delivery_id
        places |= {delivery_id: key for key, delivery_id in tried.items()}
        wanted = {tried[key]: wanted[tried[key]] for key in store.stat_all(tried)}
    return places


def free_key(store: Store, wanted: str, recorded: Container[str] = ()) -> str:
    """A recorded key is never used again, even if its file is gone: its history would point at other bytes."""
    return next(key for key in _candidates(store, wanted, recorded) if store.stat(key) is None)


def _candidates(store: Store, wanted: str, taken: Container[str]) -> Iterator[str]:
    return (key for number in count(1) if (key := _numbered(store, wanted, number)) not in taken)


def _numbered(store: Store, key: str, number: int) -> str:
    if number == 1 and store.accepts(key):
        return key
    shortened = (layout.with_suffix(key, number, cut) for cut in count())
    return next(candidate for candidate in shortened if store.accepts(candidate))
