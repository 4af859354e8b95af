"""A desk whose clock the test sets."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from feedgate.actions.tick import tick
from feedgate.contracts.watching import Deadline
from feedgate.core.actor import SYSTEM
from feedgate.settings import Settings
from tests.support.desk import Desk

BROKEN = "id,amount\n1,2,3,4\n2,5\n3,6\n"


def at(text):
    """`01-05 06:00` is in 2026, in UTC."""
    return datetime.fromisoformat(f"{text if text[4] == '-' else '2026-' + text}+00:00")


def rows(first, count=2):
    return "id,amount\n" + "".join(f"{first * 1000 + n},{n % 7 + 1}\n" for n in range(count))


class Timeline(Desk):
    def __init__(self, folder, start="01-01 00:00", **settings):
        super().__init__(Settings(store=str(folder / "store"), **settings))
        self.workspace = replace(self.workspace, now=lambda: self.clock)
        self.go(start)

    def go(self, moment):
        self.clock = at(moment) if isinstance(moment, str) else moment
        return self.clock

    def put(self, key, content):
        super().put(key, content)
        os.utime(Path(self.store.url(key)), (self.clock.timestamp(),) * 2)

    def send(self, moment, path, content):
        """Lands a file at that moment, and judges it five seconds later."""
        self.go(moment)
        self.land(path, content)
        self.clock += timedelta(seconds=5)
        [result] = self.ingest().results
        return self.state(result.feed).deliveries[result.id]

    def expect(self, schedule, feed="crm.orders", **options):
        self.edit(feed, deadline=Deadline(schedule=schedule, **options))

    def tick(self, moment=None):
        self.go(moment or self.clock)
        tick(self.workspace, SYSTEM)
