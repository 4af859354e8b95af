"""The trigger that starts a run when a file lands."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from feedgate.orchestration.announcements import Announcements

if TYPE_CHECKING:
    from feedgate.actions.workspace import Workspace
    from feedgate.intake.lookout import Lookout

_LONGEST_OUTAGE_PAUSE = 30.0
_REOPEN_SECONDS = 300.0  # Picks up a changed variable or connection.


class IncomingTrigger(BaseEventTrigger):
    """Never ends, and never raises: a restart would forget what it has announced."""

    def __init__(self) -> None:
        super().__init__()
        self._workspace: Workspace | None = None
        self._lookout: Lookout | None = None
        self._opened_at = 0.0
        self._outage_pause = 0.0

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{type(self).__module__}.{type(self).__name__}", {}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        announcements = Announcements()
        while True:
            # The triggerer's one loop serves every DAG, so neither imports nor requests may run on it.
            due, pause = await asyncio.to_thread(self._look)
            if due is not None and (news := announcements.take_news(due, time.monotonic())):
                if self._lookout:
                    self._lookout.note_news(len(news))
                yield TriggerEvent({"due": len(news)})  # type: ignore[no-untyped-call]
            await asyncio.sleep(pause)

    async def cleanup(self) -> None:
        self._close()

    def _close(self) -> None:
        if self._lookout:
            self._lookout.close()
        self._workspace = self._lookout = None

    def _look(self) -> tuple[list[str] | None, float]:
        """What is due, or None without a look; and how long to wait before the next look."""
        from feedgate.actions.ingest import survey
        from feedgate.core.actor import SYSTEM
        from feedgate.intake.faults import describe
        from feedgate.intake.lookout import Lookout
        from feedgate.orchestration.workspace import airflow_workspace

        try:
            if (
                not (self._workspace and self._lookout)
                or time.monotonic() - self._opened_at > _REOPEN_SECONDS
            ):
                self._close()
                self._workspace, self._opened_at = airflow_workspace(may_dispatch=False), time.monotonic()
                self._lookout = Lookout(self._workspace)
            if (files := self._lookout.look()) is None:
                return None, self._lookout.nap
            backlog = survey(self._workspace, SYSTEM, files)
        except Exception as error:
            self.log.warning("Cannot watch incoming/. %s", describe(error))
            self._close()
            self._outage_pause = min(max(self._outage_pause * 2, 1), _LONGEST_OUTAGE_PAUSE)
            return None, self._outage_pause
        self._outage_pause = 0
        # A feed with no files has unfinished work, which goes by the feed's name.
        due = [name for feed, files in backlog.items() for name in [file.id for file in files] or [feed]]
        return due, self._lookout.nap
