"""Circuit breakers that need a person, and their overrides. A breaker whose check passes leaves no record."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import ValidationError

from feedgate.core.record import Record
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Author
from feedgate.store import layout
from feedgate.store.protocol import Store

Kept = TypeVar("Kept", bound=Record)


class Check(Record):
    """What a breaker asks."""

    kind: Literal["feed", "sql", "monte_carlo"]
    feed: str | None = None
    rule: str | None = None  # The name of a feed's rule, or the id of a Monte Carlo one.
    connection: str | None = None

    @property
    def words(self) -> str:
        if self.kind == "feed":
            return f"the rule “{self.rule}” of {self.feed}" if self.rule else f"the feed {self.feed}"
        return f"a query on {self.connection}" if self.kind == "sql" else f"the Monte Carlo rule {self.rule}"


class Finding(Record):
    """What a check found. It goes to logs and XCom, so it quotes no cell."""

    outcome: Literal["passed", "breach", "error", "timed_out"]
    reasons: tuple[str, ...] = ()


class Breaker(Record):
    """Stored: a new field needs a default."""

    dag_id: str
    task_id: str
    map_index: int = -1
    run_id: str  # The last run that came to it.
    check: Check
    blocks: tuple[str, ...]  # The tasks downstream of it.
    finding: Finding
    since: datetime
    checked_at: datetime
    failed_open: bool = False  # Its check could not run, and the pipeline went on.
    stopped_run: bool = True  # That run waits to be tried again.

    @property
    def id(self) -> str:
        """With the check in it, so that a task whose feed is templated has one breaker for each."""
        return digest(repr((self.dag_id, self.task_id, self.map_index, self.check.words)))


class Override(Record):
    """An object of its own, so that a task and a steward never write over each other."""

    by: Author
    until: datetime
    reason: str


class Breakers:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> Iterator[Breaker]:
        ids = [info.key.removeprefix(layout.BREAKERS) for info in self._store.list(layout.BREAKERS)]
        with ThreadPoolExecutor(8) as pool:
            return filter(None, pool.map(self.get, ids))

    def get(self, breaker_id: str) -> Breaker | None:
        return self._read(layout.BREAKERS + breaker_id, Breaker)

    def put(self, breaker: Breaker) -> None:
        self._store.write(layout.BREAKERS + breaker.id, breaker.model_dump_json().encode())

    def remove(self, breaker_id: str) -> None:
        self._store.delete(layout.BREAKERS + breaker_id)

    def override_of(self, breaker_id: str, now: datetime) -> Override | None:
        override = self._read(layout.OVERRIDES + breaker_id, Override)
        return override if override and now < override.until else None

    def set_override(self, breaker_id: str, override: Override | None) -> None:
        if override:
            self._store.write(layout.OVERRIDES + breaker_id, override.model_dump_json().encode())
        else:
            self._store.delete(layout.OVERRIDES + breaker_id)

    def _read(self, key: str, kind: type[Kept]) -> Kept | None:
        with suppress(ValidationError):  # Its task writes it again at its next run.
            if blob := self._store.read(key):
                return kind.model_validate_json(blob.data)
        return None
