"""Fills an index in the background, and keeps it fresh for as long as someone is looking."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from feedgate.core.errors import FeedgateError
from feedgate.core.feed_names import check_feed_name
from feedgate.ledger.index import Index
from feedgate.ledger.log import Ledger
from feedgate.store.layout import PLACES

_IDLE_AFTER = 60.0
_STALE_AFTER = 5.0
_REST_FACTOR = 10  # A slow chore rests ten times as long as it ran, so a huge prefix is listed rarely.
_PROBES_A_ROUND = 20

logger = logging.getLogger(__name__)


@dataclass
class _Chore:
    work: Callable[[], None]
    every: float
    due: float = 0.0

    def run_if_due(self) -> None:
        if (started := time.monotonic()) >= self.due:
            self.work()
            ended = time.monotonic()
            self.due = ended + max(self.every, _REST_FACTOR * (ended - started) if self.due else 0)


class Refresher:
    """Two threads, so that listing a large `processed/` never delays news of the feeds."""

    def __init__(self, ledger: Ledger, index: Index) -> None:
        self._ledger, self._index = ledger, index
        self._started_at = time.monotonic()
        self._fresh_at = self._looked_at = float("-inf")
        self._changed = threading.Condition()
        self._unprobed: list[str] = []
        self._stopped = False
        self._errors: dict[str, FeedgateError] = {}
        quick = [_Chore(self._refresh_feeds, 1), _Chore(partial(index.refresh_place, "incoming"), 1)]
        slow = [
            _Chore(partial(index.refresh_place, "failed"), 10),
            _Chore(partial(index.refresh_place, "processed"), 30),
            _Chore(self._probe_some_logs, 15),
        ]
        for name, chores in (("quick", quick), ("slow", slow)):
            threading.Thread(target=self._run, args=(name, chores), name=f"index {name}", daemon=True).start()

    @property
    def error(self) -> FeedgateError | None:
        """Why the last refresh failed, if it did."""
        return next(iter(self._errors.copy().values()), None)

    def look(self, patience: float) -> bool:
        """Wakes the refresher and waits for it, if it has been idle. False while the first load goes on."""
        with self._changed:
            self._looked_at = time.monotonic()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._errors or self._is_fresh(), patience)
        return "incoming" in self._index.listed

    def catch_up(self, feed: str | None) -> None:
        """Now, for someone who has followed a link: what it tells of may be newer than the last refresh."""
        with suppress(FeedgateError):  # The next refresh reports a store that is down.
            self._index.refresh_feeds()
            if feed:  # Its checkpoint is written only after its files have moved.
                self._index.probe_logs([check_feed_name(feed)])

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _is_fresh(self) -> bool:
        # On a first load, give the other prefixes a moment too: a small store should never show half.
        is_whole = (
            len(self._index.listed) == len(PLACES) or time.monotonic() > self._started_at + _STALE_AFTER
        )
        return is_whole and self._fresh_at > self._looked_at - _STALE_AFTER

    def _is_wanted(self, name: str) -> bool:
        is_turn = name == "quick" or "incoming" in self._index.listed  # Records first, then strangers.
        is_first_load = len(self._index.listed) < len(PLACES) and not self._errors
        return self._stopped or (
            is_turn and (is_first_load or time.monotonic() - self._looked_at < _IDLE_AFTER)
        )

    def _run(self, name: str, chores: list[_Chore]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(partial(self._is_wanted, name))
                if self._stopped:
                    return
            try:
                for chore in chores:
                    chore.run_if_due()
                self._errors.pop(name, None)
                if name == "quick":
                    self._fresh_at = time.monotonic()
            except FeedgateError as error:
                self._errors[name] = error
            except Exception:
                logger.exception("The index could not be refreshed.")
                self._errors[name] = FeedgateError("The list of files could not be refreshed; see the log.")
            with self._changed:
                self._changed.notify_all()
            time.sleep(2 if name in self._errors else 0.25)

    def _refresh_feeds(self) -> None:
        if self._index.listed:
            return self._index.refresh_feeds()
        # The first load makes millions of objects that live for good and hold no cycles. Walking them would
        # double its time, and then stop a page for a second now and again.
        gc.disable()
        try:
            return self._index.refresh_feeds()
        finally:
            gc.freeze()
            gc.enable()

    def _probe_some_logs(self) -> None:
        """A writer that died after its commit left no checkpoint to tell of it."""
        self._unprobed = self._unprobed or self._ledger.feeds()
        some, self._unprobed = self._unprobed[:_PROBES_A_ROUND], self._unprobed[_PROBES_A_ROUND:]
        self._index.probe_logs(some)
