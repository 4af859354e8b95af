"""The doctor's checks of where alerts and figures go. None sends a message."""

from urllib.parse import urlsplit

from pydantic import SecretStr

from feedgate.actions import alerts, watching
from feedgate.actions.doctor import Finding
from feedgate.core.actor import SYSTEM
from feedgate.core.words import counted
from feedgate.intake.workspace import Workspace
from feedgate.monitoring import publishing
from feedgate.monitoring.routing import HOW_TO_SET, Service
from feedgate.outbox.box import Outbox
from feedgate.services.smtp import check_login


def check_slack(workspace: Workspace) -> Finding:
    settings = workspace.settings.alerts
    return _check_hooks(workspace, "slack", [settings.slack_url, *settings.slack_channels.values()])


def check_webhook(workspace: Workspace) -> Finding:
    return _check_hooks(workspace, "webhook", [workspace.settings.alerts.webhook_url])


def check_mail(workspace: Workspace) -> Finding:
    smtp = workspace.settings.smtp
    if smtp.host:
        check_login(smtp)
    return _as_it_has_gone(workspace, "email", f"{smtp.host} answers." if smtp.host else "")


def check_cloudwatch(workspace: Workspace) -> Finding:
    settings = workspace.settings.cloudwatch
    if not settings.enabled:
        return Finding("off", "Not set up. To publish figures there, set cloudwatch.enabled.")
    watching.cloudwatch(workspace).series(most=1)
    outbox = Outbox(workspace.store)
    owed = outbox.listing("open", publishing.CHANNEL)
    oldest = min(owed, key=lambda message_id: owed[message_id].modified, default=None)
    if oldest and (envelope := outbox.get(publishing.CHANNEL, oldest)) and envelope.error:
        return Finding("failed", f"Figures are waiting to be published. {envelope.error}")
    return Finding("ok", f"Publishing to {settings.namespace}.")


def _check_hooks(workspace: Workspace, service: Service, urls: list[SecretStr | None]) -> Finding:
    if not all(map(_is_address, filter(None, urls))):
        return Finding("failed", "Its address is wrong. Write it as https://host/path.")
    return _as_it_has_gone(
        workspace, service, "Set up. The Metrics page can send a test." if any(urls) else ""
    )


def _as_it_has_gone(workspace: Workspace, service: Service, if_well: str) -> Finding:
    """A webhook cannot be asked without being told something, so what is stuck in the outbox speaks for it."""
    if service not in alerts.services_in_use(workspace, SYSTEM):
        return Finding("off", f"Not set up. {HOW_TO_SET[service]}")
    owed = alerts.recent_alerts(workspace, SYSTEM, most_sent=0)
    if stuck := [one.envelope.error for one in owed if one.to.service == service and one.envelope.error]:
        return Finding("failed", f"{counted(len(stuck), 'alert')} could not be sent yet. {stuck[0]}")
    return Finding("ok", if_well or "Set up where the periodic work runs.")


def _is_address(url: SecretStr) -> bool:
    try:
        parts = urlsplit(url.get_secret_value().strip())
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc)
