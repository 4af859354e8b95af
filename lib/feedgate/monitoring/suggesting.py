"""A deadline that a feed's history would have met."""

from collections import Counter
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median, median_low
from zoneinfo import ZoneInfo

from feedgate.contracts.watching import Deadline
from feedgate.ledger.state import FeedState
from feedgate.monitoring.schedule import data_date_for

FEWEST_DATES = 5
_MOST_DATES = 56
_STEP = 15  # Minutes.


def suggest_deadline(state: FeedState, zone: ZoneInfo) -> Deadline | None:
    """None for a history that is too short, has no rhythm, or was sent all at once."""
    landed: dict[date, datetime] = {}
    for delivery in sorted(state.deliveries.values(), key=lambda delivery: delivery.arrival.arrived_at):
        if delivery.standing != "reassigned":
            arrival, local = delivery.arrival, delivery.arrival.arrived_at.astimezone(zone)
            landed.setdefault(arrival.data_date if arrival.period else local.date(), local)
    recent = sorted(landed.items())[-_MOST_DATES:]
    days = sorted({at.date() for _, at in recent})
    if len(days) < FEWEST_DATES:
        return None
    gap = median((later - earlier).days for earlier, later in pairwise(days))
    # Nine in ten came by this time.
    minutes = sorted(at.hour * 60 + at.minute for _, at in recent)[int(0.9 * (len(recent) - 1))]
    hour, minute = divmod(min(minutes // _STEP * _STEP + _STEP, 24 * 60 - 1), 60)
    if 27 <= gap <= 32:
        return _monthly(recent, f"{minute} {hour}", zone)
    if gap > 7 or (days[-1] - days[0]).days < 6:
        return None
    span = Counter(
        (days[0] + timedelta(days=n)).isoweekday() % 7 for n in range((days[-1] - days[0]).days + 1)
    )
    came = Counter(day.isoweekday() % 7 for day in days)
    if not (usual := sorted(day for day in came if came[day] >= span[day] / 2)):
        return None
    weekdays = "*" if len(usual) == 7 else ",".join(map(str, usual))
    plain = Deadline(schedule=f"{minute} {hour} * * {weekdays}", timezone=zone.key)
    behind = min(max(median_low((at.date() - day).days for day, at in recent), -31), 366)
    choices = [
        plain.but(days_behind=behind),
        *(plain.but(days_behind=n, behind_in="working_days") for n in (1, 2, 3)),
    ]
    return max(choices, key=lambda choice: sum(data_date_for(at.date(), choice) == d for d, at in recent))


def _monthly(recent: list[tuple[date, datetime]], clock: str, zone: ZoneInfo) -> Deadline:
    day = median_low(at.day for _, at in recent)
    behind = median_low((at.date() - data_date).days for data_date, at in recent)
    if all(data_date.day == 1 for data_date, _ in recent) and behind >= day:
        behind = day  # The last day of the month before, which a file named for that month covers.
    schedule = f"{clock} {day if day <= 28 else 'L'} * *"
    return Deadline(schedule=schedule, timezone=zone.key, days_behind=min(max(behind, -31), 366))
