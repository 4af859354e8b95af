"""Runs a contract's rules over a delivery, with the other deliveries and feeds that they look in."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from feedgate.contracts.model import Contract
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import LINES_KEPT, Rule, RuleResult
from feedgate.core.scratch import scratch_folder
from feedgate.core.threads import side_by_side
from feedgate.intake import clean
from feedgate.intake.key_files import KeyFiles
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Arrival, Delivery
from feedgate.ledger.state import FeedState
from feedgate.reading.reader import Reading
from feedgate.store import layout
from feedgate.store.protocol import SourceChangedError, StoreUnavailableError

if TYPE_CHECKING:
    from feedgate.contracts.rules.engine import Engine, Surroundings

_FETCH_THREADS = 8


class Examiner:
    """For one thread. It costs nothing until a rule runs, and fetches each clean file once."""

    def __init__(self, workspace: Workspace, *, keeps_keys: bool = False) -> None:
        """`keeps_keys` lets it store the key files that make later look-ups quick."""
        self._workspace, self._resources, self._keeps_keys = workspace, ExitStack(), keeps_keys
        self._keys: dict[tuple[str, tuple[str, ...]], KeyFiles] = {}
        self._fetched: dict[tuple[str, str, int], Path | None] = {}
        self.state_of = cache(workspace.ledger.state)
        self._current = cache(lambda feed: self.state_of(feed).current())
        # By delivery id: how to get the clean files of verdicts that are not in the store yet.
        self.unstored: dict[str, Callable[[], Path]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @cached_property
    def _engine(self) -> "Engine":
        from feedgate.contracts.rules.engine import Engine
        from feedgate.contracts.rules.sandbox import SqlLimits

        settings = self._workspace.settings.rules
        return self._resources.enter_context(Engine(SqlLimits(settings.sql_seconds, settings.sql_megabytes)))

    @cached_property
    def _scratch(self) -> Path:
        return self._resources.enter_context(scratch_folder())

    def new_path(self) -> Path:
        return self._scratch / f"{uuid.uuid4().hex}.parquet"

    def examine(
        self, reading: Reading, contract: Contract, arrival: Arrival, others: Sequence[Delivery]
    ) -> tuple[tuple[RuleResult, ...], Path]:
        """The results, with their first lines; and a Parquet file of every row read."""
        rows = clean.write_clean(reading, contract, self.new_path())
        [results] = with_lines(reading, [self.run(contract, rows, arrival, others)])
        return results, rows

    def run(
        self,
        contract: Contract,
        rows: Path,
        arrival: Arrival,
        others: Sequence[Delivery],
        as_of: datetime | None = None,
    ) -> tuple[RuleResult, ...]:
        """Ages count up to the delivery's own time unless told otherwise, so a later attempt agrees."""

        def earlier() -> list[Path]:
            older = [other for other in others if other.arrival.age_order < arrival.age_order]
            return self.clean_files(contract.feed, older)

        around = replace(
            self._around(contract, rows, others), earlier=earlier, as_of=as_of or self._end(arrival)
        )
        return self._engine.run(_in_force(contract), rows, around)

    def run_by_part(
        self, contract: Contract, rows: Path, parts: Sequence[Delivery], others: Sequence[Delivery]
    ) -> list[tuple[RuleResult, ...] | None]:
        """`rows` has those of `parts`, end to end. None for a part that must be run alone."""
        from feedgate.contracts.rules.engine import Part

        sizes = [Part(delivery.row_count, self._end(delivery.arrival)) for delivery in parts]
        return self._engine.run_by_part(
            _in_force(contract), rows, sizes, self._around(contract, rows, others)
        )

    def clean_files(self, feed: str, deliveries: Sequence[Delivery]) -> list[Path]:
        """Those that a lifecycle rule has removed are left out: their rows are no longer in the feed."""
        return list(filter(None, self.fetch_clean(feed, deliveries)))

    def fetch_clean(self, feed: str, deliveries: Sequence[Delivery]) -> list[Path | None]:
        places = {d.id: (feed, d.id, d.last.entry) for d in deliveries if d.id not in self.unstored}
        if wanted := [place for place in places.values() if place not in self._fetched]:
            paths = side_by_side(self._fetch_one_clean, wanted, _FETCH_THREADS)
            self._fetched |= zip(wanted, paths, strict=True)
        return [self._fetched[places[d.id]] if d.id in places else self.unstored[d.id]() for d in deliveries]

    def fetch(self, key: str) -> Path | None:
        try:
            return self._resources.enter_context(self._workspace.store.fetch(key))
        except SourceChangedError:
            return None

    def _fetch_one_clean(self, place: tuple[str, str, int]) -> Path | None:
        feed, delivery_id, _ = place
        if path := self.fetch(key := layout.clean_key(feed, delivery_id)):
            return path
        if any(delivery_id in work.deliveries for work in self._workspace.ledger.state(feed).open.values()):
            raise StoreUnavailableError(
                f"A rule needs rows of {feed} that are still being written. Try again in a moment."
            )
        return self.fetch(key)  # It may have been written between the two looks.

    def _end(self, arrival: Arrival) -> datetime:
        next_day = arrival.data_date + timedelta(days=1)
        return min(arrival.arrived_at, datetime.combine(next_day, time(), self._workspace.settings.timezone))

    def _around(self, contract: Contract, rows: Path, others: Sequence[Delivery]) -> "Surroundings":
        from feedgate.contracts.rules.engine import Surroundings

        def other_deliveries(keys: tuple[str, ...]) -> list[Path]:
            if contract.policy.files_are == "snapshots":
                return []
            return self._key_files(self._workspace.ledger.known_state(contract.feed), keys).covering(others)

        def rows_of_feed(feed: str, keys: tuple[str, ...]) -> list[Path]:
            if feed == contract.feed:
                return [rows, *other_deliveries(keys)]
            return self._key_files(self.state_of(feed), keys).covering(self._current(feed))

        return Surroundings(
            timezone=self._workspace.settings.timezone.key,
            other_deliveries=other_deliveries,
            rows_of_feed=rows_of_feed,
            optional=contract.column_names,
            names=contract.column_names,
        )

    def _key_files(self, state: FeedState, keys: tuple[str, ...]) -> KeyFiles:
        def merge(paths: Sequence[Path]) -> Path | None:
            path = self.new_path()
            return path if self._engine.merge(paths, keys, path) else None

        known = self._keys.get((state.feed, keys))
        if known is None or known.state is not state:
            known = KeyFiles(self._workspace.store, state, keys, self, merge if self._keeps_keys else None)
        self._keys[state.feed, keys] = known
        return known


def with_lines(
    reading: Reading, results: Sequence[Sequence[RuleResult]], starts: Sequence[tuple[int, int]] = ((0, 0),)
) -> list[tuple[RuleResult, ...]]:
    """Adds the first failing lines. For files end to end, `starts` has the rows and the lines before each."""
    firsts = [
        [positions.unpack(result.rows)[:LINES_KEPT] + rows_before for result in of_file]
        for of_file, (rows_before, _) in zip(results, starts, strict=True)
    ]
    wanted = np.unique(np.concatenate([positions.unpack(""), *chain.from_iterable(firsts)]))
    lines = reading.lines(wanted)
    return [
        tuple(
            result.but(lines=tuple((lines[np.searchsorted(wanted, rows)] - lines_before).tolist()))
            for result, rows in zip(of_file, first_rows, strict=True)
        )
        for of_file, first_rows, (_, lines_before) in zip(results, firsts, starts, strict=True)
    ]


def _in_force(contract: Contract) -> Sequence[Rule]:
    """Each snapshot repeats the last, so nothing is unique across them."""
    if contract.policy.files_are == "snapshots":
        return [rule.but(across_deliveries=False) for rule in contract.rules]
    return contract.rules
