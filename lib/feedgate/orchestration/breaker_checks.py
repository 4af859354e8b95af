"""The checks of a circuit breaker that need Airflow's connections, and the trigger that waits for Monte Carlo."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.sdk import BaseHook
from airflow.triggers.base import BaseTrigger, TriggerEvent

from feedgate.core.errors import ServiceError, ServiceUnavailableError
from feedgate.core.words import counted
from feedgate.monitoring.breakers import Finding
from feedgate.orchestration.hook import FeedgateHook

if TYPE_CHECKING:
    from pycarlo.core import Session

T = TypeVar("T")
TIMED_OUT = Finding(outcome="timed_out", reasons=("The check did not end in time.",))
_ROWS_COUNTED = 1_000
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0


def within(seconds: float, work: Callable[[], T]) -> T | Finding:
    """What `work` gives, or why it gave nothing. Work that overruns is left to end with the task's process."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    if not wait([outcome], seconds).done:
        return TIMED_OUT
    try:
        return outcome.result()
    except Exception as error:
        return could_not_run(error)


def could_not_run(error: Exception) -> Finding:
    from feedgate.intake.faults import describe

    return Finding(outcome="error", reasons=(describe(error),))


def check_sql(conn_id: str, sql: str) -> Finding:
    """The query gives the rows that are wrong. They are counted, and never kept or logged."""
    try:
        hook = BaseHook.get_hook(conn_id)
        count = hook.run(
            sql, handler=lambda cursor: len(cursor.fetchmany(_ROWS_COUNTED)) if cursor.description else -1
        )
    except Exception as error:  # A database's own message can quote a cell.
        raise ServiceError(f"The query on {conn_id} could not run ({type(error).__name__}).") from None
    if not isinstance(count, int) or count < 0:
        raise ServiceError("The SQL must be one query that gives the rows that are wrong.")
    if not count:
        return Finding(outcome="passed")
    rows = counted(count, "row") + " or more" * (count == _ROWS_COUNTED)
    return Finding(outcome="breach", reasons=(f"The query found {rows}.",))


class MonteCarloTrigger(BaseTrigger):
    """Holds the connection's id, and never its token: Airflow stores a trigger's arguments."""

    def __init__(self, conn_id: str, jobs: list[str], deadline: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id, self.jobs, self.deadline = conn_id, jobs, deadline
        self._session: Session | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"conn_id": self.conn_id, "jobs": self.jobs, "deadline": self.deadline}
        return f"{type(self).__module__}.{type(self).__name__}", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        pause = _FIRST_PAUSE
        # The triggerer's one loop serves every DAG, so neither imports nor requests may run on it.
        while (finding := await asyncio.to_thread(self._look)) is None and (
            left := self.deadline - time.time()
        ) > 0:
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        yield TriggerEvent((finding or TIMED_OUT).model_dump(mode="json"))  # type: ignore[no-untyped-call]

    def _look(self) -> Finding | None:
        from feedgate.services import monte_carlo

        try:
            self._session = self._session or FeedgateHook(self.conn_id).get_session()
            count = monte_carlo.breaches(self._session, self.jobs)
        except ServiceUnavailableError as error:
            self.log.warning("%s", error)
            return None
        except Exception as error:
            return could_not_run(error)
        if count:
            return Finding(
                outcome="breach", reasons=(f"Monte Carlo found {counted(count, 'breach', 'breaches')}.",)
            )
        return None if count is None else Finding(outcome="passed")
