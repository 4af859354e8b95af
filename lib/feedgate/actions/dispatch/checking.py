"""Checks the GitHub settings with requests that start nothing."""

from typing import Any

from feedgate.actions.dispatch.sender import noted_target, target_of
from feedgate.actions.doctor import Finding
from feedgate.core.errors import FeedgateError
from feedgate.intake.workspace import Workspace
from feedgate.mapping.documents import parse
from feedgate.services.github import GitHub, RefusedError
from feedgate.settings import GitHubSettings

INPUTS = ("source_system", "table_name", "schema_json", "s3_file_path")


def check_service(workspace: Workspace) -> Finding:
    """For `feedgate doctor` and Overview."""
    github = workspace.settings.github
    if not (github.repo and github.token) and (target := noted_target(workspace)):
        return Finding(
            "ok", f"Dispatches start {target}. Another process has the token, so it is not checked here."
        )
    return check_github(github)


def check_github(settings: GitHubSettings) -> Finding:
    """The first thing that is wrong, with its remedy."""
    if not (settings.repo or settings.token):
        return Finding("off", "GitHub is not set up here. Set github.repo and FEEDGATE_GITHUB__TOKEN.")
    try:
        with GitHub(settings) as github:
            return _check(github, settings)
    except FeedgateError as error:
        return Finding("failed", str(error))


def _check(github: GitHub, settings: GitHubSettings) -> Finding:
    workflow, target = github.workflow(), target_of(settings)
    if not workflow.is_active:
        return Finding("failed", f"{target} is disabled. Enable it on the repository's Actions tab.")
    if workflow.token_scopes is not None and "repo" not in workflow.token_scopes:
        return Finding("failed", "The token lacks the repo scope. Add it, or use a fine-grained token.")
    try:
        definition = parse(github.file_text(workflow.path), settings.workflow)
    except RefusedError as error:
        if error.status != 403:
            raise
        return Finding(
            "warning", f"{target} is there. To check its ref and inputs, give the token Contents: read."
        )
    declared = _part(_part(_part(definition, "on"), "workflow_dispatch"), "inputs")
    if missing := [name for name in INPUTS if name not in declared]:
        return Finding(
            "failed", f"{target} must declare these workflow_dispatch inputs: {', '.join(missing)}."
        )
    others = {name: _part(declared, name) for name in declared if name not in INPUTS}
    if extra := [name for name, given in others.items() if given.get("required") and "default" not in given]:
        return Finding(
            "failed", f"{target} requires {', '.join(extra)}, which is never sent. Give it a default."
        )
    if "correlation_id" not in str(definition.get("run-name")):
        return Finding(
            "warning",
            f"{target} can be dispatched, but a time-out may start it twice. End its run-name with the correlation id.",
        )
    unproved = " Only a dispatch can show that the token has Actions: write." * (
        workflow.token_scopes is None
    )
    return Finding("ok", f"{target} is active and takes the four inputs.{unproved}")


def _part(tree: Any, name: str) -> dict[str, Any]:
    part = tree.get(name)
    return part if isinstance(part, dict) else {}
