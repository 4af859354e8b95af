"""Remembers which waiting work the watcher has already started a run for."""

from collections.abc import Collection
from dataclasses import dataclass

FIRST_REMINDER_SECONDS = 30.0
LONGEST_REMINDER_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class _Reminder:
    at: float
    wait: float


class Announcements:
    """Work that stays due is announced again, ever more rarely: its run may be lost, or its DAG paused."""

    def __init__(self) -> None:
        self._reminders: dict[str, _Reminder] = {}

    def take_news(self, due: Collection[str], now: float) -> set[str]:
        """Work that left `due` is forgotten, so a file that comes out of back-off is news at once."""
        known = {name: self._reminders[name] for name in due if name in self._reminders}
        news = {name for name in due if name not in known or known[name].at <= now}
        for name in news:
            wait = (
                min(known[name].wait * 2, LONGEST_REMINDER_SECONDS)
                if name in known
                else FIRST_REMINDER_SECONDS
            )
            known[name] = _Reminder(now + wait, wait)
        self._reminders = known
        return news
