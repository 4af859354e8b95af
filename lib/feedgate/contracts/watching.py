"""When a feed's files are due, and who hears of trouble. The ledger stores these: a new field needs a default."""

import re
from datetime import UTC, date, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, field_validator

from feedgate.core.addresses import checked_address
from feedgate.core.problems import Severity
from feedgate.core.record import Record

_MOST_A_HOUR = 4
_SIMPLE = re.compile(r"(\d+) (\d+) \* \* (\*|[0-6](?:[,-][0-6])*)")
DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Deadline(Record):
    schedule: str  # In cron's five fields.
    timezone: str = "UTC"
    grace_minutes: int = Field(default=30, ge=0, le=14 * 24 * 60)
    days_behind: int = Field(default=0, ge=-31, le=366)  # 1: the file that is due today is for yesterday.
    behind_in: Literal["days", "working_days"] = "days"
    holidays: tuple[date, ...] = ()  # Days on which nothing is due.

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        fields = schedule.split()
        try:
            minutes = _parsed(schedule).minutes if len(fields) == 5 else None
        except CronSimError:
            minutes = None
        if minutes is None:
            raise ValueError("write it as minute, hour, day, month and weekday, such as 30 6 * * 1-5")
        if len(minutes) > _MOST_A_HOUR:
            raise ValueError(f"at most {_MOST_A_HOUR} files an hour can be due")
        return " ".join(fields)

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("name a time zone such as Europe/Berlin") from None
        return name

    @property
    def is_once_a_day(self) -> bool:
        return all(field.isdecimal() for field in self.schedule.split()[:2])

    @property
    def weekdays(self) -> list[int] | None:
        """Monday is 0. None unless the schedule is one time of day, on days of the week."""
        if not _SIMPLE.fullmatch(self.schedule):
            return None
        return sorted({(day - 1) % 7 for day in _parsed(self.schedule).weekdays if isinstance(day, int)})

    def __str__(self) -> str:
        if (days := self.weekdays) is None:
            when = _parsed(self.schedule).explain()
        else:
            minute, hour = map(int, self.schedule.split()[:2])
            usual = {(0, 1, 2, 3, 4, 5, 6): "Every day", (0, 1, 2, 3, 4): "Monday to Friday"}
            named = usual.get(tuple(days)) or ", ".join(DAY_NAMES[day] for day in days)
            when = f"{named} at {hour:02}:{minute:02}"
        return f"{when} ({self.timezone}), with {self.grace_minutes} minutes' grace"


class Recipients(Record):
    """Who hears of this feed, beside the deployment's own recipients or in their place."""

    emails: tuple[Annotated[str, AfterValidator(checked_address)], ...] = ()
    slack_channels: tuple[str, ...] = ()  # Names from the setting `alerts.slack_channels`.
    least_severity: Severity = "notice"
    tell_everyone: bool = True
    each_processed_file: bool = False


def _parsed(schedule: str) -> CronSim:
    return CronSim(schedule, datetime(2000, 1, 1, tzinfo=UTC))
