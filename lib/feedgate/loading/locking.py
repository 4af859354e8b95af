"""Takes PostgreSQL tables and views from their readers, who all queue behind a lock that is waited for."""

import time
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from feedgate.loading.errors import LoadUnavailableError
from feedgate.loading.relations import View

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

READER_PATIENCE = 60.0
_QUEUE_MS = 500  # It ends before the server would pick a reader in a deadlock.
_VACUUM_PATIENCE_MS = 3000  # Autovacuum gives way after a second.


def try_lock(server: "Postgres", tables: str, views: Sequence[View], attempt: int = 0) -> bool:
    """Sets the savepoint `locking`, and leaves a short `lock_timeout` with the locks. `views`: lowest first."""
    server.run(f"SAVEPOINT locking; SET LOCAL lock_timeout = {_VACUUM_PATIENCE_MS}")
    try:
        server.run(f"LOCK TABLE {tables} IN SHARE UPDATE EXCLUSIVE MODE")
        server.run(f"SET LOCAL lock_timeout = {1 + _QUEUE_MS * 2**attempt // (len(views) + 2)}")
        for view in reversed(views):  # In the order that readers lock. LOCK would take all that a view reads.
            server.run(f"ALTER VIEW {view.name} OWNER TO {view.owner}")
        server.run(f"LOCK TABLE {tables}")
    except LoadUnavailableError:  # A lost connection fails again here.
        server.run("ROLLBACK TO SAVEPOINT locking")
        return False
    return True


def lock(server: "Postgres", table: str, views: Sequence[View]) -> None:
    """Waits longer each time, and lets the readers who have queued pass in between."""
    give_up = time.monotonic() + READER_PATIENCE
    for attempt in count():
        if try_lock(server, table, views, attempt):
            break
        if time.monotonic() > give_up:
            raise LoadUnavailableError(
                f"A reader has held {table} for too long, and its columns must change. "
                "Retry when that transaction has ended."
            )
        _pause()
    server.run("SET LOCAL lock_timeout TO DEFAULT")


def _pause() -> None:
    time.sleep(1)
