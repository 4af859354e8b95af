"""When files were due, each under the deadline that was in force at the time."""

from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from feedgate.contracts.model import Contract
from feedgate.contracts.watching import Deadline
from feedgate.ledger.state import FeedState

_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STRETCH = 14 * _DAY  # Times are worked out, and kept, by the stretch.


class Due(NamedTuple):
    data_date: date
    at: datetime  # In UTC, as is `late_at`: times in one zone compare by the wall clock.
    late_at: datetime  # With the grace.
    timezone: str


def deadline_of(contract: Contract) -> Deadline | None:
    """Nothing is expected of a feed whose files are not being taken."""
    return None if contract.status == "retired" or contract.policy.paused else contract.deadline


def dues(state: FeedState, start: datetime, end: datetime) -> list[Due]:
    """Those whose grace ends after `start` and no later than `end`, in order."""
    terms = [
        (deadline, next(same).by.at)
        for deadline, same in groupby(state.versions, lambda version: deadline_of(version.contract))
    ]
    added_since = state.contract.deadline.holidays if state.contract.deadline else ()
    # Far enough back to meet whichever earlier time has asked for the same data date.
    deadlines = [deadline for deadline, _ in terms if deadline]
    can_repeat = len(deadlines) > 1 or any(deadline.behind_in == "working_days" for deadline in deadlines)
    lags = [abs(deadline.days_behind) for deadline in deadlines if deadline.is_once_a_day and can_repeat]
    earliest = start - (16 + 2 * max(lags)) * _DAY if lags else start
    found: list[Due] = []
    asked: set[date] = set()
    for position, (deadline, since) in enumerate(terms):
        until = terms[position + 1][1] if position + 1 < len(terms) else end
        if deadline:
            holidays, is_once = {*deadline.holidays, *added_since}, deadline.is_once_a_day
            for due in dues_under(deadline, max(since, earliest), min(until, end), holidays):
                # Moving the hour after today's file fell due must not ask for a second one.
                if not (is_once and due.data_date in asked):
                    found.append(due)
                    asked.add(due.data_date)
    return [due for due in found if due.late_at > start]


def next_due(state: FeedState, after: datetime) -> Due | None:
    for days in (8, 400):
        if coming := dues(state, after, after + days * _DAY):
            return coming[0]
    return None


def dues_under(
    deadline: Deadline, start: datetime, end: datetime, holidays: Collection[date]
) -> Iterator[Due]:
    grace = timedelta(minutes=deadline.grace_minutes)
    first, last = (start - grace).astimezone(UTC), (end - grace).astimezone(UTC)
    for stretch in range((first - _EPOCH) // _STRETCH, (last - _EPOCH) // _STRETCH + 1):
        for at, day in _times_in(deadline.schedule, deadline.timezone, stretch):
            if first < at <= last and day not in holidays:
                yield Due(data_date_for(day, deadline, holidays), at, at + grace, deadline.timezone)


def data_date_for(day: date, deadline: Deadline, holidays: Collection[date] = ()) -> date:
    if deadline.behind_in == "days":
        return day - deadline.days_behind * _DAY
    step = _DAY if deadline.days_behind > 0 else -_DAY
    for _ in range(abs(deadline.days_behind)):
        day -= step
        while day.weekday() >= 5 or day in holidays:
            day -= step
    return day


@lru_cache(maxsize=16_384)
def _times_in(schedule: str, timezone: str, stretch: int) -> tuple[tuple[datetime, date], ...]:
    """Each with its local day."""
    start, end = (_EPOCH + number * _STRETCH for number in (stretch, stretch + 1))
    local = CronSim(schedule, (start - _DAY).astimezone(ZoneInfo(timezone)))
    times = takewhile(lambda pair: pair[0] < end, ((at.astimezone(UTC), at.date()) for at in local))
    return tuple(pair for pair in times if pair[0] >= start)
