"""Which DAGs may be seen and run, under which names, and by whom."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from feedgate.airflow_settings import AirflowSettings
from feedgate.core.actor import Role
from feedgate.core.errors import NotAllowedError
from feedgate.services.airflow.model import (
    INGEST_DAG,
    OUR_PREFIX,
    REPORT_DAG,
    REPROCESS_DAG,
    TICK_DAG,
    is_ours,
)

COUNTS_KEY = "counts"


@dataclass(frozen=True, slots=True)
class AllowedDag:
    name: str
    dag_id: str
    role: Role = Role.STEWARD
    feed: str | None = None
    result_task: str | None = None
    result_key: str = "return_value"
    retries: int = 0


_OURS = (
    AllowedDag("ingest", INGEST_DAG, result_task="judge_or_split", result_key=COUNTS_KEY),
    AllowedDag("report", REPORT_DAG, result_task="write_report"),
    AllowedDag("reprocess", REPROCESS_DAG, result_task="reprocess", result_key=COUNTS_KEY),
    AllowedDag("tick", TICK_DAG, role=Role.ADMIN),
)


class AllowList:
    """The settings' DAGs and ours. Any id that starts with `feedgate_` counts as ours."""

    def __init__(self, settings: AirflowSettings) -> None:
        self.has_own = settings.has_own_dags
        self.listed: list[AllowedDag] = []
        for name, dag in settings.dags.items():
            dag_id = dag.dag_id if isinstance(dag.dag_id, str) else dag.dag_id.get(settings.environment or "")
            if dag_id:
                base = next((ours for ours in _OURS if ours.dag_id == dag_id), AllowedDag(name, dag_id))
                given = dag.model_dump(exclude={"dag_id"}, exclude_unset=True)
                role = {"role": Role[dag.role.upper()]} if "role" in given else {}
                self.listed.append(replace(base, name=name, **given | role))
        taken = {dag.dag_id for dag in self.listed}
        self.listed += [
            replace(dag, name=dag.dag_id) if dag.name in settings.dags else dag
            for dag in _OURS
            if self.has_own and dag.dag_id not in taken
        ]

    def by_id(self, dag_id: str) -> AllowedDag:
        if found := next((dag for dag in self.listed if dag.dag_id == dag_id), None):
            return found
        if self.has_own and is_ours(dag_id) and re.fullmatch(r"[\w.-]+", dag_id):
            return AllowedDag(dag_id, dag_id)
        raise NotAllowedError(
            f"{dag_id} is not a DAG that Feedgate may run. Use one of "
            f"{', '.join(dag.name for dag in self.listed) or 'none'}, or add it to the setting airflow.dags."
        )

    def by_name(self, name: str) -> AllowedDag:
        """An id will do too."""
        return next((dag for dag in self.listed if dag.name == name), None) or self.by_id(name)

    def __contains__(self, dag_id: str) -> bool:
        with suppress(NotAllowedError):
            return bool(self.by_id(dag_id))
        return False


def sensor_dag_id(name: str) -> str:
    return f"{OUR_PREFIX}sensor_{name}"
