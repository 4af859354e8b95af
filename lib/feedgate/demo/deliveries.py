"""Thirty days of files from the sample feeds, with the mishaps that real partners have."""

import csv
import gzip
import io
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from feedgate.demo.rules import spoil
from feedgate.demo.tables import FEEDS, Row, SampleFeed

DAYS = 30


@dataclass(frozen=True, slots=True)
class SampleFile:
    path: str
    data: bytes
    lands_at: datetime


def files_of_day(now: datetime, days_ago: int) -> list[SampleFile]:
    """In the order in which they land. None lands after `now`."""
    day = now.date() - timedelta(days=days_ago)
    files = []
    for feed in FEEDS:
        if not (feed.weekdays_only and day.weekday() >= 5):
            chance = random.Random(f"{feed.name} {days_ago}")
            lands_at = datetime.combine(day, feed.lands_at, now.tzinfo) + timedelta(
                minutes=chance.uniform(0, 25)
            )
            for path, data, delay in _deliveries(feed, day, days_ago, _rows(feed, day, chance)):
                files.append(SampleFile(path, data, min(lands_at + timedelta(hours=delay), now)))
    return sorted(files, key=lambda file: file.lands_at)


def _rows(feed: SampleFeed, day: date, chance: random.Random) -> list[Row]:
    weekend = 0.7 if day.weekday() >= 5 else 1
    count = feed.rows if feed.is_snapshot else round(feed.rows * weekend * chance.uniform(0.92, 1.08))
    return [feed.row(chance, day, number) for number in range(count)]


def _deliveries(feed: SampleFeed, day: date, ago: int, rows: list[Row]) -> Iterator[tuple[str, bytes, float]]:
    """Each with its path, its bytes, and the hours by which it comes after the feed's usual time."""
    path = day.strftime(feed.path)
    spoil(feed.name, ago, rows)
    match feed.name:
        case "shop.orders":  # A new column passes; later, a renamed one does not.
            if ago <= 17:
                rows = [row | {"channel": ("web", "app")[number % 3 == 0]} for number, row in enumerate(rows)]
            if ago <= 3:
                rows = [{("total_amount" if k == "amount" else k): v for k, v in row.items()} for row in rows]
        case "carrier.shipments":  # A wider type.
            if ago <= 11:
                rows = [
                    row | {"weight_kg": f"{row['weight_kg']}.{number % 10}"}
                    for number, row in enumerate(rows)
                ]
        case "ads.campaigns" if ago <= 1:  # Late: nothing has come since the day before yesterday.
            return
        case "till.sales" if ago == 2:  # Unusual: most shops are missing.
            rows = [row for row in rows if row["shop"] <= "S04"]
        case "help.tickets" if ago == 5:
            rows[7]["minutes_to_reply"] = rows[21]["minutes_to_reply"] = "pending"
        case "bank.payments" if ago > DAYS - 4:  # Its first files settle the order of day and month.
            rows[0]["Datum"] = f"{day.replace(day=1) - timedelta(days=1):%d.%m.%Y}"
    data = _encoded(feed, rows)
    match feed.name, ago:
        case "till.sales", 0:
            yield path, _cut_off(data), 0
        case "till.sales", 14:  # Cut off, and corrected the same morning.
            yield path, _cut_off(data), 0
            yield path, data, 8
        case "warehouse.stock", 8:
            yield path, data, 0
            yield path.replace(".csv", " (1).csv"), data, 2
        case "carrier.shipments", 2:  # Sent again with other content.
            yield path, data, 0
            yield (
                path.replace(".tsv", "_corrected.tsv"),
                _encoded(feed, [r | {"depot": "east"} for r in rows[:6]] + rows[6:]),
                6,
            )
        case "help.tickets", 1:
            yield path.replace("tickets", "tikets"), data, 0
        case "ads.campaigns", 9 | 20:
            yield path, data, 5
        case _:
            yield path, data, 0


def _encoded(feed: SampleFeed, rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=feed.delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    data = text.getvalue().encode("cp1252" if feed.delimiter == ";" else "utf-8")
    return gzip.compress(data, mtime=0) if feed.path.endswith(".gz") else data


def _cut_off(data: bytes) -> bytes:
    return data[: data.index(b",K-", len(data) * 2 // 3) + 4]
