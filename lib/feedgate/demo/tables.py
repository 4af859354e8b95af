"""The sample feeds' rows. Every value is generated, and none names a person."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time, timedelta

Row = dict[str, str]
_COUNTRIES = ("DE", "DE", "FR", "GB", "GB", "NL", "US", "US", "US", "NA")
_DEPOTS = ("north", "south", "east", "west")


@dataclass(frozen=True, slots=True)
class SampleFeed:
    name: str
    path: str  # A `strftime` pattern for the data date.
    lands_at: time
    rows: int  # On a usual weekday.
    row: Callable[[random.Random, date, int], Row]
    description: str
    owner: str
    delimiter: str = ","
    weekdays_only: bool = False
    is_snapshot: bool = False


def _serial(day: date, number: int) -> int:
    return day.toordinal() % 1000 * 10_000 + number


def _moment(chance: random.Random, day: date) -> str:
    return f"{day} {int(chance.triangular(0, 24, 14)):02}:{chance.randrange(60):02}:{chance.randrange(60):02}"


def _money(chance: random.Random, usual: float) -> str:
    return f"{usual * chance.lognormvariate(0, 0.5):.2f}"


def _order(chance: random.Random, day: date, number: int) -> Row:
    return {
        "order_id": str(_serial(day, number)),
        "customer_id": f"{chance.randrange(1, 400):06}",
        "ordered_at": _moment(chance, day),
        "status": chance.choices(("paid", "shipped", "cancelled"), (6, 3, 1))[0],
        "amount": _money(chance, 60),
        "currency": chance.choice(("EUR", "EUR", "USD", "GBP")),
        "coupon": chance.choice(("", "", "", "WINTER10", "WELCOME")),
    }


def _customer(chance: random.Random, day: date, number: int) -> Row:
    fixed = random.Random(number)
    return {
        "customer_id": f"{number + 1:06}",
        "email": f"customer{number + 1}@example.com",
        "country": fixed.choice(_COUNTRIES),
        "signed_up": str(date(2024, 1, 1) + timedelta(days=fixed.randrange(600))),
        "newsletter": fixed.choice(("true", "false")),
        "points": str(fixed.randrange(2000) + chance.randrange(40)),
    }


def _stock(chance: random.Random, day: date, number: int) -> Row:
    return {
        "SKU": f"K-{1000 + number // 4}",
        "Depot": _DEPOTS[number % 4],
        "On Hand": str(int(chance.expovariate(1 / 80))),
        "Reserved": str(chance.randrange(12)),
        "Counted On": str(day),
    }


def _payment(chance: random.Random, day: date, number: int) -> Row:
    return {
        "Buchung": f"B{_serial(day, number)}",
        "Datum": f"{day:%d.%m.%Y}",
        "Betrag": _money(chance, 140).replace(".", ","),
        "Gebühr": _money(chance, 1.2).replace(".", ","),
        "Art": chance.choice(("Überweisung", "Lastschrift", "Karte")),
    }


def _shipment(chance: random.Random, day: date, number: int) -> Row:
    return {
        "tracking_no": f"TR{_serial(day, number):09}",
        "depot": chance.choice(_DEPOTS),
        "weight_kg": str(chance.randint(1, 30)),
        "postcode": f"{chance.randrange(1000, 99999):05}",
        "shipped_at": _moment(chance, day),
    }


def _campaign(chance: random.Random, day: date, number: int) -> Row:
    shown = chance.randrange(800, 40_000)
    return {
        "day": str(day),
        "campaign_id": f"C{100 + number}",
        "channel": ("search", "social", "video")[number % 3],
        "impressions": str(shown),
        "clicks": str(int(shown * chance.uniform(0.005, 0.04))),
        "spend": _money(chance, 90),
    }


def _ticket(chance: random.Random, day: date, number: int) -> Row:
    return {
        "ticket_id": str(_serial(day, number)),
        "opened_at": _moment(chance, day),
        "priority": chance.choices(("low", "normal", "urgent"), (3, 6, 1))[0],
        "subject": chance.choice(
            ("Late parcel", "Refund, partial", 'Wrong size, "M" sent', "Cannot sign in")
        ),
        "minutes_to_reply": str(int(chance.expovariate(1 / 45))),
    }


def _sale(chance: random.Random, day: date, number: int) -> Row:
    return {
        "receipt": f"R{_serial(day, number)}",
        "shop": f"S{chance.randint(1, 12):02}",
        "sku": f"K-{chance.randrange(1000, 1060)}",
        "quantity": str(chance.randint(1, 6)),
        "total": _money(chance, 24),
        "sold_at": _moment(chance, day),
    }


FEEDS = (
    SampleFeed(
        "shop.orders", "shop_orders_%Y%m%d.csv", time(5, 10), 240, _order, "Web shop orders", "Sales data"
    ),
    SampleFeed(
        "crm.customers",
        "crm/customers/%Y-%m-%d.csv",
        time(4, 30),
        400,
        _customer,
        "Every customer account",
        "Sales data",
        is_snapshot=True,
    ),
    SampleFeed(
        "warehouse.stock",
        "warehouse/stock/%Y-%m-%d.csv.gz",
        time(2, 0),
        240,
        _stock,
        "Stock by depot",
        "Supply data",
        is_snapshot=True,
    ),
    SampleFeed(
        "bank.payments",
        "bank_payments_%Y%m%d.csv",
        time(6, 45),
        120,
        _payment,
        "Settled payments",
        "Finance data",
        delimiter=";",
        weekdays_only=True,
    ),
    SampleFeed(
        "carrier.shipments",
        "carrier/shipments/%Y-%m-%d.tsv",
        time(3, 20),
        160,
        _shipment,
        "Parcels handed over",
        "Supply data",
        delimiter="\t",
    ),
    SampleFeed(
        "ads.campaigns",
        "ads_campaigns_%Y-%m-%d.csv",
        time(7, 0),
        36,
        _campaign,
        "Daily spend",
        "Marketing data",
    ),
    SampleFeed(
        "help.tickets", "help_tickets_%Y%m%d.csv", time(1, 15), 60, _ticket, "Support tickets", "Service data"
    ),
    SampleFeed(
        "till.sales", "till_sales_%Y%m%d.csv", time(0, 40), 300, _sale, "Sales in the shops", "Sales data"
    ),
)
