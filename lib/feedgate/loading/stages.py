"""The three stages of one load. Each is safe to repeat, and to be killed at any point."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, cast

from feedgate.core.errors import FeedgateError
from feedgate.ledger.identity import digest
from feedgate.ledger.log import Ledger
from feedgate.ledger.state import FeedState
from feedgate.loading import catalog, feed_plan, notes, parts, publishing
from feedgate.loading.catalog import Connections, Load
from feedgate.loading.columns import united
from feedgate.loading.errors import (
    LoadError,
    LoadUnavailableError,
    ReconciliationError,
    StaleSnapshotError,
    explained,
)
from feedgate.loading.records import Column, Published, Snapshot, Stage, Status, TableState
from feedgate.loading.sources import Source, open_source, rendered
from feedgate.loading.staging import Staging
from feedgate.loading.tables import Tables
from feedgate.loading.targets import PostgresTarget, open_target
from feedgate.settings import Settings

if TYPE_CHECKING:
    from feedgate.loading.postgres_source import PostgresSource

_SETTLE_SECONDS = 10.0
_PROGRESS_SECONDS = 0.5


class Stages:
    """For whoever holds the load's lease. The lease only saves work: the target's own record keeps it right."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        load: Load,
        now: Callable[[], datetime],
        connections: Connections | None = None,
    ) -> None:
        self._settings, self._ledger, self._store, self._load, self._now = (
            settings,
            ledger,
            ledger.store,
            load,
            now,
        )
        self._loads, self._connections = catalog.configured(settings), connections
        self._log_number = 0
        # Two deployments may share a source or a target, so the store is part of their work tables' names.
        self._mark = digest(f"{catalog.store_identity(settings)} {load.name}")[:12]
        self.status = notes.read_status(self._store, load.name) or Status(name=load.name, at=now())

    def resumes_at(self) -> Stage | None:
        """The next stage of a run that has its snapshot. None if there is no such run."""
        if self.status.next_stage in ("stage", "publish") and self._pending():
            return self.status.next_stage
        return None

    def _pending(self) -> Snapshot | None:
        snapshot = notes.read_snapshot(self._store, self._load.name)
        return snapshot if snapshot and snapshot.definition == self._load.definition else None

    def run(self, stage: Stage) -> None:
        """Raises what stopped it, after noting that in the status."""
        self._note(stage=stage, state="running", error="", retryable=False)
        try:
            {"freeze": self._freeze, "stage": self._stage, "publish": self._publish}[stage]()
        except Exception as cause:
            error = explained(cause)
            with suppress(FeedgateError):  # The store may be what failed.
                self._note_failure(error)
        else:
            return self._note(state="done")
        raise error  # Outside the handler: a library's message can quote a cell.

    def _note_failure(self, error: FeedgateError) -> None:
        stage = self.status.stage
        if isinstance(error, StaleSnapshotError):
            notes.delete_snapshot(self._store, self._load.name)
            stage = "freeze"
        elif isinstance(error, ReconciliationError):
            stage = "stage"
        self._note(stage=stage, state="failed", error=str(error), retryable=error.retryable)
        if self._load.feed and not error.retryable:  # It waits for a person, or for the feed's next change.
            notes.clear_due(self._store, self._load.feed, self._log_number)

    def _note(self, **changes: object) -> None:
        self.status = self.status.but(at=self._now(), **changes)
        notes.write_status(self._store, self.status)

    def _freeze(self) -> None:
        load = self._load
        self._note(frozen_at=None, rows=0, chunks=0, rows_staged=0, chunks_staged=0, warnings=())
        notes.delete_snapshot(self._store, load.name)
        state = self._settled_feed() if load.feed else None
        with self._tables() as tables:
            tables.drop_staging()
            table, has_final = tables.state(), tables.has_final()
            hashing = tables.target.server.hashing if isinstance(tables.target, PostgresTarget) else None
        empty = Snapshot(
            id=uuid.uuid4().hex[:16],
            at=self._now(),
            definition=load.definition,
            base=table.snapshot if table else None,
            columns=(),
            chunks=(),
        )
        snapshot = (
            self._freeze_feed(empty, state, table) if state else self._freeze_query(empty, table, hashing)
        )
        if snapshot:
            snapshot = snapshot.but(is_whole=_is_whole(load, snapshot, has_final))
            notes.write_snapshot(self._store, load.name, snapshot)
            self._note(frozen_at=snapshot.at, rows=snapshot.rows, chunks=len(snapshot.chunks))

    def _settled_feed(self) -> FeedState:
        """The feed at a log number at which `clean/` is what the log says."""
        give_up = time.monotonic() + _SETTLE_SECONDS
        while True:
            state = self._ledger.state(self._load.name)
            if not any(work.deliveries for work in state.open.values()):
                self._log_number = state.number
                catalog.check_feed_table(self._settings, state.contract)
                return state
            if time.monotonic() > give_up:
                raise LoadUnavailableError(
                    "The feed's files are still being written. It will be tried again."
                )
            time.sleep(0.1)

    def _freeze_feed(self, empty: Snapshot, state: FeedState, table: TableState | None) -> Snapshot | None:
        plan = feed_plan.plan(state, self._load, table)
        try:
            columns, files = feed_plan.describe(self._store, state.contract, plan.add, table)
        except feed_plan.MissingCleanFileError:
            if self._ledger.state(state.feed).number == state.number:
                raise
            raise StaleSnapshotError("The feed changed while it was read. It will be tried again.") from None
        if table and not (
            plan.add or plan.remove or plan.rebuild or feed_plan.needs_other_columns(table, columns)
        ):
            self._conclude(table.but(frozen_at=empty.at), state.number)
            return None
        return empty.but(
            columns=columns,
            chunks=parts.packed(files, self._load.chunk_rows),
            log_number=state.number,
            deliveries=plan.deliveries,
            remove=plan.remove,
            rebuild=plan.rebuild,
        )

    def _freeze_query(self, empty: Snapshot, table: TableState | None, hashing: str | None) -> Snapshot:
        load, settings = self._load, self._load.settings
        assert settings is not None
        catalog.rules_of(load)  # A wrong rule is told of before the work, and not after it.
        query = rendered(load.name, settings, empty.at, table.frozen_at if table else None)
        database = self._loads.sources[settings.source]
        with self._source() as source:
            if database.read_only:
                folder, files = f"{notes.snapshot_folder(load.name)}{empty.id}", []
                columns: tuple[Column, ...] = ()
                for number, (rows, needed) in enumerate(source.read_query(query)):
                    columns = united(columns, needed)
                    if len(rows):
                        files.append(parts.write_part(self._store, f"{folder}-{number}.parquet", rows))
                return empty.but(columns=columns, chunks=parts.packed(files, load.chunk_rows))
            direct = False
            if hashing and database.dialect == "postgresql":
                postgres = cast("PostgresSource", source)
                direct = postgres.is_direct = postgres.server.hashing == hashing
            columns, chunks = source.make_snapshot(query, load.chunk_rows)
            return empty.but(columns=columns, chunks=chunks, direct=direct)

    def _stage(self) -> None:
        snapshot, noted_at = self._snapshot(), 0.0

        def on_progress(rows: int, chunks: int) -> None:
            nonlocal noted_at
            self.status = self.status.but(rows_staged=rows, chunks_staged=chunks)
            if time.monotonic() > noted_at + _PROGRESS_SECONDS:
                self._note()
                noted_at = time.monotonic()

        Staging(snapshot, self._store, self._tables, self._source, on_progress).run()

    def _publish(self) -> None:
        snapshot = self._snapshot()
        if (table := self._publish_staged(snapshot)) is None:
            self._stage()  # A crash of the target's server empties an unlogged staging table.
            if (table := self._publish_staged(snapshot)) is None:
                raise ReconciliationError("The staging table is gone. Retry, to copy the snapshot again.")
        if any(not chunk.pieces for chunk in snapshot.chunks) or not (snapshot.chunks or self._load.feed):
            with suppress(LoadError), self._source() as source:
                source.drop_snapshot()
        self._conclude(table, snapshot.log_number)
        notes.delete_snapshot(self._store, self._load.name)

    def _publish_staged(self, snapshot: Snapshot) -> TableState | None:
        """None if the staging table lacks chunks."""
        with self._tables() as tables:
            table = tables.state()
            if table is None or table.snapshot != snapshot.id:
                if not tables.is_staged(snapshot):
                    return None
                may_swap = tables.prepare_swap(snapshot)
                self._check(tables, snapshot)
                with tables.target.transaction(tables.final):
                    table = tables.state()  # Again, now that it is our turn.
                    if table is None or table.snapshot != snapshot.id:
                        if (table.snapshot if table else None) != snapshot.base:
                            raise StaleSnapshotError(
                                "The table has changed since this snapshot. Run the load again."
                            )
                        table = publishing.publish(tables, snapshot, table, may_swap)
            with suppress(LoadError):  # The table is loaded, and the next freeze tidies up too.
                tables.drop_staging(snapshot)
        return table

    def _check(self, tables: Tables, snapshot: Snapshot) -> None:
        if self._load.feed and feed_plan.is_overtaken(snapshot, self._ledger.state(self._load.feed)):
            raise StaleSnapshotError("A file was withdrawn or read again on its way. It will be tried again.")
        try:
            publishing.reconcile(tables, snapshot)
        except ReconciliationError:
            tables.drop_staging(snapshot)
            self.status = self.status.but(rows_staged=0, chunks_staged=0)
            raise
        if self._load.key:
            publishing.check_key(tables, snapshot)
        if self._load.settings and self._load.settings.rules:
            from feedgate.loading.rules import check_rules

            warnings = check_rules(self._settings, self._ledger, tables, snapshot)
            self.status = self.status.but(warnings=warnings)

    def _conclude(self, table: TableState, log_number: int) -> None:
        published = Published(
            at=self._now(),
            frozen_at=table.frozen_at,
            rows=table.rows,
            table=self._load.destination,
            definition=table.definition,
            log_number=log_number,
            deliveries=table.deliveries,
        )
        self._note(stage="publish", state="done", published=published)
        if self._load.feed:
            notes.clear_due(self._store, self._load.feed, log_number)

    def _snapshot(self) -> Snapshot:
        if (snapshot := self._pending()) is None:
            raise StaleSnapshotError("The load has no snapshot, or its settings have changed. Run it again.")
        self._log_number = snapshot.log_number
        return snapshot

    @contextmanager
    def _tables(self) -> Iterator[Tables]:
        name = self._load.target
        with open_target(name, catalog.reachable(name, self._loads.targets, self._connections)) as target:
            yield Tables(target, self._load, self._mark)

    def _source(self) -> AbstractContextManager[Source]:
        assert self._load.settings is not None
        name = self._load.settings.source
        table = f"feedgate_{self._load.name[:36]}_{self._mark[:8]}"
        return open_source(name, catalog.reachable(name, self._loads.sources, self._connections), table)


def _is_whole(load: Load, snapshot: Snapshot, has_final: bool) -> bool:
    if load.feed:
        return snapshot.rebuild and not load.key  # With a key, only the newest row of each is kept.
    return load.mode == "replace" or not has_final
