"""The tick's part in monitoring. While nothing happens it costs three store requests."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from feedgate.core.actor import Actor, Role
from feedgate.intake.arrivals import list_incoming
from feedgate.intake.workspace import Workspace
from feedgate.monitoring import alarms, publishing
from feedgate.monitoring.digest import digest_day, digests
from feedgate.monitoring.publishing import Point
from feedgate.monitoring.routing import configured, raise_alert
from feedgate.monitoring.watch import FeedWatch, Watch, look_at_feeds, read_watch, tally
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope
from feedgate.store import layout
from feedgate.store.records import swap_record

if TYPE_CHECKING:
    from feedgate.services.cloudwatch import CloudWatch

HEARTBEAT = timedelta(minutes=5)


def keep_watch(workspace: Workspace, actor: Actor) -> None:
    """Alerts are posted before the watch is saved, under ids that make a repeat harmless."""
    actor.require(Role.ADMIN, "check deadlines and alarms")
    settings, store, now = workspace.settings, workspace.store, workspace.now()
    before, tag = read_watch(store)
    incoming = list_incoming(workspace)
    feeds, late = look_at_feeds(workspace.ledger, before.feeds, incoming, now)
    ages = [
        max(0, (now - file.modified).total_seconds())
        for feed, files in incoming.items()
        if not (feed in feeds and feeds[feed].is_stopped)
        for file in files
    ]
    values: dict[alarms.Name, float | None] = {
        "backlog_age": max(ages, default=0),
        "failure_rate": _failure_rate(feeds, settings.alarms.fewest_files, now),
        "run_duration": _longest_run(workspace, now),
    }
    states = alarms.evaluate(before.alarms, values, settings.alarms, now)
    watch = before.but(feeds=feeds, alarms=states, services=tuple(configured(settings)))

    for alert in (*late, *alarms.alarm_alerts(before.alarms, states, settings.alarms, now)):
        raise_alert(settings, store, alert, feeds[alert.feed].recipients if alert.feed else None)
    if (day := digest_day(settings, now)) and day != watch.digest_of:
        for message in digests(settings, watch, day, now):
            Outbox(store).post(message)
        watch = watch.but(digest_of=day)
    if ages or _gist(watch) != _gist(before) or before.at is None or now - before.at >= HEARTBEAT:
        if settings.cloudwatch.enabled:
            _post_gauges(workspace, watch, ages, now)
        swap_record(store, layout.WATCH, watch.but(at=now), tag)


def send_alerts(workspace: Workspace, due: Sequence[Envelope]) -> Iterable[Envelope]:
    from feedgate.monitoring import sending

    return sending.send_alerts(workspace.settings, workspace.ledger, due, workspace.now())


def send_points(workspace: Workspace, due: Sequence[Envelope]) -> Iterable[Envelope]:
    if not workspace.settings.cloudwatch.enabled:
        return (envelope.but(state="cancelled", error="CloudWatch was switched off.") for envelope in due)
    return publishing.publish(workspace.settings.cloudwatch, cloudwatch(workspace), due, workspace.now())


def cloudwatch(workspace: Workspace) -> "CloudWatch":
    from feedgate.services.cloudwatch import CloudWatch

    settings = workspace.settings
    located = settings.cloudwatch.but(region=settings.cloudwatch.region or settings.s3.region)
    return CloudWatch(located, workspace.aws_session())


def _gist(watch: Watch) -> Watch:
    """Without the alarms' figures, which drift each minute and are not worth a write."""
    return watch.but(alarms={name: alarm.but(value=None) for name, alarm in watch.alarms.items()})


def _longest_run(workspace: Workspace, now: datetime) -> float | None:
    from feedgate.actions.run_history import longest_run  # Every command imports this module.

    return longest_run(workspace, now - alarms.WINDOW)


def _failure_rate(feeds: Mapping[str, FeedWatch], fewest: int, now: datetime) -> float | None:
    counts = tally(feeds.values(), now - alarms.WINDOW)
    return counts.failed / sum(counts) if sum(counts) >= fewest else None


def _post_gauges(workspace: Workspace, watch: Watch, ages: Sequence[float], now: datetime) -> None:
    gauges = {
        "Backlog": len(ages),
        "OldestWaitingAge": max(ages, default=0),
        "FeedsLate": sum(bool(feed.late) for feed in watch.feeds.values()),
        "FilesHeld": sum(feed.held for feed in watch.feeds.values()),
    }
    points = [Point(name, now.timestamp(), value) for name, value in gauges.items()]
    Outbox(workspace.store).post(
        publishing.points_message(f"gauges-{now.timestamp() // 60:.0f}", now, points)
    )
