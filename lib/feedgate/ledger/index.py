"""A table of every file, in memory, so that no page has to list a prefix or read a record for each file."""

from collections.abc import Container, Iterable, Sequence
from threading import RLock
from typing import Any

import duckdb
import pyarrow as pa

from feedgate.core.actor import Actor
from feedgate.core.database import connect_offline
from feedgate.core.feed_names import is_passed_over
from feedgate.core.threads import side_by_side
from feedgate.ledger.file_rows import TABLE, FileRow, row_of_delivery, row_of_object
from feedgate.ledger.format import LedgerError
from feedgate.ledger.identity import delivery_id
from feedgate.ledger.log import Ledger
from feedgate.ledger.memo import Memo
from feedgate.ledger.records import Delivery
from feedgate.ledger.routes import Routes, read_routes
from feedgate.ledger.state import FeedState
from feedgate.store import layout
from feedgate.store.protocol import ObjectInfo

_ROWS_AT_ONCE = 20_000  # Bounds the memory that a first load needs on its way.


class Index:
    """The table `files`, as in `file_rows`. Safe to share between threads."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._store = ledger, ledger.store
        self._database = connect_offline()
        self._database.execute(f"CREATE TABLE files ({TABLE})")
        self._lock = RLock()
        self._states: dict[str, FeedState] = {}
        self._head_versions: dict[str, str] = {}
        self._schema = self._database.table("files").to_arrow_table().schema
        self._recorded: dict[str, str] = {}  # The key of each delivery, by id.
        self._owners: dict[str, dict[str, str]] = {place: {} for place in layout.PLACES}  # The reverse.
        self._in_flux: dict[object, set[str]] = {}  # For each listing under way, the keys that have moved.
        self._unrecorded: dict[str, dict[str, ObjectInfo]] = {place: {} for place in layout.PLACES}
        self._routes = Routes()
        self.memo = Memo()
        self.revision = 0  # Grows with every change, so that a page can tell when to draw again.
        self.listed: set[layout.Place] = set()
        self.unreadable: dict[str, str] = {}  # Feeds whose log cannot be read, with the reason.

    def refresh(self) -> None:
        """Everything, now."""
        self.probe_logs(self._ledger.feeds())
        for place in layout.PLACES:
            self.refresh_place(place)

    def refresh_one(self, feed: str) -> None:
        """Enough for questions about that feed alone."""
        self.probe_logs([feed])
        elsewhere = self._ledger.keys_of_others(feed)
        for place in layout.PLACES:
            self.refresh_place(place, elsewhere)

    def refresh_feeds(self) -> None:
        """Reads on in the feeds whose checkpoint has changed."""
        heads = {info.key.removeprefix(layout.HEADS): info.version for info in self._store.list(layout.HEADS)}
        self.probe_logs(f for f in heads if not f.startswith(".") and heads[f] != self._head_versions.get(f))
        self._head_versions = heads

    def probe_logs(self, feeds: Iterable[str]) -> None:
        def read_on(feed: str) -> None:
            try:
                self._ledger.state(feed)
                self.unreadable.pop(feed, None)
            except LedgerError as error:  # One damaged log should not hide the other feeds.
                self.unreadable[feed] = str(error)

        side_by_side(read_on, feeds)
        self._take_in_states()

    def refresh_place(self, place: layout.Place, left_out: Container[str] = ()) -> None:
        """A file that moves during the listing may or may not be in it, so it proves nothing about those."""
        listing = object()
        with self._lock:
            self._take_in_states()
            self._in_flux[listing] = in_flux = self._moving_keys()
            unseen = set(self._owners[place])
        try:
            strangers, archived = {}, []
            for info in self._store.list(f"{place}/"):  # It may be long, so only what is odd is kept.
                if info.key in unseen:
                    unseen.remove(info.key)
                    archived += [info.key] * info.archived
                elif info.key not in left_out and not is_passed_over(layout.path_of(info.key)):
                    strangers[info.key] = info
            routes = read_routes(self._store) if strangers else self._routes
            with self._lock:
                self._take_in_states()
                owners, in_flux = self._owners[place], in_flux | self._moving_keys()
                if owners:
                    self._mark("gone", place, [owners[key] for key in unseen - in_flux])
                    self._mark("archived", place, [owners[key] for key in archived if key in owners])
                strangers = {
                    key: info for key, info in strangers.items() if key not in owners and key not in in_flux
                }
                self._replace_unrecorded(place, strangers, routes)
                self.revision += place not in self.listed
                self.listed.add(place)
        finally:
            with self._lock:
                del self._in_flux[listing]

    def states(self) -> dict[str, FeedState]:
        with self._lock:
            self._take_in_states()
            return {feed: state for feed, state in sorted(self._states.items()) if state.number}

    def listed_object(self, key: str) -> ObjectInfo | None:
        """As last listed, for a file that has no record."""
        return next((found[key] for found in self._unrecorded.values() if key in found), None)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self._lock:
            self._take_in_states()  # So that a page sees at once what its own process has just committed.
            return self._database.execute(sql, parameters).fetchall()

    def _take_in_states(self) -> None:
        with self._lock:
            changed: list[tuple[str, Delivery]] = []
            for feed, state in self._ledger.known_states().items():
                if (known := self._states.get(feed)) is not state:
                    earlier = known.deliveries if known else {}
                    changed += [(feed, d) for d in state.deliveries.values() if earlier.get(d.id) is not d]
                    self._states[feed] = state
                    self.revision += 1
                if len(changed) > _ROWS_AT_ONCE:
                    self._replace_deliveries(changed)
                    changed = []
            if changed:
                self._replace_deliveries(changed)

    def _replace_deliveries(self, changed: list[tuple[str, Delivery]]) -> None:
        rows = {d.id: row_of_delivery(feed, d) for feed, d in changed if d.standing != "reassigned"}
        for feed, delivery in changed:
            if delivery.standing == "reassigned" and delivery.id not in rows:
                # Until its new feed has judged it, it has no record.
                self._database.execute("DELETE FROM files WHERE id = ? AND feed = ?", [delivery.id, feed])
                if not self._database.execute("SELECT 1 FROM files WHERE id = ?", [delivery.id]).fetchall():
                    self._forget(delivery.id)
        for row in rows.values():
            if self._recorded.get(row.id) != row.key:
                self._forget(row.id)
                self._recorded[row.id], self._owners[row.place][row.key] = row.key, row.id
                self._unrecorded[row.place].pop(row.key, None)
                for keys in self._in_flux.values():
                    keys.add(row.key)
        self._insert([*rows.values()])

    def _forget(self, delivery_id: str) -> None:
        if key := self._recorded.pop(delivery_id, None):
            self._owners[key.partition("/")[0]].pop(key, None)
            for keys in self._in_flux.values():
                keys.add(key)

    def _replace_unrecorded(self, place: layout.Place, found: dict[str, ObjectInfo], routes: Routes) -> None:
        before = self._unrecorded[place]
        kept = (
            {key for key, info in before.items() if found.get(key) == info} if routes == self._routes else ()
        )
        if left := [key for key in before if key not in kept]:
            self._run_with("DELETE FROM files WHERE attempts = 0 AND key IN (FROM given)", key=left)
        fresh = (
            info for key, info in found.items() if key not in kept and delivery_id(info) not in self._recorded
        )
        self._insert([row_of_object(info, routes) for info in fresh])
        self._unrecorded[place] = found
        self.revision += found != before
        if routes != self._routes:
            self._routes = routes
            for other in set(layout.PLACES) - {place}:  # Their files may belong to other feeds now.
                infos = self._unrecorded[other].values()
                self._insert(
                    [row_of_object(i, routes) for i in infos if delivery_id(i) not in self._recorded]
                )

    def _moving_keys(self) -> set[str]:
        return {
            key
            for state in self._states.values()
            for work in state.open.values()
            for delivery_id, move in work.moves.items()
            for key in (move.source.key, state.deliveries[delivery_id].key)
        }

    def _insert(self, rows: Sequence[FileRow]) -> None:
        if rows:
            self._run_with(
                "DELETE FROM files WHERE id IN (SELECT id FROM given) "
                "OR attempts = 0 AND key IN (SELECT key FROM given); INSERT INTO files FROM given",
                **dict(zip(FileRow._fields, zip(*rows, strict=True), strict=True)),
            )

    def _mark(self, flag: str, place: str, ids: list[str]) -> None:
        self._database.execute(
            f"UPDATE files SET {flag} = false WHERE {flag} AND attempts > 0 AND place = ?", [place]
        )
        if ids:
            self._run_with(f"UPDATE files SET {flag} = true WHERE id IN (FROM given)", id=ids)

    def _run_with(self, sql: str, **columns: Sequence[object]) -> None:
        arrays = {name: pa.array(values, self._schema.field(name).type) for name, values in columns.items()}
        self._database.register("given", pa.table(arrays))
        try:
            self._database.execute(sql)
        finally:
            self._database.unregister("given")


class IndexView:
    """The index as one actor may see it: `files` has only the rows of their feeds."""

    def __init__(self, index: Index, actor: Actor) -> None:
        self._index, self._actor, self.memo = index, actor, index.memo

    def states(self) -> dict[str, FeedState]:
        return {feed: state for feed, state in self._index.states().items() if self._actor.covers(feed)}

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        patterns = (*self._actor.feeds, *self._actor.also_sees)
        if "*" not in patterns:
            tests = " OR ".join(f"feed GLOB {duckdb.ConstantExpression(pattern)}" for pattern in patterns)
            sql = f"WITH files AS (FROM main.files WHERE {tests or 'false'}) FROM ({sql})"
        return self._index.query(sql, parameters)

    def rows(self, where: str, parameters: Sequence[object] = ()) -> list[FileRow]:
        return [FileRow(*row) for row in self.query(f"SELECT * FROM files WHERE {where}", parameters)]
