"""The daily digest: for each recipient, the feeds that they hear of."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime

from feedgate.core.words import counted
from feedgate.ledger.records import Message
from feedgate.monitoring.alarms import TITLES
from feedgate.monitoring.alerts import Alert
from feedgate.monitoring.routing import Recipient, message_for, recipients
from feedgate.monitoring.watch import DAY, FeedWatch, Watch, tally
from feedgate.settings import Settings


def digest_day(settings: Settings, now: datetime) -> date | None:
    """Today, once its digest is due."""
    local = now.astimezone(settings.timezone)
    return local.date() if settings.alerts.digest and local.time() >= settings.alerts.digest_at else None


def digests(settings: Settings, watch: Watch, day: date, now: datetime) -> Iterator[Message]:
    heard: dict[Recipient, dict[str, FeedWatch]] = {}
    for name, feed in sorted(watch.feeds.items()):
        for to in recipients(settings, "notice", feed.recipients):
            heard.setdefault(to, {})[name] = feed
    alarms = [f"ALARM: {TITLES[name].lower()}." for name, a in watch.alarms.items() if a.state == "alarm"]
    for to, feeds in heard.items():
        # Alarms are over all feeds, so one feed's own recipients hear nothing of them.
        told = alarms if to in recipients(settings, "notice") else ()
        text = "\n".join((_summary(feeds, now), *told, *_troubles(feeds)))
        title = f"Daily digest for {day.day} {day:%B}"
        yield message_for(
            Alert(id=f"digest:{day}", kind="digest", severity="notice", at=now, title=title, text=text), to
        )


def _summary(feeds: Mapping[str, FeedWatch], now: datetime) -> str:
    counts = tally(feeds.values(), now - DAY)
    return (
        f"In the last 24 hours, over {counted(len(feeds), 'feed')}: {counted(counts.passed, 'file')} passed, "
        f"{counts.failed:,} failed, {counted(counts.duplicate, 'duplicate')}."
    )


def _troubles(feeds: Mapping[str, FeedWatch]) -> list[str]:
    late = [f"{name} is late. {feed.late}." for name, feed in feeds.items() if feed.late]
    held = [f"{name} has {counted(feed.held, 'failed file')}." for name, feed in feeds.items() if feed.held]
    return late + held or ["No feed is late, and no failed file is waiting."]
