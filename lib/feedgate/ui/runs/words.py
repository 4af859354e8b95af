"""How runs are named and linked, on this page and on others."""

from urllib.parse import quote, urlencode

from feedgate.actions.runs.browsing import DagView, dag_that_judged
from feedgate.core.words import readable_duration
from feedgate.services.airflow import Dag, Run, is_ours
from feedgate.ui.desk import Desk

_LOOKS = {
    "success": "succeeded",
    "failed": "failed",
    "queued": "queued",
    "scheduled": "queued",
    "running": "running",
    "restarting": "running",
    "upstream_failed": "not_reached",
    "up_for_retry": "will_retry",
    "skipped": "skipped",
    "removed": "skipped",
}
_KINDS = {"manual": "On request", "scheduled": "On schedule", "asset_triggered": "On new data"}


def look_of(state: str | None) -> str:
    """Of a run or a task."""
    return _LOOKS.get(state or "", "waiting")


def purpose_of(dag: Dag) -> str:
    words = dag.description.removeprefix("Feedgate: ").replace("Feedgate, ", "For ", 1)
    return words[:1].upper() + words[1:] or dag.dag_id


def title_of(view: DagView) -> str:
    """Ours go by what they do. A team's go by the name that it gave them."""
    return purpose_of(view.dag) if is_ours(view.dag.dag_id) else view.allowed.name


def about(view: DagView) -> str:
    """What the title leaves out."""
    return view.allowed.name if is_ours(view.dag.dag_id) else purpose_of(view.dag)


def why_started(run: Run) -> str:
    return _KINDS.get(run.kind.replace("dataset", "asset")) or run.kind.replace("_", " ").capitalize()


def took(seconds: float | None) -> str:
    return "" if seconds is None else readable_duration(seconds)


def link_to_judging_run(desk: Desk, run_id: str | None) -> tuple[str, str] | None:
    """A step's link, where Airflow did the work."""
    if run_id and (dag_id := dag_that_judged(desk.workspace, run_id)):
        return "Open the run", f"runs?{urlencode({'dag': dag_id, 'id': run_id}, quote_via=quote)}"
    return None
