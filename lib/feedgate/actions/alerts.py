"""Alerts and alarms, as people see and steer them."""

import uuid
from dataclasses import dataclass
from datetime import timedelta

from feedgate.actions.watching import HEARTBEAT
from feedgate.contracts.watching import Recipients
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError, InvalidRequestError
from feedgate.core.feed_names import check_feed_name
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.monitoring import routing, sending, snoozes
from feedgate.monitoring.alarms import TITLES, Alarm, Name
from feedgate.monitoring.alerts import Alert, page
from feedgate.monitoring.routing import Recipient, Service
from feedgate.monitoring.snoozes import EVERYTHING, Snooze
from feedgate.monitoring.watch import read_watch
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope

LONGEST_SNOOZE = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Sending:
    alert: Alert
    to: Recipient
    envelope: Envelope


def alarm_states(workspace: Workspace, actor: Actor) -> dict[Name, Alarm]:
    """All have no data once the tick has stopped: an old OK says nothing about now.

    Their figures are over all feeds, so someone who may see only some gets none.
    """
    actor.require(Role.VIEWER, "see alarms")
    if not actor.covers(EVERYTHING):
        return {}
    watch, _ = read_watch(workspace.store)
    is_fresh = watch.at is not None and workspace.now() - watch.at < 3 * HEARTBEAT
    return {name: watch.alarms.get(name, Alarm()) if is_fresh else Alarm() for name in TITLES}


def services_in_use(workspace: Workspace, actor: Actor) -> set[Service]:
    actor.require(Role.VIEWER, "see alerts")
    return {*routing.configured(workspace.settings), *read_watch(workspace.store)[0].services}


def recent_alerts(workspace: Workspace, actor: Actor, most_sent: int = 50) -> list[Sending]:
    """Those still owed and the last that were closed, newest first."""
    actor.require(Role.VIEWER, "see alerts")
    outbox = Outbox(workspace.store)
    envelopes = [
        *(outbox.closed(routing.CHANNEL, most_sent) if most_sent else ()),
        *outbox.open(routing.CHANNEL),
    ]
    found = [Sending(*routing.read_message(envelope.message), envelope) for envelope in envelopes]
    found.sort(key=lambda one: one.alert.at, reverse=True)
    return [one for one in found if actor.covers(one.alert.feed or EVERYTHING)]


def send_test(workspace: Workspace, actor: Actor, feed: str | None = None) -> dict[str, str]:
    """To everyone who would hear of an error. Gives each recipient with what went wrong, or nothing."""
    actor.require(Role.STEWARD, "send a test alert", feed or EVERYTHING)
    settings, by = workspace.settings, workspace.author(actor)
    chosen = workspace.ledger.state(check_feed_name(feed)).contract.alerts if feed else Recipients()
    alert = Alert(
        id=f"test:{uuid.uuid4().hex}",
        kind="test",
        severity="error",
        at=by.at,
        title="A test alert",
        text=f"{actor.name} asked for this test{f' of {feed}' if feed else ''}. Nothing is wrong.",
        page=page("feeds", feed=feed, tab="Alerts") if feed else page("metrics", tab="Alerts"),
    )
    results = {}
    for to in routing.recipients(settings, "error", chosen):
        try:
            sending.deliver(settings, to, [alert])
            results[str(to)] = ""
        except FeedgateError as error:
            results[str(to)] = str(error)
    if chosen.tell_everyone and "slack" in services_in_use(workspace, actor) - {
        *routing.configured(settings)
    }:
        Outbox(workspace.store).post(routing.message_for(alert, Recipient("slack")))
        results["Slack (through Airflow, within a minute)"] = ""
    if not results:
        raise InvalidRequestError(
            "No one would be told. Set up Slack, e-mail or a webhook, and add a recipient."
        )
    record_deed(
        workspace.store, Deed(by=by, action="Sent a test alert", subject=", ".join(results), feed=feed)
    )
    return results


def active_snoozes(workspace: Workspace, actor: Actor) -> dict[str, Snooze]:
    actor.require(Role.VIEWER, "see alerts")
    found = snoozes.snoozes(workspace.store, workspace.now())
    return {feed: snooze for feed, snooze in found.items() if feed == EVERYTHING or actor.covers(feed)}


def snooze(workspace: Workspace, actor: Actor, feed: str | None, length: timedelta, reason: str = "") -> None:
    """None is every alert. What is still wrong at the end is sent then."""
    actor.require(Role.STEWARD, "snooze alerts", feed or EVERYTHING)
    if not timedelta(0) < length <= LONGEST_SNOOZE:
        raise InvalidRequestError(f"A snooze lasts for at most {LONGEST_SNOOZE.days} days.")
    by, name = workspace.author(actor), check_feed_name(feed) if feed else EVERYTHING
    snoozes.start_snooze(workspace.store, Snooze(feed=name, until=by.at + length, by=by, reason=reason))
    deed = Deed(by=by, action="Snoozed alerts", subject=feed or "all", feed=feed, reason=reason)
    record_deed(workspace.store, deed.but(after=f"until {by.at + length:%Y-%m-%d %H:%M %Z}"))


def end_snooze(workspace: Workspace, actor: Actor, feed: str | None) -> None:
    actor.require(Role.STEWARD, "end a snooze", feed or EVERYTHING)
    snoozes.end_snooze(workspace.store, check_feed_name(feed) if feed else EVERYTHING)
    deed = Deed(by=workspace.author(actor), action="Ended a snooze", subject=feed or "all", feed=feed)
    record_deed(workspace.store, deed)
