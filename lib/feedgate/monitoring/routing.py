"""Who is told of an alert."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from feedgate.contracts.watching import Recipients
from feedgate.core.problems import Severity
from feedgate.ledger.events import Entry
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Message
from feedgate.ledger.state import FeedState
from feedgate.monitoring.alerts import Alert, alerts_of_entry
from feedgate.outbox.box import Outbox
from feedgate.settings import Settings
from feedgate.store.protocol import Store

CHANNEL = "alerts"
Service = Literal["slack", "email", "webhook"]
SERVICES: dict[Service, str] = {"slack": "Slack", "email": "E-mail", "webhook": "Webhook"}
HOW_TO_SET: dict[Service, str] = {
    "slack": "Set FEEDGATE_ALERTS__SLACK_URL, or the Airflow connection slack_default.",
    "email": "Set smtp.host and smtp.sender.",
    "webhook": "Set FEEDGATE_ALERTS__WEBHOOK_URL.",
}


class Recipient(NamedTuple):
    service: Service
    name: str = ""  # An address, or a named Slack channel.

    def __str__(self) -> str:
        return self.name if self.service == "email" else f"{SERVICES[self.service]} {self.name}".strip()


def configured(settings: Settings) -> list[Service]:
    alerts = settings.alerts
    is_set = (alerts.slack_url or alerts.slack_channels, settings.smtp.host, alerts.webhook_url)
    return [service for service, setting in zip(SERVICES, is_set, strict=True) if setting]


def recipients(settings: Settings, severity: Severity, chosen: Recipients | None = None) -> list[Recipient]:
    """`chosen` is what the feed's steward has asked for."""

    def reaches(least: Severity) -> bool:
        return get_args(Severity).index(severity) <= get_args(Severity).index(least)

    alerts, found = settings.alerts, []
    if chosen is None or chosen.tell_everyone:
        if alerts.slack_url and reaches(alerts.slack_from):
            found.append(Recipient("slack"))
        if alerts.webhook_url and reaches(alerts.webhook_from):
            found.append(Recipient("webhook"))
        if reaches(alerts.email_from):
            found += [Recipient("email", address) for address in alerts.email_to]
    if chosen and reaches(chosen.least_severity):
        found += [Recipient("slack", name) for name in chosen.slack_channels]
        found += [Recipient("email", address) for address in chosen.emails]
    services = configured(settings)
    return [recipient for recipient in dict.fromkeys(found) if recipient.service in services]


def message_for(alert: Alert, to: Recipient) -> Message:
    payload = {"alert": alert.model_dump(mode="json"), "service": to.service, "to": to.name}
    message_id = digest(f"{alert.id} {to.service} {to.name}")
    return Message.model_validate(
        {"id": message_id, "channel": CHANNEL, "at": alert.at, "feed": alert.feed, "payload": payload}
    )


def read_message(message: Message) -> tuple[Alert, Recipient]:
    service = next(service for service in SERVICES if service == message.payload["service"])
    return Alert.model_validate(message.payload["alert"]), Recipient(service, str(message.payload["to"]))


def raise_alert(settings: Settings, store: Store, alert: Alert, chosen: Recipients | None = None) -> None:
    for to in recipients(settings, alert.severity, chosen):
        Outbox(store).post(message_for(alert, to))


def alerts_owed(settings: Settings, before: FeedState, entry: Entry, after: FeedState) -> Iterator[Message]:
    for alert in alerts_of_entry(before, entry, after) if configured(settings) else ():
        for to in recipients(settings, alert.severity, after.contract.alerts):
            yield message_for(alert, to)
