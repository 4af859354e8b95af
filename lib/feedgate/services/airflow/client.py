"""Starts and follows runs, and says in plain words what is wrong."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from feedgate.core.errors import InvalidRequestError, ServiceError, ServiceUnavailableError
from feedgate.services.airflow.api import Api, Reply, is_outage
from feedgate.services.airflow.model import OUR_DAGS, OUR_TAG, Health, Run

_RUN_ID = re.compile(r"(?!.*\.\.)[A-Za-z0-9_.~:+-]{1,250}")
_STARTING = "Airflow is still starting. It is usually ready within a minute."
_WHEN_DOWN = {
    "metadatabase": "Airflow cannot reach its database, so nothing runs. Start the database.",
    "scheduler": "Airflow's scheduler is not running, so no file is judged. Start it: airflow scheduler.",
    "triggerer": (
        "Airflow's triggerer is not running, so new files wait for the next sweep. "
        "Start it: airflow triggerer."
    ),
    "dag_processor": (
        "Airflow's DAG processor is not running, so changes to DAGs are not seen. "
        "Start it: airflow dag-processor."
    ),
}


class Airflow:
    """Safe to share between threads. Raises `ServiceError`, or `ServiceUnavailableError` if it may pass."""

    def __init__(self, api: Api, starting_marker: Path | None = None) -> None:
        self._api = api
        self._starting_marker = starting_marker

    @property
    def address(self) -> str:
        return self._api.address

    @property
    def starting(self) -> bool:
        return self._starting_marker is not None and self._starting_marker.exists()

    def trigger(self, dag_id: str, run_id: str, conf: Mapping[str, Any]) -> Run:
        """Starts a run. The same `run_id` again gives the run already made, whatever its state."""
        if not _RUN_ID.fullmatch(run_id):
            raise InvalidRequestError("A run id has 1 to 250 letters, digits or _.~:+- signs, and no '..'.")
        self._refuse_while_starting()
        if obstacle := self._obstacle(dag_id):
            if existing := self.run(dag_id, run_id):
                return existing
            raise ServiceError(obstacle)
        reply = self._api.create_run(dag_id, run_id, conf)
        if reply.status == 409 and (existing := self.run(dag_id, run_id)):
            return existing
        return _as_run(self._body(reply, f"start {dag_id}"))

    def run(self, dag_id: str, run_id: str) -> Run | None:
        self._refuse_while_starting()
        reply = self._api.get_run(dag_id, run_id)
        return None if reply.status == 404 else _as_run(self._body(reply, f"read the runs of {dag_id}"))

    def health(self) -> Health:
        """Never raises: the first thing that is wrong is the message."""
        if self.starting:
            return Health(ok=False, message=_STARTING, starting=True)
        try:
            fault = self._stopped_component() or next(filter(None, map(self._obstacle, OUR_DAGS)), None)
        except ServiceError as error:
            fault = str(error)
        return Health(ok=fault is None, message=fault or "Airflow is running, and Feedgate's DAGs are on.")

    def has_started(self) -> bool:
        """Whether every part runs and has met our DAGs. A paused DAG is a choice, and no part of starting."""
        try:
            return not self._stopped_component() and all(map(self._knows, OUR_DAGS))
        except ServiceError:
            return False

    def _knows(self, dag_id: str) -> bool:
        reply = self._api.get_dag(dag_id)
        return reply.status == 200 and not (reply.body or {}).get("is_stale")

    def _refuse_while_starting(self) -> None:
        if self.starting:
            raise ServiceUnavailableError(f"{_STARTING} Try again then.")

    def _stopped_component(self) -> str | None:
        reply = self._api.get_health()
        if not is_outage(reply.status) and "scheduler" not in (reply.body or {}):
            return f"{self.address} does not answer as Airflow 3 does. Check the setting airflow.url."
        components = self._body(reply, "report its health")
        down = (name for name in _WHEN_DOWN if (components.get(name) or {}).get("status") != "healthy")
        return next((_WHEN_DOWN[name] for name in down), None)

    def _obstacle(self, dag_id: str) -> str | None:
        """Why a run of this DAG would not do its work. Airflow itself lets a paused DAG queue for ever."""
        reply = self._api.get_dag(dag_id)
        dag = None if reply.status == 404 else self._body(reply, f"read the DAG {dag_id}")
        ours = dag_id in OUR_DAGS
        if dag and dag.get("has_import_errors"):
            return f"Airflow cannot import the DAG {dag_id}. Fix the import error that Airflow shows for it."
        if dag is None or dag.get("is_stale"):
            remedy = "Copy Feedgate's DAG files into Airflow's DAG folder." if ours else "Check its id."
            return f"Airflow has no DAG named {dag_id}. {remedy}"
        if ours and OUR_TAG not in (tag["name"] for tag in dag.get("tags") or ()):
            return (
                f"The DAG {dag_id} in Airflow is not Feedgate's. "
                "Remove its file from Airflow's DAG folder, and put Feedgate's DAG files there."
            )
        if dag.get("is_paused"):
            return f"The DAG {dag_id} is paused. Unpause it in Airflow."
        return None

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


def _as_run(body: Mapping[str, Any]) -> Run:
    return Run(
        dag_id=body["dag_id"],
        run_id=body["dag_run_id"],
        state=body["state"],
        queued_at=body.get("queued_at"),
        started_at=body.get("start_date"),
        ended_at=body.get("end_date"),
        conf=body.get("conf") or {},
    )
