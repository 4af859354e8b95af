"""Starts and follows runs of the allowed DAGs, and says in plain words what is wrong."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from feedgate.core.errors import InvalidRequestError, NotFoundError, ServiceError, ServiceUnavailableError
from feedgate.services.airflow import replies
from feedgate.services.airflow.allow_list import AllowList
from feedgate.services.airflow.api import Api, Reply, Request, is_outage, not_airflow, send_patiently
from feedgate.services.airflow.model import (
    OUR_DAGS,
    OUR_TAG,
    BrokenFile,
    Dag,
    DagPausedError,
    Health,
    Param,
    Run,
    RunPage,
    RunState,
    TaskLog,
    TaskRun,
    is_ours,
)
from feedgate.services.airflow.version3 import HEALTH_PATH

PAGE = 100  # Airflow's own cap, unless its admin has changed it.
_RUN_ID = re.compile(r"(?!.*\.\.)[A-Za-z0-9_.~:+-]{1,250}")
_STARTING = "Airflow is still starting. It is usually ready within a minute."
_WHEN_DOWN = {
    "metadatabase": "Airflow cannot reach its database, so nothing runs. Start the database.",
    "scheduler": "Airflow's scheduler is not running, so no run starts. Start it: airflow scheduler.",
    "triggerer": (
        "Airflow's triggerer is not running, so new files wait for the next sweep. "
        "Start it: airflow triggerer."
    ),
    "dag_processor": (
        "Airflow's DAG processor is not running, so changes to DAGs are not seen. "
        "Start it: airflow dag-processor."
    ),
}


@dataclass(frozen=True, eq=False)
class Airflow:
    """Safe to share between threads. Raises `ServiceError`, or `ServiceUnavailableError` if it may pass.

    A DAG that is not in the allow-list gets `NotAllowedError`, and no request is made.
    """

    api: Api
    allowed: AllowList
    patience: float = 0.0
    starting_marker: Path | None = None

    @property
    def address(self) -> str:
        return self.api.address

    @property
    def starting(self) -> bool:
        return self.starting_marker is not None and self.starting_marker.exists()

    @property
    def impatient(self) -> Self:
        """Waits out no outage: for whoever will ask again anyway."""
        return replace(self, patience=0.0)

    def trigger(
        self, dag_id: str, run_id: str, conf: Mapping[str, Any], delay: timedelta = timedelta()
    ) -> Run:
        """Starts a run. The same `run_id` again gives the run already made, whatever its state."""
        path = self._path(dag_id, "dagRuns")
        if not _RUN_ID.fullmatch(run_id):
            raise InvalidRequestError("A run id has 1 to 250 letters, digits or _.~:+- signs, and no '..'.")
        if obstacle := _obstacle(self.dag(dag_id)):
            if existing := self.run(dag_id, run_id):
                return existing
            raise obstacle
        for _ in range(3):  # In Airflow 2, another run can have taken the very same moment.
            body = {"dag_run_id": run_id, "conf": dict(conf), **self._timing(delay)}
            reply = self._send(Request("POST", path, body=body))
            if reply.status != 409:
                return replies.as_run(self._body(reply, f"start {dag_id}"))
            if existing := self.run(dag_id, run_id):
                return existing
        raise ServiceUnavailableError(
            f"Airflow takes no new run of {dag_id} just now. Try again in a minute."
        )

    def run(self, dag_id: str, run_id: str) -> Run | None:
        body = self._find(self._path(dag_id, "dagRuns", run_id), f"read the runs of {dag_id}")
        return replies.as_run(body) if body else None

    def runs(
        self,
        dag_ids: Collection[str],
        states: Collection[RunState] = (),
        *,
        ended: tuple[datetime, datetime] | None = None,
        limit: int = PAGE,
        offset: int = 0,
    ) -> RunPage:
        """One page, newest first."""
        ids = [self.allowed.by_id(dag_id).dag_id for dag_id in dag_ids]
        if not ids:  # To Airflow, no DAG means every DAG.
            return RunPage()
        query: dict[str, Any] = {
            "dag_ids": ids,
            "order_by": "-id",
            "page_limit": limit,
            "page_offset": offset,
        }
        if states:
            query["states"] = [state.value for state in states]
        if ended:
            query["end_date_gte"], query["end_date_lte"] = (moment.isoformat() for moment in ended)
        body = self._body(self._send(Request("POST", "/dags/~/dagRuns/list", body=query)), "list runs")
        return RunPage(runs=tuple(map(replies.as_run, body["dag_runs"])), total=body["total_entries"])

    def tasks(self, dag_id: str, run_id: str) -> list[TaskRun]:
        """In the order in which they started."""
        path = self._path(dag_id, "dagRuns", run_id, "taskInstances")
        tasks = map(replies.as_task, self._all(path, "task_instances", f"read the tasks of {dag_id}"))
        never = datetime.max.replace(tzinfo=UTC)
        return sorted(tasks, key=lambda task: (task.started_at or never, task.task_id, task.map_index))

    def log(self, dag_id: str, run_id: str, task: TaskRun) -> TaskLog:
        """Of its last try."""
        path = self._path(
            dag_id, "dagRuns", run_id, "taskInstances", task.task_id, "logs", str(max(task.tries, 1))
        )
        query = {"map_index": str(task.map_index), "full_content": "true"}
        return replies.as_log(self._find(path, f"read the logs of {dag_id}", query) or {})

    def result(self, dag_id: str, run_id: str) -> Any:
        """The XCom value that the allow-list names for this DAG; None if there is none."""
        dag = self.allowed.by_id(dag_id)
        if not dag.result_task:
            return None
        task = ("dagRuns", run_id, "taskInstances", dag.result_task)
        path = self._path(dag_id, *task, "xcomEntries", dag.result_key)
        return (self._find(path, f"read the XComs of {dag_id}", {"stringify": "false"}) or {}).get("value")

    def retry(self, dag_id: str, run_id: str) -> None:
        """Runs a failed run's unfinished tasks again. Those that succeeded stay as they are."""
        if obstacle := _obstacle(self.dag(dag_id)):
            raise obstacle
        tasks = self.tasks(dag_id, run_id)
        has_failed = any(task.state in ("failed", "upstream_failed") for task in tasks)
        # Cancelling marks waiting tasks as skipped. Left so, the run would succeed without their work.
        skipped = [
            [task.task_id, task.map_index] if self.api.version == 3 and task.map_index >= 0 else task.task_id
            for task in tasks
            if task.state in ("skipped", None)
        ]
        steps: list[dict[str, Any]] = []
        if skipped:
            steps.append({"task_ids": skipped, "only_failed": False, "reset_dag_runs": not has_failed})
        if has_failed:
            steps.append({"only_failed": True, "reset_dag_runs": True})
        if not steps:
            raise InvalidRequestError(f"No task of the run {run_id} failed. Start a new run instead.")
        for step in steps:
            body = {"dag_run_id": run_id, "dry_run": False, **step}
            request = Request("POST", self._path(dag_id, "clearTaskInstances"), body=body)
            self._body(self._send(request), f"retry runs of {dag_id}")

    def cancel(self, dag_id: str, run_id: str) -> None:
        """Airflow has no such state: the run counts as failed."""
        request = Request("PATCH", self._path(dag_id, "dagRuns", run_id), body={"state": "failed"})
        self._body(self._send(request), f"cancel runs of {dag_id}")

    def set_paused(self, dag_id: str, is_paused: bool) -> None:
        if defect := self.dag(dag_id).defect:
            raise ServiceError(defect)
        request = Request("PATCH", self._path(dag_id), {"update_mask": "is_paused"}, {"is_paused": is_paused})
        self._body(self._send(request), f"pause or unpause {dag_id}")

    def dag(self, dag_id: str) -> Dag:
        body = self._find(self._path(dag_id), f"read the DAG {dag_id}")
        return replies.as_dag(dag_id, body) if body else Dag(dag_id=dag_id, is_missing=True)

    def dags(self) -> list[Dag]:
        """Every allowed DAG, also those that Airflow lacks: the listed ones, then the generated ones."""
        tagged = self._all("/dags", "dags", "list DAGs", {"tags": OUR_TAG}) if self.allowed.has_own else ()
        ours = {b["dag_id"]: replies.as_dag(b["dag_id"], b) for b in tagged if is_ours(b["dag_id"])}
        listed = dict.fromkeys(dag.dag_id for dag in self.allowed.listed)
        return [
            *(ours.pop(dag_id) if dag_id in ours else self.dag(dag_id) for dag_id in listed),
            *ours.values(),
        ]

    def params(self, dag_id: str) -> list[Param]:
        body = self._find(self._path(dag_id, "details"), f"read the DAG {dag_id}") or {}
        return [replies.as_param(name, param) for name, param in (body.get("params") or {}).items()]

    def broken_files(self) -> list[BrokenFile]:
        return [
            *map(replies.as_broken_file, self._all("/importErrors", "import_errors", "read import errors"))
        ]

    def server_health(self) -> Health:
        """Never raises. Whether Airflow's own parts run, whatever its DAGs do."""
        if self.starting:
            return Health(ok=False, message=_STARTING, starting=True)
        try:
            fault = self.impatient._stopped_component()
        except ServiceError as error:
            fault = str(error)
        return Health(ok=not fault, message=fault or f"Airflow {self.api.version} runs at {self.address}.")

    def health(self) -> Health:
        """Never raises: the first thing that is wrong is the message."""
        if not (server := self.server_health()).ok or not self.allowed.has_own:
            return server
        try:
            fault = next(filter(None, (_obstacle(self.impatient.dag(each)) for each in OUR_DAGS)), None)
        except ServiceError as error:
            fault = error
        return Health(ok=not fault, message=str(fault or "Airflow is running, and Feedgate's DAGs are on."))

    def has_started(self) -> bool:
        """Whether every part runs and has met our DAGs. A paused DAG is a choice, and no part of starting."""
        try:
            needed = OUR_DAGS if self.allowed.has_own else ()
            return self.server_health().ok and not any(self.impatient.dag(i).is_missing for i in needed)
        except ServiceError:
            return False

    def _stopped_component(self) -> str | None:
        reply = self._send(Request("GET", HEALTH_PATH if self.api.version == 3 else "/health"))
        if not is_outage(reply.status) and "scheduler" not in (reply.body or {}):
            raise not_airflow(self.api)
        parts = self._body(reply, "report its health")
        needed = _WHEN_DOWN if self.allowed.has_own else ("metadatabase", "scheduler")
        return next((_WHEN_DOWN[n] for n in needed if (parts.get(n) or {}).get("status") != "healthy"), None)

    def _timing(self, delay: timedelta) -> dict[str, str | None]:
        due = (datetime.now(UTC) + delay).isoformat()
        if self.api.version == 2:  # It holds a run until its logical date.
            return {"logical_date": due} if delay else {}
        # With no logical date, only the id can clash with another run.
        return {"logical_date": None} | ({"run_after": due} if delay else {})

    def _path(self, dag_id: str, *parts: str) -> str:
        """Every path to a DAG is made here, so none gets past the allow-list."""
        self.allowed.by_id(dag_id)
        for part in parts:
            if part in ("", ".", "..", "~") or "/" in part:
                raise NotFoundError(f"Airflow has nothing named {part!r}.")
        return "/".join(quote(part, safe=":+") for part in ("", "dags", dag_id, *parts))

    def _send(self, request: Request) -> Reply:
        if self.starting:
            raise ServiceUnavailableError(f"{_STARTING} Try again then.")
        return send_patiently(self.api, request, self.patience)

    def _find(self, path: str, to: str, query: Mapping[str, str] | None = None) -> dict[str, Any] | None:
        reply = self._send(Request("GET", path, query))
        if reply.status == 404 and reply.body is None:  # Not Airflow's own "no such run".
            raise not_airflow(self.api)
        return None if reply.status == 404 else self._body(reply, to)

    def _all(self, path: str, field: str, to: str, query: Mapping[str, str] | None = None) -> Iterator[Any]:
        offset = 0
        while True:
            request = Request("GET", path, {**(query or {}), "limit": PAGE, "offset": offset})
            body = self._body(self._send(request), to)
            yield from body[field]
            offset += len(body[field])
            if not body[field] or offset >= body["total_entries"]:
                return

    def _body(self, reply: Reply, to: str) -> dict[str, Any]:
        """The server's own words are left out of errors: they can repeat what was sent."""
        if reply.status == 200 and reply.body is not None:
            return reply.body
        answered = f"Airflow at {self.address} answered {reply.status} when asked to {to}."
        if is_outage(reply.status):
            raise ServiceUnavailableError(f"{answered} Try again in a minute.")
        if reply.status in (401, 403):
            raise ServiceError(f"Feedgate's Airflow user may not {to}. Give it that permission in Airflow.")
        if reply.status in (400, 422):
            raise ServiceError(f"{answered} Check that the request fits the DAG's parameters.")
        raise ServiceError(f"{answered} Check the setting airflow.url, and the log of Airflow's API server.")


def _obstacle(dag: Dag) -> ServiceError | None:
    """Airflow itself lets a paused DAG's runs queue for ever."""
    if dag.defect:
        return ServiceError(dag.defect)
    return DagPausedError(dag.dag_id) if dag.is_paused else None
