"""Tells a watcher when to look at `incoming/`: often after news, and seldom where looking costs money."""

import time

from feedgate.intake.arrivals import list_incoming
from feedgate.intake.workspace import Workspace
from feedgate.store.protocol import ObjectInfo

NAP_SECONDS = 0.5
BILLED_SECONDS = 10.0
QUEUE_SECONDS = 60.0  # No event tells that a back-off has ended, or that a feed was unpaused.
_SLOWING = 1.5
# Seconds without a look. In a burst, listings and runs with nothing left to take would slow the workers.
_REST_A_LISTED_FILE, _REST_A_NEW_FILE, _LONGEST_REST = 0.001, 0.01, 5.0


class Lookout:
    """Call `look` after each `nap`. Close it when done."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, settings = workspace, workspace.settings
        billed = BILLED_SECONDS if workspace.store.bills_requests else NAP_SECONDS
        self._idle_pause = settings.airflow.watch_seconds or billed
        self.nap = self._pause = min(NAP_SECONDS, self._idle_pause)
        self._looked_at = self._resting_until = float("-inf")
        self._events = None
        if settings.s3.queue_url:
            from feedgate.services.sqs import BucketEvents

            self._events = BucketEvents(
                settings.s3, workspace.store.url("incoming/"), workspace.aws_session()
            )
            self._events.start()

    def look(self) -> dict[str, list[ObjectInfo]] | None:
        """The files in `incoming/` by feed, or None if it is not time yet."""
        if not self.is_time():
            return None
        files = list_incoming(self._workspace)
        self._rest(_REST_A_LISTED_FILE * sum(map(len, files.values())))
        return files

    def is_time(self, now: float | None = None) -> bool:
        now, longest = time.monotonic() if now is None else now, self._idle_pause
        if now < self._resting_until:
            return False
        if self._events and self._events.is_listening:
            longest = max(longest, QUEUE_SECONDS)
        if self._events and self._events.take_news():
            self.note_news()
        elif now - self._looked_at < min(self._pause, longest):
            return False
        else:
            self._pause = min(self._pause * _SLOWING, longest)
        self._looked_at = now
        return True

    def note_news(self, files: int = 0) -> None:
        """Files come in bursts. `files` is how many a run has just been started for."""
        self._pause = self.nap
        self._rest(_REST_A_NEW_FILE * files)

    def _rest(self, seconds: float) -> None:
        self._resting_until = max(self._resting_until, self._looked_at + min(seconds, _LONGEST_REST))

    def close(self) -> None:
        if self._events:
            self._events.stop()
