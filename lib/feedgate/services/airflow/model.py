"""What Airflow tells us, in the same shape for every version of it."""

from datetime import datetime
from enum import StrEnum
from functools import cache
from importlib import metadata
from typing import Any

from feedgate.core.errors import ServiceError
from feedgate.core.record import Record

INGEST_DAG = "automated_csv_ingestion"
REPROCESS_DAG = "feedgate_reprocess"
TICK_DAG = "feedgate_tick"
REPORT_DAG = "feedgate_report"
OUR_DAGS = (INGEST_DAG, REPROCESS_DAG, TICK_DAG)  # Those that Feedgate cannot do without.
OUR_PREFIX = "feedgate_"  # Of all others, such as those that are generated from the settings.

# Tells our ingestion DAG from the one-file DAG whose id it took over.
OUR_TAG = "feedgate"


@cache
def version_tag() -> str:
    return f"{OUR_TAG}-{metadata.version('feedgate')}"


def is_ours(dag_id: str) -> bool:
    return dag_id == INGEST_DAG or dag_id.startswith(OUR_PREFIX)


class DagPausedError(ServiceError):
    def __init__(self, dag_id: str) -> None:
        super().__init__(f"The DAG {dag_id} is paused. Unpause it on the Runs page.")
        self.dag_id = dag_id


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class Timed(Record):
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        """None until it has both started and ended."""
        if self.started_at is None or self.ended_at is None:
            return None
        return max(0.0, (self.ended_at - self.started_at).total_seconds())


class Run(Timed):
    dag_id: str
    run_id: str
    state: RunState
    kind: str = "manual"  # Or scheduled, asset_triggered, backfill and so on.
    queued_at: datetime | None = None
    due_at: datetime | None = None
    conf: dict[str, Any]

    @property
    def finished(self) -> bool:
        return self.state in (RunState.SUCCESS, RunState.FAILED)


class RunPage(Record):
    runs: tuple[Run, ...] = ()
    total: int = 0  # How many match, on this page or not.


class TaskRun(Timed):
    task_id: str
    map_index: int = -1
    state: str | None = None  # None until the scheduler has looked at it.
    tries: int = 0

    @property
    def label(self) -> str:
        return self.task_id if self.map_index < 0 else f"{self.task_id} [{self.map_index}]"


class TaskLog(Record):
    error: str
    tail: str


class Dag(Record):
    dag_id: str
    description: str = ""
    is_paused: bool = False
    is_missing: bool = False
    has_import_errors: bool = False
    tags: tuple[str, ...] = ()
    schedule: str = ""
    next_run: datetime | None = None
    file: str = ""

    @property
    def defect(self) -> str | None:
        """Why a run of it would not do its work, a pause aside."""
        ours = is_ours(self.dag_id)
        if self.has_import_errors:
            return f"Airflow cannot import the DAG {self.dag_id}. Fix the error that the Runs page shows."
        if self.is_missing:
            remedy = "Copy Feedgate's DAG files into Airflow's DAG folder." if ours else "Check its id."
            return f"Airflow has no DAG named {self.dag_id}. {remedy}"
        if ours and OUR_TAG not in self.tags:
            return (
                f"The DAG {self.dag_id} in Airflow is not Feedgate's. "
                "Remove its file from Airflow's DAG folder, and put Feedgate's DAG files there."
            )
        return None


class Param(Record):
    name: str
    default: Any = None
    description: str = ""
    rules: dict[str, Any] = {}  # JSON Schema.


class BrokenFile(Record):
    """A DAG file that Airflow cannot import."""

    file: str
    error: str
    trace: str


class Health(Record):
    """`starting` is true while a local Airflow is on its way: not ok yet, and not broken either."""

    ok: bool
    message: str
    starting: bool = False
