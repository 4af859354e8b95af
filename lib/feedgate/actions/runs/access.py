"""Who may do what with a DAG."""

from feedgate.core.actor import Actor, Role
from feedgate.core.errors import NotAllowedError, SettingsError
from feedgate.intake.workspace import Workspace
from feedgate.services.airflow import Airflow, AllowedDag, connect_any


def airflow_of(workspace: Workspace) -> Airflow:
    if airflow := connect_any(workspace.settings.airflow):
        return airflow
    raise SettingsError("No Airflow is set up. Set airflow.url, or start a local one with feedgate up.")


def may_see(actor: Actor, dag: AllowedDag) -> bool:
    return actor.can(Role.VIEWER, dag.feed)


def may_read(actor: Actor, dag: AllowedDag) -> bool:
    """Its logs, conf and results. A DAG that belongs to no feed can speak of any."""
    return actor.can(Role.VIEWER, dag.feed or "*")


def may_run(actor: Actor, dag: AllowedDag) -> bool:
    return actor.can(dag.role, dag.feed or "*")


def require_run(actor: Actor, dag: AllowedDag, to: str) -> None:
    actor.require(dag.role, f"{to} {dag.name}", dag.feed)
    if not may_run(actor, dag):
        raise NotAllowedError(f"Your role covers some feeds only, and {dag.name} belongs to none of them.")
