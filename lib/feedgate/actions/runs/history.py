"""Finished runs over a stretch of time."""

from datetime import datetime

from feedgate.actions.runs.access import may_see
from feedgate.core.actor import Actor, Role
from feedgate.core.threads import side_by_side
from feedgate.intake.workspace import Workspace
from feedgate.services.airflow import TICK_DAG, RunPage, RunState, connect_any
from feedgate.services.airflow.api import AIRFLOW_THREADS


def finished_runs(
    workspace: Workspace, actor: Actor, since: datetime, until: datetime, most: int = 2000
) -> RunPage | None:
    """Runs of the allowed DAGs that ended in that time, newest first, with `state` and `seconds` but no conf.

    None without Airflow. The tick, which runs each minute, is left out. Airflow gives a hundred runs a
    request, so keep the answer for a while; where its `total` is above `most`, the oldest are missing.
    """
    actor.require(Role.VIEWER, "see runs")
    if (connected := connect_any(workspace.settings.airflow)) is None:
        return None
    airflow = connected.impatient
    seen = (dag.dag_id for dag in airflow.dags() if may_see(actor, airflow.allowed.by_id(dag.dag_id)))
    dag_ids = [dag_id for dag_id in seen if dag_id != TICK_DAG]

    def page(offset: int) -> RunPage:
        return airflow.runs(dag_ids, (RunState.SUCCESS, RunState.FAILED), ended=(since, until), offset=offset)

    first = page(0)
    step = len(first.runs) or most
    pages = [first, *side_by_side(page, range(step, min(first.total, most), step), AIRFLOW_THREADS)]
    # A run that ends meanwhile shifts the pages, and so one can come twice.
    runs = {(run.dag_id, run.run_id): run.but(conf={}) for each in pages for run in each.runs}
    return RunPage(runs=tuple(runs.values())[:most], total=first.total)
