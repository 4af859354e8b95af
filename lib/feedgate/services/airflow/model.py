"""What Airflow tells us, in the same shape for every version of it."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from feedgate.core.record import Record

INGEST_DAG = "automated_csv_ingestion"
REPROCESS_DAG = "feedgate_reprocess"
TICK_DAG = "feedgate_tick"
OUR_DAGS = (INGEST_DAG, REPROCESS_DAG, TICK_DAG)

# Tells our ingestion DAG from the one-file DAG whose id it took over.
OUR_TAG = "feedgate"


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class Run(Record):
    dag_id: str
    run_id: str
    state: RunState
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    conf: dict[str, Any]

    @property
    def finished(self) -> bool:
        return self.state in (RunState.SUCCESS, RunState.FAILED)


class Health(Record):
    """`starting` is true while a local Airflow is on its way: not ok yet, and not broken either."""

    ok: bool
    message: str
    starting: bool = False
