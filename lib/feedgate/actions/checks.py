"""The doctor's checks of the store and of Airflow."""

import os
from datetime import timedelta

from feedgate.actions.doctor import Finding
from feedgate.actions.runs.events import ending_of, watches
from feedgate.actions.runs.handlers import failing_handovers
from feedgate.core.actor import SYSTEM
from feedgate.core.words import counted, listed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.format import read_label
from feedgate.services.airflow import OUR_DAGS, REPORT_DAG, Dag, DagPausedError, connect_any, is_ours
from feedgate.services.airflow.allow_list import sensor_dag_id
from feedgate.services.airflow.model import OUR_TAG, version_tag
from feedgate.store.folder import FolderStore

_WATCHES_ASKED = 5
_TICK_IS_LATE = timedelta(minutes=5)


def check_store(workspace: Workspace) -> Finding:
    store = workspace.store
    store.check_reachable()
    read_label(store)
    if isinstance(store, FolderStore):
        if not os.access(store.url(), os.W_OK):
            return Finding("failed", f"Feedgate may not write to {store.url()}. Change its permissions.")
        return Finding("ok", store.url())
    store.check_safe_moves()  # Once it has passed, it writes nothing more.
    return Finding("ok", f"{store.url()} honours conditional writes.")


def check_airflow(workspace: Workspace) -> Finding:
    airflow = connect_any(workspace.settings.airflow)
    if airflow is None:
        return Finding(
            "off",
            "Not set up. Buttons run their work here, and feedgate up or feedgate ingest --watch takes new "
            "files. To use Airflow, set airflow.url.",
        )
    health = airflow.server_health()
    return Finding("ok" if health.ok else "starting" if health.starting else "failed", health.message)


def check_dags(workspace: Workspace) -> Finding | None:
    settings = workspace.settings.airflow
    airflow = connect_any(settings)
    if airflow is None or not airflow.server_health().ok:
        return None
    dags = [dag for dag in airflow.impatient.dags() if not (dag.dag_id == REPORT_DAG and dag.is_missing)]
    sensors = set(map(sensor_dag_id, settings.sensors)) - {dag.dag_id for dag in dags}
    dags += [Dag(dag_id=dag_id, is_missing=True) for dag_id in sorted(sensors)]
    if faults := list(dict.fromkeys(filter(None, map(_fault_of, dags)))):
        return Finding("failed", " ".join(faults))
    paused = sum(dag.is_paused for dag in dags)
    return Finding("ok", f"{counted(len(dags), 'DAG')} in place" + (f", {paused} paused." if paused else "."))


def _fault_of(dag: Dag) -> str | None:
    if dag.defect:
        return dag.defect
    # The example of a breaker, which teams copy, says no version.
    says_version = dag.dag_id in OUR_DAGS or any(tag.startswith(f"{OUR_TAG}-") for tag in dag.tags)
    if is_ours(dag.dag_id) and says_version and version_tag() not in dag.tags:
        return (
            f"Airflow has another version of Feedgate than this one ({version_tag()}). "
            "Install the same version there, and copy its DAG files."
        )
    return str(DagPausedError(dag.dag_id)) if dag.is_paused and dag.dag_id in OUR_DAGS else None


def check_run_events(workspace: Workspace) -> Finding | None:
    """Silent where no handler is set and nothing is amiss."""
    settings = workspace.settings.airflow
    if (airflow := connect_any(settings)) is None or not airflow.server_health().ok:
        return None
    oldest = sorted((w for w in watches(workspace) if w.dag_id in airflow.allowed), key=lambda w: w.by.at)
    for watch in oldest[:_WATCHES_ASKED]:
        run = airflow.impatient.run(watch.dag_id, watch.run_id)
        if run and run.finished and workspace.now() - max(ending_of(run), watch.by.at) > _TICK_IS_LATE:
            return Finding(
                "failed",
                "Runs have ended, and no tick has recorded it. Give Airflow's workers the same airflow settings "
                "as the dashboard or, without Feedgate's DAGs, keep feedgate ingest --watch running.",
            )
    if failing := sorted({each.handler for each in failing_handovers(workspace, SYSTEM)}):
        return Finding(
            "failed", f"Failing handlers: {listed(failing)}. Replay their events on the Runs page."
        )
    return Finding("ok", f"{counted(len(settings.handlers), 'handler')} set.") if settings.handlers else None


def check_queue(workspace: Workspace) -> Finding | None:
    if not workspace.settings.s3.queue_url:
        return None
    from feedgate.services import sqs

    sqs.check_queue(workspace.settings.s3)
    return Finding("ok", "The queue of bucket events can be reached.")
