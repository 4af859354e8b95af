"""Runs a contract's rules over a delivery, with the other deliveries and feeds that they look in."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, time, timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from feedgate.contracts.model import Contract
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.scratch import scratch_folder
from feedgate.intake import clean
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Arrival, Delivery
from feedgate.reading.reader import Reading
from feedgate.store import layout
from feedgate.store.protocol import SourceChangedError, StoreUnavailableError

if TYPE_CHECKING:
    from feedgate.contracts.rules.engine import Engine

_FETCH_THREADS = 8
_LINES_KEPT = 5


class Examiner:
    """For one thread. It costs nothing until a rule runs, and fetches each clean file once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resources = workspace, ExitStack()
        self._fetched: dict[tuple[str, str, int], Path | None] = {}
        self.state_of = cache(workspace.ledger.state)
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
        results = self.run(contract, rows, arrival, others)
        firsts = [positions.unpack(result.rows)[:_LINES_KEPT] for result in results]
        wanted = np.unique(np.concatenate(firsts))
        lines = reading.lines(wanted)
        return tuple(
            result.but(lines=tuple(lines[np.searchsorted(wanted, first)].tolist()))
            for result, first in zip(results, firsts, strict=True)
        ), rows

    def run(
        self,
        contract: Contract,
        rows: Path,
        arrival: Arrival,
        others: Sequence[Delivery],
        as_of: datetime | None = None,
    ) -> tuple[RuleResult, ...]:
        """Ages count up to the delivery's own time unless told otherwise, so a later attempt agrees."""
        from feedgate.contracts.rules.engine import Surroundings

        zone, is_snapshot = self._workspace.settings.timezone, contract.policy.files_are == "snapshots"
        day_end = datetime.combine(arrival.data_date + timedelta(days=1), time(), zone)
        older = [other for other in others if other.arrival.age_order < arrival.age_order]
        newer = [other for other in others if other.arrival.age_order > arrival.age_order]

        def rows_of_feed(feed: str) -> list[Path]:
            if feed == contract.feed:
                return [rows, *self.clean_files(feed, [] if is_snapshot else others)]
            return self.clean_files(feed, self.state_of(feed).current())

        around = Surroundings(
            as_of=as_of or min(arrival.arrived_at, day_end),
            timezone=zone.key,
            earlier=partial(self.clean_files, contract.feed, older),
            later=partial(self.clean_files, contract.feed, newer),
            rows_of_feed=rows_of_feed,
            optional=contract.column_names,
            is_snapshot=is_snapshot,
        )
        return self._engine.run(contract.rules, rows, around)

    def clean_files(self, feed: str, deliveries: Sequence[Delivery]) -> list[Path]:
        """Those that a lifecycle rule has removed are left out: their rows are no longer in the feed."""
        places = {d.id: (feed, d.id, d.last.entry) for d in deliveries if d.id not in self.unstored}
        if wanted := [place for place in places.values() if place not in self._fetched]:
            with ThreadPoolExecutor(_FETCH_THREADS) as pool:
                self._fetched |= zip(wanted, pool.map(self._fetch, wanted), strict=True)
        paths = (self._fetched[places[d.id]] if d.id in places else self.unstored[d.id]() for d in deliveries)
        return [path for path in paths if path]

    def _fetch(self, place: tuple[str, str, int]) -> Path | None:
        feed, delivery_id, _ = place
        fetch = partial(self._workspace.store.fetch, layout.clean_key(feed, delivery_id))
        try:
            return self._resources.enter_context(fetch())
        except SourceChangedError:
            if any(
                delivery_id in work.deliveries for work in self._workspace.ledger.state(feed).open.values()
            ):
                raise StoreUnavailableError(
                    f"A rule needs rows of {feed} that are still being written. Try again in a moment."
                ) from None
        try:  # It may have been written between the two looks.
            return self._resources.enter_context(fetch())
        except SourceChangedError:
            return None
