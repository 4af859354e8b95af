"""Finds a feed's deliveries by content, period and age, so that judging a file does not walk its whole history."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime

from feedgate.ledger.records import Arrival, Delivery
from feedgate.ledger.state import FeedState


class Lookup:
    """It follows a `fork` as that changes, if it is told of each verdict with `add`."""

    def __init__(self, state: FeedState) -> None:
        self._deliveries = state.deliveries
        # Dictionaries, as sets that keep the order of the log.
        self._by_content = defaultdict[str | None, dict[str, None]](dict)
        self._by_period = defaultdict[tuple[str | None, tuple[int, ...]], dict[str, None]](dict)
        self._live = {delivery.id: delivery for delivery in state.live()}
        # Only those that have been live, so that thousands of held files need not be stepped over.
        self._by_age, self._aged = sorted(self._live, key=self._age_of), set(self._live)
        for delivery in state.deliveries.values():
            self._file(delivery)

    def add(self, delivery_id: str) -> None:
        self._file(self._deliveries[delivery_id])
        judged = self._deliveries[delivery_id]
        self._live.pop(delivery_id, None)
        if judged.is_live:
            self._live[delivery_id] = judged
            if delivery_id not in self._aged:
                self._aged.add(delivery_id)
                insort(self._by_age, delivery_id, key=self._age_of)
        for rival in self.covering_same_as(judged.arrival):
            if not rival.is_live:
                self._live.pop(rival.id, None)

    def live_except(self, ids: Iterable[str]) -> list[Delivery]:
        """Those that were added come last."""
        live = self._live.copy()
        for each in ids:
            live.pop(each, None)
        return list(live.values())

    def live_with(self, sha256: str | None) -> list[Delivery]:
        found = (self._deliveries[each] for each in self._by_content.get(sha256, ()))
        return [delivery for delivery in found if delivery.is_live and delivery.sha256 == sha256]

    def covering_same_as(self, arrival: Arrival) -> list[Delivery]:
        ids = self._by_period.get((arrival.period, arrival.sequence), ()) if arrival.period else ()
        return [self._deliveries[each] for each in ids]

    def older_than(self, arrival: Arrival | None) -> Iterator[Delivery]:
        """Those that are live, newest first. With None, all of them."""
        end = bisect_left(self._by_age, arrival.age_order, key=self._age_of) if arrival else len(self._by_age)
        found = (self._deliveries[self._by_age[position]] for position in reversed(range(end)))
        return (delivery for delivery in found if delivery.is_live)

    def latest(self) -> Delivery | None:
        return next(self.older_than(None), None)

    def _file(self, delivery: Delivery) -> None:
        arrival = delivery.arrival
        self._by_content[delivery.sha256][arrival.id] = None
        self._by_period[arrival.period, arrival.sequence][arrival.id] = None

    def _age_of(self, delivery_id: str) -> tuple[date, tuple[int, ...], datetime, str]:
        return self._deliveries[delivery_id].arrival.age_order
