"""Runs allowed DAGs from Python: trigger, wait, subscribe."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from feedgate.actions.runs import control, events
from feedgate.actions.runs.access import airflow_of, may_read
from feedgate.actions.runs.completing import record_finished_runs
from feedgate.actions.runs.control import WaitTimeoutError
from feedgate.actions.runs.events import Completion
from feedgate.actions.workspace import open_workspace
from feedgate.cli.launcher.local_airflow import with_running_airflow
from feedgate.core.actor import Actor, local_user
from feedgate.intake.faults import describe
from feedgate.services.airflow import DagPausedError, Run
from feedgate.settings import Settings, load_settings

__all__ = ["Completion", "DagPausedError", "Run", "Runs", "WaitTimeoutError"]

logger = logging.getLogger(__name__)


class Runs:
    """Reads `feedgate.toml` and the environment, unless it is given settings. Safe to share between threads."""

    def __init__(self, settings: Settings | None = None, actor: Actor | None = None) -> None:
        self._workspace = open_workspace(settings or with_running_airflow(load_settings()))
        self._actor = actor or local_user()

    def trigger(
        self, name: str, conf: Mapping[str, Any] | None = None, *, delay: float = 0, key: str | None = None
    ) -> Run:
        """`delay` is in seconds. The same request gives the same run while that goes on; with a `key`, always."""
        later = timedelta(seconds=delay)
        return control.trigger(self._workspace, self._actor, name, conf, delay=later, key=key).run

    def wait(self, run: Run, timeout: float | None = None) -> Completion:
        """A failed run is an answer too. Raises `WaitTimeoutError`, and the run goes on."""
        return control.wait(self._workspace, self._actor, run.dag_id, run.run_id, timeout)

    def unpause(self, name: str) -> None:
        control.set_paused(self._workspace, self._actor, name, False)

    @contextmanager
    def subscribe(self, callback: Callable[[Completion], object], every: float = 2.0) -> Iterator[None]:
        """Inside the block, a thread calls `callback` once for each new event, whoever started its run."""
        allowed, stop = airflow_of(self._workspace).allowed, threading.Event()
        seen = events.recent_event_keys(self._workspace)

        def record() -> None:
            record_finished_runs(self._workspace, self._actor, hand_over=False)

        def look() -> None:
            keys = events.recent_event_keys(self._workspace)
            new = [*filter(None, (events.read_event_at(self._workspace, key) for key in keys - seen))]
            seen.clear()
            seen.update(keys)
            for event in sorted(new, key=lambda event: event.ended_at):
                if event.dag_id in allowed and may_read(self._actor, allowed.by_id(event.dag_id)):
                    try:
                        callback(event)
                    except Exception:
                        logger.exception("A subscriber failed on the run %s.", event.run_id)

        def listen() -> None:
            is_last = False
            while not is_last:
                is_last = stop.wait(every)  # One more look, for a run that the block has just waited for.
                for step in (record, look):
                    try:
                        step()
                    except Exception as error:
                        logger.warning("%s", describe(error))

        listener = threading.Thread(target=listen, name="feedgate subscription", daemon=True)
        listener.start()
        try:
            yield
        finally:
            stop.set()
            listener.join()
