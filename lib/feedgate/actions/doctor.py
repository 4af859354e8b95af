"""Checks the store and each service. `feedgate doctor` and Overview show the same list."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from feedgate.actions.workspace import Workspace, open_workspace
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError
from feedgate.core.scratch import scratch_folder
from feedgate.core.threads import side_by_side
from feedgate.intake.faults import describe
from feedgate.settings import Settings


@dataclass(frozen=True, slots=True)
class Finding:
    """`off` is a service that is not set up. Unless all is well, the message ends with the remedy."""

    state: Literal["ok", "off", "starting", "warning", "failed"]
    message: str


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    # "module:function", imported when it is run. It takes the workspace, and gives a Finding, or None where
    # there is nothing to say. An error that it raises is a failure. It must send nobody a message.
    function: str
    every: float = 300.0  # Seconds for which Overview keeps a finding.


CHECKS = [
    Check("Store", "feedgate.actions.checks:check_store"),
    Check("Airflow", "feedgate.actions.checks:check_airflow", every=5),
    Check("DAGs", "feedgate.actions.checks:check_dags", every=10),
    Check("GitHub", "feedgate.actions.dispatch.checking:check_service"),
    Check("Slack", "feedgate.actions.alert_checks:check_slack", every=60),
    Check("E-mail", "feedgate.actions.alert_checks:check_mail"),
    Check("Alert webhook", "feedgate.actions.alert_checks:check_webhook", every=60),
    Check("CloudWatch", "feedgate.actions.alert_checks:check_cloudwatch"),
    Check("Databases", "feedgate.actions.load_checks:check_databases"),
    Check("Run events", "feedgate.actions.checks:check_run_events", every=60),
    Check("SQS", "feedgate.actions.checks:check_queue"),
]


def run_check(workspace: Workspace, check: Check) -> Finding | None:
    """Never raises."""
    try:
        function: Callable[[Workspace], Finding | None] = resolve_name(check.function)
        return function(workspace)
    except Exception as error:
        return Finding("failed", describe(error))


def examine(settings: Settings, actor: Actor) -> dict[str, Finding]:
    actor.require(Role.VIEWER, "check the services")
    try:
        return _run_all(open_workspace(settings))
    except FeedgateError as error:
        # A store that cannot be opened must not hide the other services, whose checks get an empty one.
        with scratch_folder() as empty:
            others = _run_all(open_workspace(settings.model_copy(update={"store": str(empty)})))
        return others | {"Store": Finding("failed", str(error))}


def _run_all(workspace: Workspace) -> dict[str, Finding]:
    findings = side_by_side(lambda check: run_check(workspace, check), CHECKS)
    return {check.name: finding for check, finding in zip(CHECKS, findings, strict=True) if finding}
