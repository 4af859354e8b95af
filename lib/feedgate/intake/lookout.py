"""Tells a watcher when to look at `incoming/`: often after news, and seldom where looking costs money."""

import time

from feedgate.intake.workspace import Workspace

NAP_SECONDS = 0.5
BILLED_SECONDS = 10.0
QUEUE_SECONDS = 60.0  # No event tells that a back-off has ended, or that a feed was unpaused.
_SLOWING = 1.5


class Lookout:
    """Ask `is_time` after each `nap`. Close it when done."""

    def __init__(self, workspace: Workspace) -> None:
        settings = workspace.settings
        billed = BILLED_SECONDS if workspace.store.bills_requests else NAP_SECONDS
        self._idle_pause = settings.airflow.watch_seconds or billed
        self.nap = self._pause = min(NAP_SECONDS, self._idle_pause)
        self._looked_at = float("-inf")
        self._events = None
        if settings.s3.queue_url:
            from feedgate.services.sqs import BucketEvents

            self._events = BucketEvents(
                settings.s3, workspace.store.url("incoming/"), workspace.aws_session()
            )
            self._events.start()

    def is_time(self, now: float | None = None) -> bool:
        now, longest = time.monotonic() if now is None else now, self._idle_pause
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

    def note_news(self) -> None:
        """Files come in bursts."""
        self._pause = self.nap

    def close(self) -> None:
        if self._events:
            self._events.stop()
