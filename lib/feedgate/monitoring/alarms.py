"""A figure against its threshold."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal

from feedgate.core.record import Record
from feedgate.core.words import readable_age
from feedgate.monitoring.alerts import Alert
from feedgate.settings import AlarmSettings

Name = Literal["backlog_age", "failure_rate", "run_duration"]
State = Literal["ok", "alarm", "no_data"]
WINDOW = timedelta(hours=1)
TITLES: dict[Name, str] = {
    "backlog_age": "Oldest waiting file",
    "failure_rate": "Failure rate",
    "run_duration": "Run duration",
}


class Alarm(Record):
    state: State = "no_data"
    value: float | None = None  # Seconds, or a share.
    since: datetime | None = None
    changes: int = 0
    lapsed: bool = False  # It has no data, and was in ALARM when it last had some.


def thresholds(settings: AlarmSettings) -> dict[Name, float]:
    return {
        "backlog_age": settings.backlog_minutes * 60,
        "failure_rate": settings.failure_rate,
        "run_duration": settings.run_minutes * 60,
    }


def in_words(name: Name, value: float) -> str:
    return f"{value:.0%}" if name == "failure_rate" else readable_age(timedelta(seconds=value))


def evaluate(
    before: Mapping[Name, Alarm], values: Mapping[Name, float | None], settings: AlarmSettings, now: datetime
) -> dict[Name, Alarm]:
    after = {}
    for name, threshold in thresholds(settings).items():
        value, alarm = values.get(name), before.get(name, Alarm())
        state: State = "no_data" if value is None else "alarm" if value > threshold else "ok"
        if state != alarm.state:
            lapsed = (alarm.state, state) == ("alarm", "no_data")
            alarm = Alarm(state=state, since=now, changes=alarm.changes + 1, lapsed=lapsed)
        after[name] = alarm.but(value=value)
    return after


def alarm_alerts(
    before: Mapping[Name, Alarm], after: Mapping[Name, Alarm], settings: AlarmSettings, now: datetime
) -> Iterator[Alert]:
    """On the way into ALARM, and back to OK, also by way of a time without data."""
    for name, alarm in after.items():
        was = before.get(name, Alarm())
        is_news = alarm.state != was.state and (alarm.state == "alarm" or was.state == "alarm" or was.lapsed)
        if alarm.value is not None and is_news:
            limit = in_words(name, thresholds(settings)[name])
            yield Alert(
                id=f"alarm:{name}:{alarm.state}:{alarm.changes}:{now:%Y%m%d}",
                kind="alarm",
                severity="error",  # Also for OK, which must reach whoever heard of the alarm.
                at=now,
                title=f"{'ALARM' if alarm.state == 'alarm' else 'OK again'}: {TITLES[name].lower()}",
                text=f"{TITLES[name]}: {in_words(name, alarm.value)}. The threshold is {limit}.",
                page="metrics?range=3h",
            )
