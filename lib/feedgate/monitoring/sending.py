"""The outbox's channel for alerts: one message for each recipient and cause."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache

from feedgate.core.errors import FeedgateError, ServiceError
from feedgate.ledger.identity import digest
from feedgate.ledger.log import Ledger
from feedgate.monitoring.alerts import Alert, as_it_stands, title_of
from feedgate.monitoring.routing import Recipient, read_message
from feedgate.monitoring.snoozes import EVERYTHING, snoozes
from feedgate.outbox.envelope import Envelope
from feedgate.services.links import unlinked
from feedgate.services.slack import post_to_slack
from feedgate.services.smtp import send_mail
from feedgate.services.webhook import post_json
from feedgate.settings import Settings

SLACK_PAUSE = 1.0  # Slack takes one message a second for each webhook.
_MOST_LINES = 20  # Each is two of Slack's fifty blocks.
_TURN_SECONDS = 40  # What is left waits for the next tick.
_GIVE_UP_AFTER = timedelta(days=7)
_SNOOZE_LOOK = timedelta(minutes=5)  # So that a snooze that is ended early holds nothing for long.


def send_alerts(
    settings: Settings, ledger: Ledger, due: Sequence[Envelope], now: datetime
) -> Iterator[Envelope]:
    quiet, state_of = snoozes(ledger.store, now), cache(ledger.state)
    bursts: dict[tuple[Recipient, object], list[tuple[Envelope, Alert]]] = {}
    for envelope in due:
        alert, to = read_message(envelope.message)
        snooze = quiet.get(alert.feed or "") or quiet.get(EVERYTHING)
        if snooze and alert.kind in ("processed", "digest"):
            yield envelope.but(state="cancelled", error="Snoozed.")
        elif snooze and alert.kind != "test":
            yield envelope.but(tries=0, due_at=min(snooze.until, now + _SNOOZE_LOOK))
        elif current := as_it_stands(alert, state_of(alert.feed), now) if alert.feed else alert:
            bursts.setdefault((to, alert.burst), []).append((envelope, current))
        else:
            yield envelope.but(state="cancelled", error="Dealt with before it was sent.")

    ends = time.monotonic() + _TURN_SECONDS
    served: set[Recipient] = set()
    faults: dict[Recipient, FeedgateError] = {}
    for (to, _), burst in bursts.items():
        if time.monotonic() > ends:
            return
        if to not in faults:
            if to in served and to.service == "slack":
                time.sleep(SLACK_PAUSE)
            served.add(to)
            try:
                deliver(settings, to, [alert for _, alert in burst])
            except FeedgateError as error:
                faults[to] = error
        for envelope, _ in burst:
            yield _after_fault(envelope, faults[to], now) if to in faults else envelope.sent(now)


def _after_fault(envelope: Envelope, error: FeedgateError, now: datetime) -> Envelope:
    """A refusal is tried again too: someone may be mending the address."""
    if envelope.tries > 1 and now - envelope.message.at > _GIVE_UP_AFTER:
        return envelope.but(state="cancelled", error=f"Given up. {error}")
    return envelope.failed(str(error), now, getattr(error, "retry_after", None))


def deliver(settings: Settings, to: Recipient, alerts: Sequence[Alert]) -> None:
    message_id = digest(repr((to, sorted(alert.id for alert in alerts))))
    # Two alerts about one feed's failed files have both become the list of them all.
    alerts = list(
        {(alert.feed, alert.cause) if alert.cause else alert.id: alert for alert in alerts}.values()
    )
    title, base = title_of(alerts), (settings.dashboard_url or "http://127.0.0.1:8501").rstrip("/")
    lines: list[str] = []
    links: list[str | None] = []
    for alert in alerts:
        own = alert.text.split("\n") if alert.kind == "digest" else [alert.text]
        lines += own
        links += [*[None] * (len(own) - 1), f"{base}/{alert.page}"]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:], links[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more."], [f"{base}/"]

    if to.service == "email" and settings.smtp.host:
        parts = (
            "\n".join(filter(None, (unlinked(line), link))) for line, link in zip(lines, links, strict=True)
        )
        send_mail(settings.smtp, to.name, message_id, f"[Feedgate] {title}", "\n\n".join(parts))
    elif to.service == "slack" and (
        url := settings.alerts.slack_channels.get(to.name) if to.name else settings.alerts.slack_url
    ):
        post_to_slack(url, message_id, title, lines, links)
    elif to.service == "webhook" and settings.alerts.webhook_url:
        items = [
            alert.model_dump(mode="json", include={"id", "at", "feed", "text", "files"})
            | {"code": alert.cause and alert.cause.code, "url": f"{base}/{alert.page}"}
            for alert in alerts
        ]
        body = {"id": message_id, "kind": alerts[0].kind, "severity": alerts[0].severity, "title": title}
        post_json(settings.alerts.webhook_url, body | {"alerts": items}, message_id)
    else:
        raise ServiceError(f"The settings here do not say how to reach {to}.")
